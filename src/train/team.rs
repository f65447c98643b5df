//! Data-parallel training. The leader holds the data and writes the files. Every rank holds the
//! model, takes a share of each batch, and makes the same update from the summed gradients.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::checkpoint::training_tensors;
use super::updater::Arrangement;
use super::{Recipe, Updater};
use crate::error::{Error, Result, require};
use crate::gpu::block_on;
use crate::kernels::{Device, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::Network;
use crate::text::batching::{Example, Lengths};

/// The passes of a gentle run hold at most this many target tokens, which keeps each dispatch short.
const GENTLE_ROWS: usize = 1_024;

/// Processes that call the same operations in the same order. Rank 0 leads.
pub(super) trait Team {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    /// Gives every rank the sum of all ranks' values.
    fn sum(&self, values: &mut [f32]);
    /// Gives every rank the leader's bytes.
    fn broadcast(&self, bytes: &mut Vec<u8>);
}

pub(super) struct Alone;

impl Team for Alone {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn sum(&self, _: &mut [f32]) {}

    fn broadcast(&self, _: &mut Vec<u8>) {}
}

/// What the leader tells the others to do with it.
#[derive(Serialize, Deserialize)]
enum Order {
    Build {
        recipe: Box<Recipe>,
        data: Lengths,
        arrangement: Arrangement,
        gentle: bool,
        scales_loss: bool,
    },
    CopyLeader,
    Step {
        batch: Vec<Example>,
        seed: u32,
        learning_rate: f32,
    },
    End,
}

/// One rank's part in the updates.
pub(super) struct Member<'a> {
    team: &'a dyn Team,
    pub updater: Updater,
    /// Whether it could keep to the arrangement that it was given.
    pub is_as_arranged: bool,
}

impl<'a> Member<'a> {
    /// Takes the memory for training. The leader then has the others do the same.
    pub fn new(
        team: &'a dyn Team,
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        wanted: Option<&Arrangement>,
    ) -> Result<Self> {
        let arranged = wanted.map(|wanted| Updater::arranged(network, recipe, data, wanted));
        let (arranged, gentle) = (arranged.transpose()?.flatten(), network.device.gentle);
        let is_as_arranged = arranged.is_some();
        let most_rows = most_rows(&network.device, recipe, data, team.size());
        let updater =
            arranged.map_or_else(|| Updater::fitting(network, recipe, data, most_rows), Ok)?;
        let (recipe, arrangement) = (recipe.clone().into(), updater.arrangement());
        let scales_loss = updater.scales_loss();
        let member = Self { team, updater, is_as_arranged };
        member.give(|| Order::Build { recipe, data, arrangement, gentle, scales_loss });
        Ok(member)
    }

    pub fn ranks(&self) -> usize {
        self.team.size()
    }

    fn give(&self, order: impl FnOnce() -> Order) {
        if self.team.rank() == 0 && self.ranks() > 1 {
            self.team.broadcast(&mut serde_json::to_vec(&order()).expect("orders are plain"));
        }
    }

    /// Gives every rank the leader's weights and optimiser.
    pub fn copy_leader(&mut self, network: &Network) -> Result<()> {
        if self.ranks() == 1 {
            return Ok(());
        }
        self.give(|| Order::CopyLeader);
        let (team, gpu) = (self.team, network.device.gpu());
        let mut state = bytemuck::bytes_of(&self.updater.state()?).to_vec();
        team.broadcast(&mut state);
        self.updater.set_state(bytemuck::pod_read_unaligned(&state))?;
        let frozen =
            network.transformer.parameters.iter().filter(|_| network.weights.lora.is_some());
        let trained =
            training_tensors(network, &self.updater).map(|each| (each.store, each.parameter));
        for (store, parameter) in
            frozen.map(|(parameter, _)| (&network.weights, parameter)).chain(trained)
        {
            if team.rank() == 0 {
                team.broadcast(&mut bytemuck::pod_collect_to_vec(&block_on(
                    store.read(gpu, parameter),
                )?));
            } else {
                let mut bytes = Vec::new();
                team.broadcast(&mut bytes);
                block_on(store.write(gpu, parameter, &bytemuck::pod_collect_to_vec(&bytes)))?;
            }
        }
        Ok(())
    }

