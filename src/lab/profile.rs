//! Adds up the time of a model's dispatches by shader.

use std::collections::BTreeMap;

use super::KernelTime;
use crate::error::Result;
use crate::gpu::{Stopwatch, block_on};
use crate::kernels::{Device, Executable, matmul};

pub(super) struct Profile {
    stopwatch: Stopwatch,
    /// Seconds and dispatches, by shader, variant and form.
    totals: BTreeMap<[&'static str; 3], (f64, usize)>,
}

impl Profile {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self { stopwatch: Stopwatch::new(device.gpu())?, totals: BTreeMap::new() })
    }

    /// Times the program's last run again, a dispatch at a time, and counts it for `runs`.
    pub fn add(&mut self, program: &Executable, runs: usize) -> Result<()> {
        for (launch, seconds) in block_on(program.profile(&mut self.stopwatch))? {
            let choice = launch.choice;
            let form = if choice.operation.name == matmul::OPERATION.name {
                choice.shape.form.suffix()
            } else {
                ""
            };
            let total =
                self.totals.entry([launch.shader.path, choice.variant.name, form]).or_default();
            *total = (total.0 + runs as f64 * seconds, total.1 + runs);
        }
        Ok(())
    }

    /// The slowest first.
    pub fn kernels(self) -> Vec<KernelTime> {
        let all: f64 = self.totals.values().map(|(seconds, _)| seconds).sum();
        let kernel =
            |([shader, variant, form], (seconds, dispatches)): ([_; 3], (f64, _))| KernelTime {
                shader,
                variant,
                form,
                milliseconds: 1e3 * seconds,
                share: seconds / all,
                dispatches,
            };
        let mut kernels: Vec<_> = self.totals.into_iter().map(kernel).collect();
        kernels.sort_by(|a, b| b.milliseconds.total_cmp(&a.milliseconds));
        kernels
    }
}
