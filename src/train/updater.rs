//! One training step on the device: gradients in one or more passes, and then the update.

use std::hint::black_box;
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::{Optimizer, Recipe};
use crate::error::{Error, Result};
use crate::gpu::{Reader, block_on};
use crate::graph::{Batch, Graph, Packed, Plan, SentenceLengths, Store};
use crate::kernels::muon::{self, Muon};
use crate::kernels::optimizer::{Slab, State};
use crate::kernels::{Choice, Device, Executable, MAX_TRIPS, Matrix, Pins, Recorder, Step};
use crate::pretrained::Network;
use crate::text::batching::{self, Example, Lengths};

pub(crate) struct Updater {
    device: Device,
    batch: Batch,
    start_token: u32,
    recomputes: bool,
    pub add_gradients: Executable,
    pub apply_gradients: Executable,
    /// Zero between steps.
    pub(super) gradients: Store,
    pub(super) means: Store,
    /// It holds nothing for the matrices that Muon updates.
    pub(super) variances: Store,
    /// `[1, 2]`: the losses summed since the last report, with label smoothing and without.
    pub(super) losses: Matrix,
    tokens_since_report: usize,
    pub(super) optimizer_state: Matrix,
    reader: Reader,
}

/// All that decides in which order an update's sums are taken, and so its last bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Arrangement {
    pub adapter: String,
    /// The target tokens that a pass holds.
    pub rows: usize,
    pub recomputes: bool,
    pub variants: Pins,
}

pub(crate) struct Report {
    /// The mean over the target tokens since the last report.
    pub loss: f64,
    pub optimizer: State,
}

impl Report {
    /// The updates just skipped for gradients that were not finite. Loss scaling finds its level by
    /// overflowing now and then, so they count only once there is no scale left to lower.
    pub(super) fn failures(&self) -> usize {
        let State { loss_scale, skipped_in_a_row, .. } = self.optimizer;
        if loss_scale <= 1.0 { skipped_in_a_row as usize } else { 0 }
    }
}

impl Updater {
    /// `data` describes the examples that batches will be drawn from.
    pub fn new(network: &Network, recipe: &Recipe, data: Lengths) -> Result<Self> {
        Self::fitting(network, recipe, data, recipe.batch_tokens)
    }

    /// With the largest passes that fit the memory, up to `most_rows` target tokens. Activations are
    /// recomputed only if the longest pair would not fit otherwise.
    pub(super) fn fitting(
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        most_rows: usize,
    ) -> Result<Self> {
        let device = network.device.with_precision(recipe.precision);
        let rows = data.longest[1]..=most_rows.min(data.total[1]).min(MAX_TRIPS);
        match Self::build(&device, network, recipe, data, rows.clone(), false) {
            Err(Error::OutOfMemory(_)) => Self::build(&device, network, recipe, data, rows, true),
            other => other,
        }
    }

