//! Single samples, for a harness that does its own statistics.

use std::time::Duration;

use super::ModelOptions;
use super::model_workload::ModelWorkload;
use crate::error::{Error, Result};
use crate::gpu::{Stopwatch, block_on};
use crate::kernels::tuning::{Workload, wall_seconds};
use crate::kernels::{Device, Operation};
use crate::pretrained::Network;

/// Work that is built and ready to be repeated.
pub struct Timer {
    /// Repeats it, and gives the mean seconds.
    sample: Box<dyn FnMut(usize) -> Result<f64>>,
}

impl Timer {
    /// The variant that `device` chooses for an operation at a shape, checked first.
    pub fn kernel(device: &Device, operation: &str, shape: &str) -> Result<Self> {
        let workload = Workload::new(device, Operation::named(operation)?, shape)?;
        let choice = device.choose(workload.operation, workload.shape);
        let verified =
            block_on(workload.prepare_verified(device, &workload.case(), choice.variant))?;
        let verified = verified
            .ok_or_else(|| Error::Device(format!("{} cannot run {workload}", choice.name())))?;
        let mut stopwatch = Stopwatch::new(device.gpu())?;
        Ok(Self {
            sample: Box::new(move |repeats| {
                block_on(verified.program.time(&mut stopwatch, repeats))
            }),
        })
    }

    /// A training step on random sentences of 16 tokens a side.
    pub fn training_step(device: &Device, options: &ModelOptions) -> Result<Self> {
        let (model_workload, device) =
            (ModelWorkload::new(device, options)?, device.with_precision(options.precision));
        let (recipe, examples) = (&model_workload.recipe, model_workload.batch());
        let network = Network::untrained(&device, recipe.model.clone(), 1)?;
        let mut step = model_workload.training_step(&network, &examples)?;
        let rate = recipe.learning_rate_at(1);
        let sample = move |repeats| {
            let batch = Vec::from_iter(&examples);
            wall_seconds(&device, repeats, || step.run(&batch, rate))
        };
        Ok(Self { sample: Box::new(sample) })
    }

    /// The time that this many runs take in all.
    pub fn time(&mut self, runs: u64) -> Result<Duration> {
        Ok(Duration::from_secs_f64(runs as f64 * (self.sample)(runs.max(1) as usize)?))
    }
}
