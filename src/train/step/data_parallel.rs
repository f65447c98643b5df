//! Data-parallel training. Rank 0, the leader, holds the data and writes the files. Every rank holds
//! the model, computes the gradients of its share of each batch, and applies the same update after
//! an all-reduce has summed them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::updater::{ExecutionPlan, Updater};
use crate::error::{Error, Result, require};
use crate::kernels::{Device, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::Network;
use crate::text::batching::{Example, Lengths};
use crate::train::objective::{Objective, with_objective};
use crate::train::settings::Recipe;

/// The most target tokens in a pass of a gentle run, which keeps each dispatch short.
const GENTLE_ROWS: usize = 1_024;

/// Collective operations among processes. All ranks must call them in the same order.
pub(in crate::train) trait Communicator {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    /// Replaces every rank's values with their sum over all ranks.
    fn all_reduce(&self, values: &mut [f32]);
    /// Replaces every rank's bytes with the leader's.
    fn broadcast(&self, bytes: &mut Vec<u8>);
}

pub(in crate::train) struct SingleProcess;

impl Communicator for SingleProcess {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn all_reduce(&self, _: &mut [f32]) {}

    fn broadcast(&self, _: &mut Vec<u8>) {}
}

/// A message from the leader, which names what all ranks do next.
#[derive(Serialize, Deserialize)]
enum Command {
    Build {
        recipe: Box<Recipe>,
        data: Lengths,
        plan: ExecutionPlan,
        gentle: bool,
        scales_loss: bool,
    },
    BroadcastState,
    Step {
        batch: Vec<Example>,
        seed: u32,
        learning_rate: f32,
    },
    Shutdown,
}

/// One rank's part in training.
pub(in crate::train) struct Worker<'a, O> {
    communicator: &'a dyn Communicator,
    pub updater: Updater<O>,
    /// Whether it could follow the execution plan that it was given.
    pub follows_plan: bool,
}

impl<'a, O: Objective> Worker<'a, O> {
    /// Allocates the memory for training. The leader then tells the other ranks to do the same.
    pub async fn new(
        communicator: &'a dyn Communicator,
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        plan: Option<&ExecutionPlan>,
    ) -> Result<Self> {
        let planned = match plan {
            Some(plan) => Updater::from_plan(network, recipe, data, plan).await?,
            None => None,
        };
        let follows_plan = planned.is_some();
        let max_rows = max_pass_rows(&network.device, recipe, data, communicator.size());
        let updater = match planned {
            Some(updater) => updater,
            None => Updater::fit_to_memory(network, recipe, data, max_rows).await?,
        };
        let worker = Self { communicator, updater, follows_plan };
        worker.send(|| Command::Build {
            recipe: recipe.clone().into(),
            data,
            plan: worker.updater.execution_plan(),
            gentle: network.device.gentle,
            scales_loss: worker.updater.scales_loss(),
        });
        Ok(worker)
    }

    /// Does nothing, except in the leader of several ranks.
    fn send(&self, command: impl FnOnce() -> Command) {
        if self.communicator.rank() == 0 && self.communicator.size() > 1 {
            let mut bytes = serde_json::to_vec(&command()).expect("a command is valid JSON");
            self.communicator.broadcast(&mut bytes);
        }
    }

    /// Copies the leader's weights and optimizer state to every rank.
    pub async fn broadcast_state(&mut self, network: &Network) -> Result<()> {
        let communicator = self.communicator;
        if communicator.size() == 1 {
            return Ok(());
        }
        self.send(|| Command::BroadcastState);
        let gpu = network.device.gpu();
        let mut state = bytemuck::bytes_of(&self.updater.state().await?).to_vec();
        communicator.broadcast(&mut state);
        self.updater.set_state(bytemuck::pod_read_unaligned(&state)).await?;
        let frozen =
            network.transformer.parameters.iter().filter(|_| network.weights.lora.is_some());
        let frozen = frozen.map(|(parameter, _)| (&network.weights, parameter));
        let trained = self.updater.tensors(network).into_iter();
        for (store, parameter) in frozen.chain(trained.map(|each| (each.store, each.parameter))) {
            if communicator.rank() == 0 {
                let values = store.read(gpu, parameter).await?;
                communicator.broadcast(&mut bytemuck::pod_collect_to_vec(&values));
            } else {
                let mut bytes = Vec::new();
                communicator.broadcast(&mut bytes);
                store.write(gpu, parameter, &bytemuck::pod_collect_to_vec(&bytes)).await?;
            }
        }
        Ok(())
    }