    /// Makes one update. Returns whether any rank wants the run to stop.
    pub fn step(
        &mut self,
        device: &Device,
        batch: &[Example],
        (seed, learning_rate): (u32, f32),
        wants_stop: bool,
    ) -> Result<bool> {
        self.give(|| Order::Step { batch: batch.into(), seed, learning_rate });
        let wants_stop = self.add_gradients(device, batch, seed, wants_stop)?;
        self.updater.apply_gradients(learning_rate).map(|()| wants_stop)
    }

    /// Leaves every rank with the whole batch's gradients, and the leader with its loss.
    pub fn add_gradients(
        &mut self,
        device: &Device,
        batch: &[Example],
        seed: u32,
        wants_stop: bool,
    ) -> Result<bool> {
        let (team, updater, gpu) = (self.team, &mut self.updater, device.gpu());
        updater.add_share(
            &Vec::from_iter(batch),
            share_of(batch, team.rank(), team.size()),
            seed,
        )?;
        if team.size() == 1 {
            return Ok(wants_stop);
        }
        let mut gradients = block_on(updater.gradients.read_all(gpu))?;
        team.sum(&mut gradients);
        block_on(updater.gradients.write_all(gpu, &gradients))?;
        let mut totals = [block_on(updater.losses.read(gpu, 1))?[0], f32::from(wants_stop)];
        team.sum(&mut totals);
        block_on(
            updater.losses.write(gpu, &[if team.rank() == 0 { totals[0] } else { 0.0 }, 0.0]),
        )?;
        Ok(totals[1] > 0.0)
    }

    /// Lets the other ranks go.
    pub fn dismiss(&self) {
        self.give(|| Order::End);
    }
}

/// The most target tokens that one of `ranks` has use for in a pass.
pub(super) fn most_rows(device: &Device, recipe: &Recipe, data: Lengths, ranks: usize) -> usize {
    // Shares are cut between pairs, so one may be a pair longer than its due.
    let share = (recipe.batch_tokens / ranks + data.longest[1]).min(recipe.batch_tokens);
    if device.gentle { share.min(GENTLE_ROWS) } else { share }
}

/// Consecutive pairs, with about the same number of target tokens for each rank.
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

/// Does as the leader says, until it is done.
#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
pub(super) fn follow(
    team: &dyn Team,
    device: &Device,
    wants_stop: &mut dyn FnMut() -> bool,
) -> Result<()> {
    let mismatch =
        || Error::Setting("the ranks do not all run the same version of wgformer".into());
    let next_order = || {
        let mut bytes = Vec::new();
        team.broadcast(&mut bytes);
        serde_json::from_slice(&bytes).map_err(|_| mismatch())
    };
    let Order::Build { recipe, data, arrangement, gentle, scales_loss } = next_order()? else {
        return Err(mismatch());
    };
    let device = device.with_gentle_pace(gentle);
    let mut network =
        Network::new(&device, Transformer::new(recipe.model.clone()), WeightFormat::F32)?;
    recipe.lora.map(|rank| network.add_lora(rank)).transpose()?;
    let mut member = Member::new(team, &network, &recipe, data, Some(&arrangement))?;
    require!(
        member.updater.scales_loss() == scales_loss,
        "only some ranks' adapters have f16; set the precision to f32"
    );
    loop {
        match next_order()? {
            Order::CopyLeader => member.copy_leader(&network)?,
            Order::Step { batch, seed, learning_rate } => {
                member.step(&device, &batch, (seed, learning_rate), wants_stop())?;
            }
            Order::End => return Ok(()),
            Order::Build { .. } => return Err(mismatch()),
        }
    }
}
