//! Moves parameters from one of our own safetensors files to the device.

use std::collections::BTreeSet;
use std::path::Path;

use super::Checkpoint;
use crate::error::{Error, Result};
use crate::gpu::{Gpu, block_on};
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
            block_on(store.write(gpu, parameter, &self.tensor(&description.name)?))
        })
    }
}
