//! Writes a checkpoint one tensor at a time, so that the host never holds all of it.

use std::collections::HashMap;
use std::io::{self, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::checksum::{CHECKSUM, CHECKSUM_BYTES, HashingWriter};
use super::state::{AVERAGE, FORMAT_VERSION, HEADER_KEY, Header, OPTIMIZER, RunState};
use crate::error::Error;
use crate::kernels::optimizer::State;
use crate::pretrained::Network;
use crate::train::step::{TrainingTensor, WeightAverage};

/// A checkpoint that is ready to be written. Its tensors are still on the device.
pub(in crate::train) struct NewCheckpoint<'a> {
    pub state: &'a RunState,
    pub network: &'a Network,
    pub optimizer: State,
    pub tensors: Vec<TrainingTensor<'a>>,
    pub average: &'a WeightAverage,
}

impl NewCheckpoint<'_> {
    /// Fails with [`Error::Diverged`], wrapped in an I/O error, if a value is not finite.
    pub async fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        let mut file = HashingWriter::new(file);
        let header = self.header()?;
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        file.write_all(bytemuck::bytes_of(&self.optimizer))?;
        for tensor in &self.tensors {
            let values = tensor.store.read(self.network.device.gpu(), tensor.parameter).await?;
            if !values.iter().all(|value| value.is_finite()) {
                return Err(Error::Diverged { step: self.state.step }.into());
            }
            file.write_all(bytemuck::cast_slice(&values))?;
        }
        file.write_all(bytemuck::cast_slice(&self.average.values))?;
        file.finish()
    }

    /// Lists the tensors in the order in which [`write`](Self::write) writes them.
    fn header(&self) -> io::Result<Vec<u8>> {
        let mut entries = Vec::new();
        let mut end = 0;
        let mut add = |name: String, dtype: Dtype, shape: &[usize]| {
            let start = end;
            end += dtype.bitsize() / 8 * shape.iter().product::<usize>();
            let info = TensorInfo { dtype, shape: shape.into(), data_offsets: (start, end) };
            entries.push((name, info));
        };
        add(OPTIMIZER.into(), Dtype::F32, &[State::WORDS]);
        for TrainingTensor { kind, description, .. } in &self.tensors {
            add(format!("{kind}.{}", description.name), Dtype::F32, &description.shape);
        }
        let snapshots = self.average.snapshots;
        for (_, description) in self.network.trained().0.iter().filter(|_| snapshots > 0) {
            add(format!("{AVERAGE}.{}", description.name), Dtype::F32, &description.shape);
        }
        add(CHECKSUM.into(), Dtype::U8, &[CHECKSUM_BYTES]);
        let header = Header { format_version: FORMAT_VERSION, snapshots, state: self.state };
        let metadata = HashMap::from([(HEADER_KEY.into(), serde_json::to_string(&header)?)]);
        let header = Metadata::new(Some(metadata), entries).map_err(io::Error::other)?;
        let mut json = serde_json::to_vec(&header)?;
        json.resize(json.len().next_multiple_of(8), b' ');
        Ok(json)
    }
}
