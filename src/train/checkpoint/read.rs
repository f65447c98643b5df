//! Opens and checks a checkpoint, and loads it onto the device.

use std::fmt::Display;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::checksum::{CHECKSUM, has_valid_checksum};
use super::state::{AVERAGE, FORMAT_VERSION, HEADER_KEY, Header, OPTIMIZER, RunState};
use crate::error::{Error, ErrorKind, Result};
use crate::files::ModelFiles;
use crate::graph::Description;
use crate::kernels::optimizer::State;
use crate::pretrained::{Network, WeightFile};
use crate::train::objective::Objective;
use crate::train::step::{Updater, WeightAverage};

/// A checkpoint that has been checked from end to end. Its tensors are read again to restore it.
pub(in crate::train) struct Checkpoint {
    path: PathBuf,
    pub state: RunState,
    snapshots: usize,
    file: WeightFile,
}

impl Checkpoint {
    /// A damaged file is an [`Error::File`], and one of a later format an [`Error::Setting`].
    pub fn open(files: &ModelFiles, name: &str) -> Result<Self> {
        let path = files.path(name);
        let damaged = |problem: &dyn Display| {
            Error::file(ErrorKind::Corrupt, &path, format!("the checkpoint is damaged ({problem})"))
        };
        let file = WeightFile::open(files, name)?;
        // This comes first, so that a damaged version number is not taken for a later format.
        let has_checksum = file.shape(CHECKSUM).is_some();
        if has_checksum {
            let (bytes, length) = files.open(name)?;
            let unreadable = |error: std::io::Error| damaged(&error).caused_by(error);
            if !has_valid_checksum(bytes, length).map_err(unreadable)? {
                return Err(damaged(&"its checksum does not match"));
            }
        }
        let header = file.metadata(HEADER_KEY).ok_or_else(|| damaged(&"it describes no run"))?;
        let header: Value = serde_json::from_str(header).map_err(|error| damaged(&error))?;
        let version = header["format_version"].as_u64();
        if let Some(version) = version.filter(|&found| found > FORMAT_VERSION) {
            return Err(Error::Setting(format!(
                "{}: its format_version is {version}, and this wgformer reads up to \
                 {FORMAT_VERSION}; upgrade wgformer",
                path.display()
            )));
        }
        if !has_checksum && version != Some(1) {
            return Err(damaged(&"it has no checksum"));
        }
        let Header::<RunState> { snapshots, state, .. } =
            Header::deserialize(header).map_err(|error| damaged(&error).caused_by(error))?;
        state.recipe.validate().map_err(|error| damaged(&error))?;
        let RunState { recipe, step, pairs_drawn, train, history, .. } = &state;
        // Restoring the order of the data takes time in proportion to the pairs drawn.
        let max_drawn = (*step as u64).saturating_mul(train.pairs.min(recipe.batch_tokens) as u64);
        if *step > recipe.max_steps
            || *pairs_drawn > max_drawn
            || history.at(*step).is_none()
            || snapshots > recipe.average
        {
            return Err(damaged(&"its counts disagree"));
        }
        for name in file.names().filter(|&name| name != CHECKSUM) {
            file.read(name, 0..file.shape(name).unwrap_or_default().iter().product())?;
        }
        Ok(Self { path, state, snapshots, file })
    }

    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        if self.file.shape(name) != Some(shape) {
            let problem = format!("it has no tensor {name} of the shape {shape:?}");
            return Err(Error::file(ErrorKind::Corrupt, &self.path, problem));
        }
        self.file.read(name, 0..shape.iter().product())
    }

    /// Loads the trained weights and the optimizer's state, and returns the average of the weights.
    pub async fn restore(
        &self,
        network: &Network,
        updater: &Updater<impl Objective>,
    ) -> Result<WeightAverage> {
        let read =
            |kind, each: &Description| self.tensor(&format!("{kind}.{}", each.name), &each.shape);
        for tensor in updater.tensors(network) {
            let values = read(tensor.kind, tensor.description)?;
            tensor.store.write(network.device.gpu(), tensor.parameter, &values).await?;
        }
        let optimizer = self.tensor(OPTIMIZER, &[State::WORDS])?;
        updater.set_state(bytemuck::cast_slice(&optimizer)[0]).await?;
        let mut average = WeightAverage { snapshots: self.snapshots, values: Vec::new() };
        for (_, description) in network.trained().0.iter().filter(|_| self.snapshots > 0) {
            average.values.append(&mut read(AVERAGE, description)?);
        }
        Ok(average)
    }
}
