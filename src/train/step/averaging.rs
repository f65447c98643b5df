//! Checkpoint averaging: the mean of the weights at a few steps near the end of a run (section 6.1
//! of the paper).

use crate::error::Result;
use crate::graph::{Plan, Store};
use crate::kernels::blend::Blend;
use crate::kernels::{Recorder, Step};
use crate::pretrained::Network;
use crate::train::settings::{Recipe, Workload};

/// A running mean. It is kept on the host between snapshots, and so takes no device memory.
#[derive(Default)]
pub(in crate::train) struct WeightAverage {
    pub snapshots: usize,
    /// The trained parameters, concatenated.
    pub values: Vec<f32>,
}

impl WeightAverage {
    /// Snapshots are an epoch apart, or closer if that keeps them all in the run's last tenth.
    pub fn is_due(step: usize, recipe: &Recipe, work: Workload) -> bool {
        let count = recipe.average;
        if count < 2 {
            return false;
        }
        let steps_left = recipe.max_steps - step;
        let interval = recipe.steps_per_epoch(work).min(recipe.max_steps / (10 * count)).max(1);
        steps_left.is_multiple_of(interval) && steps_left / interval < count
    }

    /// Adds a snapshot of the current weights. The mean is computed in `gradients`, which are zero
    /// between steps and are left zero.
    pub async fn add(&mut self, network: &Network, gradients: &Store) -> Result<()> {
        let gpu = network.device.gpu();
        if self.snapshots > 0 {
            gradients.write_all(gpu, &self.values).await?;
        }
        self.snapshots += 1;
        let share = 1.0 / self.snapshots as f32;
        let plan = || {
            let mut recorder = Recorder::new(&network.device);
            let blend = Blend { keep: 1.0 - share, share, diagonal: 0.0 };
            let slabs = network.trained().1.slabs().iter().zip(gradients.slabs());
            slabs.for_each(|(weights, mean)| blend.record(&mut recorder, weights, mean));
            Plan::new(recorder, 0)
        };
        // A plan whose variant fails its self-check must be recorded again.
        while !plan().run_once(&Step::default()).await? {}
        self.values = gradients.read_all(gpu).await?;
        gradients.clear(gpu);
        Ok(())
    }

    /// Swaps the mean into the network, awaits `work`, and restores the network's own weights.
    pub async fn swapped_in<T>(
        &self,
        network: &Network,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let gpu = network.device.gpu();
        let (_, weights) = network.trained();
        let own = weights.read_all(gpu).await?;
        weights.write_all(gpu, &self.values).await?;
        let result = work.await?;
        weights.write_all(gpu, &own).await?;
        Ok(result)
    }
}