    /// As an earlier one was. Gives nothing on another adapter, or in too little memory.
    pub(super) fn arranged(
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        wanted: &Arrangement,
    ) -> Result<Option<Self>> {
        let is_possible = (data.longest[1]..=MAX_TRIPS).contains(&wanted.rows);
        if wanted.adapter != network.device.adapter().to_string() || !is_possible {
            return Ok(None);
        }
        let mut device = network.device.with_precision(recipe.precision);
        device.pins = wanted.variants.clone().into();
        let rows = wanted.rows..=wanted.rows;
        match Self::build(&device, network, recipe, data, rows, wanted.recomputes) {
            Err(Error::OutOfMemory(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(super) fn arrangement(&self) -> Arrangement {
        Arrangement {
            adapter: self.device.adapter().to_string(),
            rows: self.capacity()[1],
            recomputes: self.recomputes,
            variants: Pins::of(self.choices()),
        }
    }

    pub(super) fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.add_gradients.choices.iter().chain(&self.apply_gradients.choices)
    }

    /// The network's, at the recipe's precision.
    pub(super) fn device(&self) -> &Device {
        &self.device
    }

    pub(super) fn build(
        device: &Device,
        network: &Network,
        recipe: &Recipe,
        data: Lengths,
        rows: RangeInclusive<usize>,
        recomputes: bool,
    ) -> Result<Self> {
        let Network { transformer, weights, .. } = network;
        let moments = [(); 3].map(|()| weights.trained().same_layout());
        let (losses, optimizer_state) = (Matrix::declare(1, 2), Matrix::declare(1, State::WORDS));
        let ([add_gradients, apply_gradients], batch) =
            block_on(Plan::fit(device, "training", rows, |rows| {
                let batch =
                    Batch::of_sentences([source_rows(rows, data), rows], sentence_lengths(data));
                let loss_scale = State::loss_scale_in(&optimizer_state);
                let mut graph =
                    Graph::training(device, weights, &moments[0], loss_scale, recipe.dropout)
                        .recomputing(recomputes);
                let token_losses = transformer.losses(&mut graph, &batch, recipe.label_smoothing);
                graph.add_to_total(&token_losses, &losses);
                (
                    [
                        graph.plan(&batch),
                        plan_update(device, network, recipe, &moments, &optimizer_state),
                    ],
                    batch,
                )
            }))?;
        let [gradients, means, variances] = moments;
        block_on(device.gpu().write(
            &optimizer_state.buffer,
            0,
            &[State::first(device.target.half)],
        ))?;
        Ok(Self {
            device: device.clone(),
            batch,
            start_token: transformer.start_token(),
            recomputes,
            add_gradients,
            apply_gradients,
            gradients,
            means,
            variances,
            losses,
            tokens_since_report: 0,
            optimizer_state,
            reader: Reader::new(device.gpu(), State::WORDS)?,
        })
    }

    /// Queues a whole step, without waiting for it. `seed` is dropout's.
    pub fn step(&mut self, examples: &[&Example], seed: u32, learning_rate: f32) -> Result<()> {
        self.add_gradients(examples, seed)?;
        self.apply_gradients(learning_rate)
    }

    pub(super) fn apply_gradients(&mut self, learning_rate: f32) -> Result<()> {
        block_on(self.apply_gradients.run(&Step { learning_rate, ..Step::default() }, &[]))
    }

    /// Adds the gradient of the mean loss over the target tokens of `examples`.
    pub fn add_gradients(&mut self, examples: &[&Example], seed: u32) -> Result<()> {
        self.add_share(examples, 0..examples.len(), seed)
    }

    /// Adds the part of that gradient which comes from some of the examples.
    pub(super) fn add_share(
        &mut self,
        examples: &[&Example],
        share: Range<usize>,
        seed: u32,
    ) -> Result<()> {
        let tokens = Lengths::of(examples.iter().copied()).total[1];
        let first_row = Lengths::of(examples[..share.start].iter().copied()).total;
        let mut step =
            Step { seed, token_weight: 1.0 / tokens as f32, first_row, ..Step::default() };
        for pass in batching::passes(&examples[share], self.batch.capacity()) {
            let packed = self.pack(pass);
            block_on(self.batch.run(&mut self.add_gradients, &packed, step))?;
            step.first_row = [0, 1].map(|side| step.first_row[side] + packed.rows()[side]);
        }
        self.tokens_since_report += tokens;
        Ok(())
    }

    fn pack(&self, pass: &[&Example]) -> Packed {
        Packed::pairs(pass.iter().map(|example| example.sides()), |_| self.start_token)
    }

    /// The source and target rows that one pass holds.
    pub fn capacity(&self) -> [usize; 2] {
        self.batch.capacity()
    }

    /// Does the host's work for a step and submits nothing. Returns the count of dispatches.
    pub fn rehearse(&mut self, examples: &[&Example]) -> usize {
        let mut dispatches = 0;
        for pass in batching::passes(examples, self.capacity()) {
            let packed = black_box(self.pack(pass));
            dispatches +=
                self.add_gradients.dry_run(&Step { rows: packed.rows(), ..Step::default() });
        }
        dispatches + self.apply_gradients.dry_run(&Step::default())
    }

    /// Leaves no trace, if no step has been made since the last report.
    pub(super) fn loss_of(&mut self, example: &Example) -> Result<f64> {
        self.add_gradients(&[example], 0)?;
        self.gradients.clear(self.device.gpu());
        Ok(self.report()?.loss)
    }

    pub(super) fn scales_loss(&self) -> bool {
        self.device.target.half
    }

    /// Forgets all steps, but for what they did to the weights.
    pub(super) fn reset(&mut self) -> Result<()> {
        self.report()?;
        [&self.means, &self.variances].iter().for_each(|store| store.clear(self.device.gpu()));
        self.set_state(State::first(self.device.target.half))
    }

    pub(super) fn state(&mut self) -> Result<State> {
        Ok(block_on(self.reader.read(
            self.device.gpu(),
            &self.optimizer_state.buffer,
            0,
            State::WORDS,
        ))?[0])
    }

    pub(super) fn set_state(&self, mut state: State) -> Result<()> {
        // A run that moves to an adapter without f16 has no use for a loss scale.
        if !self.device.target.half {
            state.loss_scale = 1.0;
        }
        block_on(self.device.gpu().write(&self.optimizer_state.buffer, 0, &[state]))
    }

    /// Waits for the steps that are queued, and says how they went.
    pub fn report(&mut self) -> Result<Report> {
        let (optimizer, gpu) = (self.state()?, self.device.gpu());
        let total = block_on(self.losses.read_with(&mut self.reader, gpu, 1))?[0];
        block_on(self.losses.write(gpu, &[0.0; 2]))?;
        Ok(Report {
            loss: f64::from(total) / std::mem::take(&mut self.tokens_since_report) as f64,
            optimizer,
        })
    }
}

fn plan_update(
    device: &Device,
    network: &Network,
    recipe: &Recipe,
    [gradients, means, variances]: &[Store; 3],
    state: &Matrix,
) -> Plan {
    let ((parameters, weights), mut recorder) = (network.trained(), Recorder::new(device));
    let (has_muon, weight_decay) = (recipe.optimizer == Optimizer::Muon, recipe.weight_decay);
    let slab = |index| {
        let is_of_projections = weights.holds_projections(index);
        let [weights, gradients, means, variances] =
            [weights, gradients, means, variances].map(|store| store.slabs()[index].clone());
        Slab {
            weights,
            gradients,
            means,
            variances: (!(has_muon && is_of_projections)).then_some(variances),
            weight_decay: if is_of_projections { weight_decay } else { 0.0 },
        }
    };
    let slabs: Vec<_> = (0..weights.slabs().len()).map(slab).collect();
    recipe.adam.record(&mut recorder, &slabs, state, device.target.half);
    let matrices = [weights, gradients, means].map(|store| {
        let projections = parameters.iter().filter(|(_, each)| has_muon && each.is_projection());
        let shards = projections.flat_map(|(parameter, _)| store.shards(parameter));
        shards.map(|shard| shard.matrix).collect::<Vec<_>>()
    });
    for group in muon::groups(&matrices[0], device.gpu().max_buffer_words) {
        let [weights, gradients, momentum] = matrices.each_ref().map(|all| all[group[0]].clone());
        // The three stores have one layout, so one table of offsets serves them all.
        let offset =
            |&index: &usize| [(matrices[0][index].offset - weights.offset) as u32, 0, 0, 0];
        let offsets = recorder.constant(1, group.iter().flat_map(offset).collect());
        Muon { weights, gradients, momentum, offsets, weight_decay }.record(&mut recorder, state);
    }
    Plan::new(recorder, 0)
}

fn sentence_lengths(data: Lengths) -> [SentenceLengths; 2] {
    [0, 1].map(|side| SentenceLengths {
        typical: data.total[side].div_ceil(data.count),
        longest: data.longest[side],
    })
}

/// Room for the sources of nearly every batch. The rare one with more takes a second pass.
fn source_rows(target_rows: usize, data: Lengths) -> usize {
    let typical = target_rows as f64 * data.total[0] as f64 / data.total[1] as f64;
    let spare = (5.0 * typical.sqrt()).min(typical / 4.0);
    ((typical + spare) as usize).min(data.total[0]).min(MAX_TRIPS).max(data.longest[0])
}
