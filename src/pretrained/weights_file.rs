//! Moves parameters between a safetensors file and the device.

use std::path::{Path, PathBuf};

use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};

use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::gpu::{Gpu, map_file};
use crate::graph::{Parameters, Store};

pub(crate) struct WeightsFile {
    path: PathBuf,
    bytes: memmap2::Mmap,
    index: Metadata,
    data_start: usize,
}

impl WeightsFile {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = map_file(path).map_err(|error| {
            Error::in_file(path, format!("{error}; copy the whole model folder"))
        })?;
        let (header_bytes, index) = SafeTensors::read_metadata(&bytes).map_err(|error| {
            Error::in_file(
                path,
                format!("it is cut short or corrupt ({error}); copy or train the model again"),
            )
        })?;
        Ok(Self { path: path.into(), bytes, index, data_start: size_of::<u64>() + header_bytes })
    }

    /// Refuses a file that does not hold exactly these parameters.
    pub fn check(&self, parameters: &Parameters) -> Result<()> {
        let mut unclaimed = self.index.tensors();
        for (_, wanted) in parameters.iter() {
            let (name, shape) = (&wanted.name, &wanted.shape);
            let problem = match unclaimed.remove(name) {
                None => format!("it has no tensor {name}"),
                Some(found) if found.shape != *shape => {
                    format!("{name} has the shape {:?} and not {shape:?}", found.shape)
                }
                Some(_) => continue,
            };
            return Err(self.mismatch(&problem));
        }
        unclaimed.keys().min().map_or(Ok(()), |name| {
            Err(self.mismatch(&format!("the model has no place for {name}")))
        })
    }

    fn mismatch(&self, problem: &str) -> Error {
        Error::in_file(
            &self.path,
            format!("{problem}; the weights and config.json are not of the same model"),
        )
    }

    pub fn tensor(&self, name: &str) -> Result<Vec<f32>> {
        let info = self
            .index
            .info(name)
            .ok_or_else(|| self.mismatch(&format!("it has no tensor {name}")))?;
        if info.dtype != Dtype::F32 {
            return Err(Error::in_file(
                &self.path,
                format!("{name} is {}; save the weights as F32", info.dtype),
            ));
        }
        let (start, end) = info.data_offsets;
        let values: Vec<f32> =
            bytemuck::pod_collect_to_vec(&self.bytes[self.data_start..][start..end]);
        if values.iter().any(|value| !value.is_finite()) {
            return Err(Error::in_file(
                &self.path,
                format!("{name} holds numbers that are not finite; copy or train the model again"),
            ));
        }
        Ok(values)
    }

    pub fn upload(&self, gpu: &Gpu, parameters: &Parameters, store: &Store) -> Result<()> {
        parameters.iter().try_for_each(|(parameter, description)| {
            store.write(gpu, parameter, &self.tensor(&description.name)?)
        })
    }

    /// Writes what `store` holds. The same values give the same bytes.
    pub fn stage(
        folder: &Path,
        name: &str,
        gpu: &Gpu,
        parameters: &Parameters,
        store: &Store,
    ) -> Result<StagedFile> {
        let values = parameters
            .iter()
            .map(|(parameter, _)| store.read(gpu, parameter))
            .collect::<Result<Vec<_>>>()?;
        StagedFile::new(folder, name, |file| {
            let views = parameters.iter().zip(&values).map(|((_, description), values)| {
                let view = TensorView::new(
                    Dtype::F32,
                    description.shape.clone(),
                    bytemuck::cast_slice(values),
                );
                Ok((&description.name, view?))
            });
            let bytes = views
                .collect::<std::result::Result<Vec<_>, _>>()
                .and_then(|views| safetensors::serialize(views, None));
            file.write_all(&bytes.map_err(std::io::Error::other)?)
        })
    }
}
