//! Times a whole training step, and decoding.

use super::model_workload::{LENGTH, ModelWorkload};
use super::profile::Profile;
use super::{Architecture, Measurement, ModelFigures, ModelOptions};
use crate::error::Result;
use crate::gpu::block_on;
use crate::kernels::tuning::{Timing, wall_seconds};
use crate::kernels::{Device, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::Network;
use crate::text::batching::{self, Example, Lengths};
use crate::train::Updater;

const DECODED_SENTENCES: usize = 64;

/// A model with random weights, timed on random sentences of 16 tokens a side.
///
/// Times are the host's, from queueing the work until it is done. Only matmuls and attention count
/// as useful arithmetic, and not what the backward pass recomputes.
pub struct ModelBench {
    device: Device,
    model_workload: ModelWorkload,
}

impl ModelBench {
    /// Checks the options, and runs nothing.
    pub fn new(device: &Device, options: &ModelOptions) -> Result<Self> {
        Ok(Self {
            model_workload: ModelWorkload::new(options)?,
            device: device.with_precision(options.precision),
        })
    }

    /// Plans and builds a training step, and reports its memory, dispatches and host time.
    pub fn dry_run(&self) -> Result<Measurement> {
        let zeros = || {
            Network::new(
                &self.device,
                Transformer::new(self.model_workload.recipe.model.clone()),
                WeightFormat::F32,
            )
        };
        let (_, row, figures) = self.build_step(zeros, &self.model_workload.batch())?;
        Ok(Measurement { model: Some(figures), ..row })
    }

    /// Times the forward pass, the backward pass and the update.
    pub fn training_step(&self) -> Result<Measurement> {
        let (device, examples) = (&self.device, self.model_workload.batch());
        let (mut updater, row, figures) =
            self.build_step(|| self.network(WeightFormat::F32), &examples)?;
        let (batch, rate) =
            (Vec::from_iter(&examples), self.model_workload.recipe.learning_rate_at(1));
        block_on(updater.step(&batch, 1, rate))?;
        let timing = wall_timing(device, || block_on(updater.step(&batch, 1, rate)))?;

        let mut profile = Profile::new(device)?;
        for pass in batching::passes(&batch, updater.capacity()) {
            block_on(updater.add_gradients(pass, 1))?;
            profile.add(&updater.add_gradients, 1)?;
        }
        profile.add(&updater.apply_gradients, 1)?;
        // The backward pass is twice the forward one.
        let flops = 3.0 * examples.len() as f64 * self.model_workload.forward_flops(LENGTH);
        Ok(timed(row, ModelFigures { kernels: profile.kernels(), ..figures }, timing, flops))
    }

    /// Times greedy decoding of 64 sentences, to at most 16 tokens each. In mixed precision the
    /// weights are f16, as `--weights f16` stores them.
    pub fn decoding(&self) -> Result<Measurement> {
        let device = &self.device;
        let before = device.gpu().allocated_bytes();
        let network = self.network(device.activation_format)?;
        let (engine, requests) = self.model_workload.decoding(network, DECODED_SENTENCES)?;
        let row = self.row("decoding", DECODED_SENTENCES, before);
        let decode = || block_on(engine.decode(&requests));
        let lengths: Vec<_> = decode()?.iter().flatten().map(|each| each.tokens.len()).collect();
        let timing = wall_timing(device, || decode().map(drop))?;

        // The last step's kernel times are counted for every step.
        let mut profile = Profile::new(device)?;
        let runs = [1, lengths.iter().copied().max().unwrap_or(0)];
        block_on(engine.with_executables(|programs| {
            programs.iter().zip(runs).try_for_each(|(program, runs)| profile.add(program, runs))
        }))?;
        let kernels = profile.kernels();
        let dispatches = kernels.iter().map(|kernel| kernel.dispatches).sum();
        let figures = ModelFigures { kernels, ..self.figures(lengths.iter().sum(), dispatches) };
        let flops = lengths.iter().map(|&length| self.model_workload.forward_flops(length)).sum();
        Ok(timed(row, figures, timing, flops))
    }

    fn network(&self, format: WeightFormat) -> Result<Network> {
        let transformer = Transformer::new(self.model_workload.recipe.model.clone());
        let network = Network::new(&self.device, transformer, format)?;
        block_on(network.initialise(1))?;
        Ok(network)
    }

    fn build_step(
        &self,
        network: impl FnOnce() -> Result<Network>,
        examples: &[Example],
    ) -> Result<(Updater, Measurement, ModelFigures)> {
        let (recipe, before) = (&self.model_workload.recipe, self.device.gpu().allocated_bytes());
        let network = network()?;
        let mut updater = block_on(Updater::new(&network, recipe, Lengths::of(examples)))?;
        let row = self.row("training_step", examples.len(), before);
        let batch = Vec::from_iter(examples);
        let dispatches = updater.dry_run(&batch);
        let host = block_on(Timing::of(async |repeats| {
            let started = std::time::Instant::now();
            (0..repeats).for_each(|_| _ = updater.dry_run(&batch));
            Ok(started.elapsed().as_secs_f64() / repeats as f64)
        }))?;
        let figures = ModelFigures {
            host_milliseconds: Some(1e3 * host.seconds),
            dropout: Some(recipe.dropout),
            label_smoothing: Some(recipe.label_smoothing),
            ..self.figures(recipe.batch_tokens, dispatches)
        };
        Ok((updater, row, figures))
    }

    /// A result whose memory is everything allocated beyond `bytes_before`.
    fn row(&self, operation: &'static str, sentences: usize, bytes_before: u64) -> Measurement {
        let (ModelWorkload { name, recipe }, half) =
            (&self.model_workload, self.device.traits.half);
        Measurement {
            operation,
            variant: if half { "mixed" } else { "f32" },
            shape: format!(
                "{name}, {} pieces, {sentences}x{LENGTH} tokens",
                recipe.model.vocab_size
            ),
            chosen: true,
            half,
            device_bytes: self.device.gpu().allocated_bytes().saturating_sub(bytes_before),
            ..Measurement::default()
        }
    }

    fn figures(&self, tokens: usize, dispatches: usize) -> ModelFigures {
        ModelFigures {
            architecture: Architecture(self.model_workload.recipe.model.clone()),
            tokens,
            tokens_per_second: None,
            dispatches,
            host_milliseconds: None,
            dropout: None,
            label_smoothing: None,
            kernels: Vec::new(),
        }
    }
}

/// Times `work` by the host's clock, from queueing it until the device has finished.
fn wall_timing(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<Timing> {
    block_on(Timing::of(async |repeats| wall_seconds(device, repeats, &mut work)))
}

fn timed(row: Measurement, figures: ModelFigures, timing: Timing, flops: f64) -> Measurement {
    let tokens_per_second = Some(figures.tokens as f64 / timing.seconds);
    let model = Some(ModelFigures { tokens_per_second, ..figures });
    Measurement { gflops: Some(1e-9 * flops / timing.seconds), model, ..row }.timed(timing)
}
