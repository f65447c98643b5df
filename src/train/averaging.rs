//! The mean of the weights at a few steps near a run's end (section 6.1 of the paper).

use super::recipe::Workload;
use super::{Recipe, Updater};
use crate::error::Result;
use crate::gpu::block_on;
use crate::graph::Plan;
use crate::kernels::blend::Blend;
use crate::kernels::{Recorder, Step};
use crate::pretrained::Network;

/// It waits on the host between snapshots, and so takes no device memory.
#[derive(Default)]
pub(super) struct Average {
    pub snapshots: usize,
    /// The trained parameters, end to end.
    pub values: Vec<f32>,
}

impl Average {
    /// Snapshots are an epoch apart, or closer so as to stay in the run's last tenth.
    pub fn is_due(step: usize, recipe: &Recipe, work: Workload) -> bool {
        let (count, steps_left) = (recipe.average, recipe.max_steps - step);
        if count < 2 {
            return false;
        }
        let interval = recipe.steps_per_epoch(work).min(recipe.max_steps / (10 * count)).max(1);
        steps_left.is_multiple_of(interval) && steps_left / interval < count
    }

    /// Adds the weights as they are. It borrows the gradients' memory, which is idle between steps.
    pub fn add(&mut self, network: &Network, updater: &Updater) -> Result<()> {
        let (gpu, mean) = (network.device.gpu(), &updater.gradients);
        if self.snapshots > 0 {
            block_on(mean.write_all(gpu, &self.values))?;
        }
        self.snapshots += 1;
        let share = 1.0 / self.snapshots as f32;
        let plan = || {
            let (mut recorder, blend) =
                (Recorder::new(&network.device), Blend { keep: 1.0 - share, share, diagonal: 0.0 });
            let slabs = network.trained().1.slabs().iter().zip(mean.slabs());
            slabs.for_each(|(weights, mean)| blend.record(&mut recorder, weights, mean));
            Plan::new(recorder, 0)
        };
        while !block_on(plan().run_once(&Step::default()))? {}
        self.values = block_on(mean.read_all(gpu))?;
        mean.clear(gpu);
        Ok(())
    }

    /// Runs `work` while the network holds the mean in place of its own weights.
    pub fn standing_in<T>(&self, network: &Network, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (gpu, (_, weights)) = (network.device.gpu(), network.trained());
        let own = block_on(weights.read_all(gpu))?;
        block_on(weights.write_all(gpu, &self.values))?;
        let result = work()?;
        block_on(weights.write_all(gpu, &own)).map(|()| result)
    }
}
