//! Loads parameters from a file that names its tensors as our models do.

use std::collections::BTreeSet;

use super::reader::WeightFile;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::graph::{Parameters, Store};

impl WeightFile {
    /// Refuses a file that does not hold exactly these parameters.
    pub fn check(&self, parameters: &Parameters) -> Result<()> {
        let mut unused: BTreeSet<_> = self.names().collect();
        for (_, wanted) in parameters.iter() {
            let name = wanted.name.as_str();
            let found = self.required_shape(name)?;
            if found != wanted.shape {
                let problem = format!("{name} has the shape {found:?} and not {:?}", wanted.shape);
                return Err(self.mismatch(name, &problem));
            }
            unused.remove(name);
        }
        match unused.first() {
            Some(name) => Err(self.mismatch(name, &format!("the model has no place for {name}"))),
            None => Ok(()),
        }
    }

    fn required_shape(&self, name: &str) -> Result<&[usize]> {
        self.shape(name).ok_or_else(|| self.mismatch(name, &format!("it has no tensor {name}")))
    }

    /// Reads a whole tensor.
    pub fn tensor(&self, name: &str) -> Result<Vec<f32>> {
        self.read(name, 0..self.required_shape(name)?.iter().product())
    }

    /// Copies each parameter to the device, one at a time.
    pub async fn upload(&self, gpu: &Gpu, parameters: &Parameters, store: &Store) -> Result<()> {
        for (parameter, description) in parameters.iter() {
            store.write(gpu, parameter, &self.tensor(&description.name)?).await?;
        }
        Ok(())
    }
}