    /// Makes one optimizer step. Returns whether any rank wants the run to stop.
    pub async fn step(
        &mut self,
        batch: &[Example],
        seed: u32,
        learning_rate: f32,
        wants_stop: bool,
    ) -> Result<bool> {
        self.send(|| Command::Step { batch: batch.into(), seed, learning_rate });
        let wants_stop = self.add_gradients(batch, seed, wants_stop).await?;
        self.updater.apply_gradients(learning_rate).await?;
        Ok(wants_stop)
    }

    /// Leaves every rank with the whole batch's gradients, and the leader with its loss.
    pub async fn add_gradients(
        &mut self,
        batch: &[Example],
        seed: u32,
        wants_stop: bool,
    ) -> Result<bool> {
        let communicator = self.communicator;
        let share = share_of(batch, communicator.rank(), communicator.size());
        self.updater.add_gradients_of_share(&Vec::from_iter(batch), share, seed).await?;
        if communicator.size() == 1 {
            return Ok(wants_stop);
        }
        let Updater { gradients, losses, .. } = &self.updater;
        let gpu = self.updater.device().gpu();
        let mut values = gradients.read_all(gpu).await?;
        communicator.all_reduce(&mut values);
        gradients.write_all(gpu, &values).await?;
        let mut totals = [losses.read(gpu, 1).await?[0], f32::from(wants_stop)];
        communicator.all_reduce(&mut totals);
        let [loss, stopping_ranks] = totals;
        losses.write(gpu, &[if communicator.rank() == 0 { loss } else { 0.0 }, 0.0]).await?;
        Ok(stopping_ranks > 0.0)
    }

    /// Tells the other ranks that the run is over.
    pub fn shutdown(&self) {
        self.send(|| Command::Shutdown);
    }
}

/// The most target tokens that one of `ranks` needs room for in a pass.
pub(in crate::train) fn max_pass_rows(
    device: &Device,
    recipe: &Recipe,
    data: Lengths,
    ranks: usize,
) -> usize {
    // A batch is cut between pairs, so a share may exceed an equal part by one pair.
    let share = (recipe.batch_tokens / ranks + data.longest[1]).min(recipe.batch_tokens);
    if device.gentle { share.min(GENTLE_ROWS) } else { share }
}

/// A range of consecutive pairs, with about the same number of target tokens for each rank.
fn share_of(batch: &[Example], rank: usize, ranks: usize) -> Range<usize> {
    let total = Lengths::of(batch).total[1];
    let first = |rank: usize| {
        let starts = batch
            .iter()
            .scan(0, |end, example| Some(std::mem::replace(end, *end + example.target.len())));
        starts.take_while(|start| start * ranks < total * rank).count()
    };
    first(rank)..first(rank + 1)
}

/// The main loop of every rank but the leader: runs the leader's commands until it shuts down.
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(in crate::train) async fn follow(
    communicator: &dyn Communicator,
    device: &Device,
    wants_stop: &mut dyn FnMut() -> bool,
) -> Result<()> {
    let mismatch =
        || Error::Setting("the ranks do not all run the same version of wgformer".into());
    let receive = || {
        let mut bytes = Vec::new();
        communicator.broadcast(&mut bytes);
        serde_json::from_slice(&bytes).map_err(|_| mismatch())
    };
    let Command::Build { recipe, data, plan, gentle, scales_loss } = receive()? else {
        return Err(mismatch());
    };
    let device = device.with_gentle_pace(gentle);
    let mut network =
        Network::new(&device, Transformer::new(recipe.model.clone()), WeightFormat::F32)?;
    if let Some(rank) = recipe.lora {
        network.add_lora(rank).await?;
    }
    with_objective!(recipe.task, O => {
        let mut worker = Worker::<O>::new(communicator, &network, &recipe, data, Some(&plan)).await?;
        require!(
            worker.updater.scales_loss() == scales_loss,
            "only some ranks' adapters have f16; set `precision` to f32"
        );
        loop {
            match receive()? {
                Command::BroadcastState => worker.broadcast_state(&network).await?,
                Command::Step { batch, seed, learning_rate } => {
                    worker.step(&batch, seed, learning_rate, wants_stop()).await?;
                }
                Command::Shutdown => return Ok(()),
                Command::Build { .. } => return Err(mismatch()),
            }
        }
    })
}
