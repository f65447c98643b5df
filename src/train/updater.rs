//! One training step on the device: gradients in one or more passes, and then the update.

use std::hint::black_box;
use std::ops::RangeInclusive;

use super::Recipe;
use crate::error::{Error, Result};
use crate::gpu::Reader;
use crate::graph::{Batch, Graph, Packed, Plan, SentenceLengths};
use crate::kernels::optimizer::{Slab, State};
use crate::kernels::{Device, Executable, MAX_TRIPS, Matrix, Recorder, Step};
use crate::pretrained::Network;
use crate::text::batching::{self, Example, Lengths};

pub(crate) struct Updater {
    device: Device,
    batch: Batch,
    start_token: u32,
    pub add_gradients: Executable,
    pub apply_gradients: Executable,
    #[cfg(test)]
    pub gradients: crate::graph::Store,
    /// `[1, 2]`: the losses summed since the last report, with label smoothing and without.
    losses: Matrix,
    tokens_since_report: usize,
    pub optimizer_state: Matrix,
    reader: Reader,
}

pub(crate) struct Report {
    /// The mean over the target tokens since the last report.
    pub loss: f64,
    pub optimizer: State,
}

impl Report {
    /// Fails if the gradients have kept overflowing. Loss scaling finds its level by overflowing
    /// now and then, so that counts only once there is no scale left to lower.
    pub fn check(&self, step: usize, is_last: bool) -> Result<()> {
        const MOST_SKIPPED: usize = 5;
        let State { loss_scale, skipped_in_a_row, skipped, .. } = self.optimizer;
        if loss_scale <= 1.0 && skipped_in_a_row >= MOST_SKIPPED.min(step) as f32 {
            return Err(Error::Diverged { step });
        }
        if loss_scale <= 1.0 && skipped > 0.0 && is_last {
            log::warn!("skipped {skipped} updates whose gradients were not finite");
        }
        Ok(())
    }
}

impl Updater {
    /// `data` describes the examples that batches will be drawn from.
    pub fn new(network: &Network, recipe: &Recipe, data: Lengths) -> Result<Self> {
        let Network { transformer, weights, .. } = network;
        let device = &network.device.with_precision(recipe.precision);
        let [gradients, means, variances] = [(); 3].map(|()| weights.twin());
        let (losses, optimizer_state) = (Matrix::declare(1, 2), Matrix::declare(1, State::WORDS));
        let slabs: Vec<_> = (0..weights.slabs().len())
            .map(|index| {
                let [weights, gradients, means, variances] =
                    [weights, &gradients, &means, &variances]
                        .map(|store| store.slabs()[index].clone());
                Slab { weights, gradients, means, variances }
            })
            .collect();

        let ([add_gradients, apply_gradients], batch) =
            Plan::fit(device, "training", target_rows(recipe, data), |rows| {
                let batch =
                    Batch::of_sentences([source_rows(rows, data), rows], sentence_lengths(data));
                let loss_scale = State::loss_scale_in(&optimizer_state);
                let mut graph =
                    Graph::training(device, weights, &gradients, loss_scale, recipe.dropout);
                let token_losses = transformer.losses(&mut graph, &batch, recipe.label_smoothing);
                graph.add_to_total(&token_losses, &losses);
                let mut update = Recorder::new(device);
                recipe.adam.record(&mut update, &slabs, &optimizer_state, device.target.half);
                ([graph.plan(&batch), Plan::new(update, 0)], batch)
            })?;
        device.gpu().write(&optimizer_state.buffer, 0, &[State::first(device.target.half)])?;
        Ok(Self {
            device: device.clone(),
            batch,
            start_token: transformer.start_token(),
            add_gradients,
            apply_gradients,
            #[cfg(test)]
            gradients,
            losses,
            tokens_since_report: 0,
            optimizer_state,
            reader: Reader::new(device.gpu(), State::WORDS)?,
        })
    }

    /// Queues a whole step, without waiting for it. `seed` is dropout's.
    pub fn step(&mut self, examples: &[&Example], seed: u32, learning_rate: f32) -> Result<()> {
        self.add_gradients(examples, seed)?;
        self.apply_gradients.run(&Step { learning_rate, ..Step::default() }, &[])
    }

    /// Adds the gradient of the mean loss over the target tokens of `examples`.
    pub fn add_gradients(&mut self, examples: &[&Example], seed: u32) -> Result<()> {
        let tokens = Lengths::of(examples.iter().copied()).total[1];
        let mut step = Step { seed, token_weight: 1.0 / tokens as f32, ..Step::default() };
        for pass in batching::passes(examples, self.batch.capacity()) {
            let packed = self.pack(pass);
            self.batch.run(&mut self.add_gradients, &packed, step)?;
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
                self.add_gradients.rehearse(&Step { rows: packed.rows(), ..Step::default() });
        }
        dispatches + self.apply_gradients.rehearse(&Step::default())
    }

    /// Waits for the steps that are queued, and says how they went.
    pub fn report(&mut self) -> Result<Report> {
        let gpu = self.device.gpu();
        let total = self.losses.read_with(&mut self.reader, gpu, 1)?[0];
        let optimizer = self.reader.read(gpu, &self.optimizer_state.buffer, 0, State::WORDS)?[0];
        self.losses.write(gpu, &[0.0; 2])?;
        Ok(Report {
            loss: f64::from(total) / std::mem::take(&mut self.tokens_since_report) as f64,
            optimizer,
        })
    }
}

/// A pass must hold the longest target, and would best hold a whole batch.
fn target_rows(recipe: &Recipe, data: Lengths) -> RangeInclusive<usize> {
    data.longest[1]..=recipe.batch_tokens.min(data.total[1]).min(MAX_TRIPS)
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
