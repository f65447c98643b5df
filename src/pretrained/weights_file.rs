//! Moves parameters between a safetensors file and the device.

use std::collections::BTreeSet;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::Checkpoint;
use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::graph::{Parameters, Store};

pub(crate) struct WeightsFile(Checkpoint);

impl WeightsFile {
    pub fn open(path: &Path) -> Result<Self> {
        Checkpoint::open_file(path).map(Self)
    }

    /// Refuses a file that does not hold exactly these parameters.
    pub fn check(&self, parameters: &Parameters) -> Result<()> {
        let mut unclaimed: BTreeSet<_> = self.0.names().collect();
        for (_, wanted) in parameters.iter() {
            let (name, shape) = (wanted.name.as_str(), &wanted.shape);
            let found = self.shape(name)?;
            if found != shape {
                let problem = format!("{name} has the shape {found:?} and not {shape:?}");
                return Err(self.mismatch(name, &problem));
            }
            unclaimed.remove(name);
        }
        unclaimed.first().map_or(Ok(()), |name| {
            Err(self.mismatch(name, &format!("the model has no place for {name}")))
        })
    }

    fn shape(&self, name: &str) -> Result<&[usize]> {
        self.0.shape(name).ok_or_else(|| self.mismatch(name, &format!("it has no tensor {name}")))
    }

    fn mismatch(&self, name: &str, problem: &str) -> Error {
        Error::in_file(
            self.0.path_of(name),
            format!("{problem}; the weights and config.json are not of the same model"),
        )
    }

    pub fn tensor(&self, name: &str) -> Result<Vec<f32>> {
        self.0.read(name, 0..self.shape(name)?.iter().product())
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
