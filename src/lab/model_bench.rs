//! Times a whole training step, and decoding or encoding.

use super::model_programs::TrainingStep;
use super::model_workload::{LENGTH, ModelWorkload, Task};
use super::profile::Profile;
use super::{Architecture, Measurement, ModelFigures, ModelOptions, Provenance};
use crate::error::{Result, require};
use crate::gpu::block_on;
use crate::kernels::tuning::{Timing, wall_seconds};
use crate::kernels::{Device, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::Network;
use crate::text::batching::Example;

/// The texts that are decoded or encoded at once.
const SENTENCES: usize = 64;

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
            model_workload: ModelWorkload::new(device, options)?,
            device: device.with_precision(options.precision),
        })
    }

    /// Whether the model has a training step. One that transcribes has none.
    pub fn trains(&self) -> bool {
        self.model_workload.task != Task::EncodeAudio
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
        let (mut step, row, figures) =
            self.build_step(|| self.network(WeightFormat::F32), &examples)?;
        let (batch, rate) =
            (Vec::from_iter(&examples), self.model_workload.recipe.learning_rate_at(1));
        step.run(&batch, rate)?;
        let timing = wall_timing(device, || step.run(&batch, rate))?;

        let mut profile = Profile::new(device)?;
        step.profile(&batch, &mut profile)?;
        let forward = match self.model_workload.task {
            Task::Generate => self.model_workload.forward_flops(LENGTH),
            Task::Embed => 2.0 * self.model_workload.forward_flops(0),
            Task::Classify | Task::EncodeAudio => self.model_workload.forward_flops(0),
        };
        // The backward pass is twice the forward one.
        let flops = 3.0 * examples.len() as f64 * forward;
        Ok(timed(row, ModelFigures { kernels: profile.kernels(), ..figures }, timing, flops))
    }

    /// Times greedy decoding of 64 sentences, to at most 16 tokens each, or else the forward pass of a
    /// model that writes no text. In mixed precision the weights are f16.
    pub fn inference(&self) -> Result<Measurement> {
        if self.model_workload.task == Task::Generate { self.decoding() } else { self.encoding() }
    }

    fn encoding(&self) -> Result<Measurement> {
        let Self { device, model_workload } = self;
        let (texts, description) = match model_workload.task {
            Task::EncodeAudio => (
                1,
                "The encoder's layers on one window of audio, without the spectrogram, the \
                 convolutions and the decoder.",
            ),
            _ => (SENTENCES, "The forward pass over a batch of texts, without tokenizing."),
        };
        let before = device.gpu().allocated_bytes();
        let mut encoding =
            model_workload.encoding(self.network(device.activation_format)?, texts)?;
        let row = self.row("encoding", texts, before);
        encoding.run()?;
        let timing = wall_timing(device, || encoding.run())?;

        let mut profile = Profile::new(device)?;
        profile.add(&encoding.executable, 1)?;
        let kernels = profile.kernels();
        let dispatches = kernels.iter().map(|kernel| kernel.dispatches).sum();
        let figures = self.figures(description, texts * model_workload.length, dispatches);
        let flops = texts as f64 * model_workload.forward_flops(0);
        Ok(timed(row, ModelFigures { kernels, ..figures }, timing, flops))
    }

    fn decoding(&self) -> Result<Measurement> {
        let device = &self.device;
        let before = device.gpu().allocated_bytes();
        let network = self.network(device.activation_format)?;
        let (engine, requests) = self.model_workload.decoding(network, SENTENCES)?;
        let row = self.row("decoding", SENTENCES, before);
        let decode = || block_on(engine.decode(&requests));
        let lengths: Vec<_> = decode()?.iter().flatten().map(|each| each.tokens.len()).collect();
        let timing = wall_timing(device, || decode().map(drop))?;

        // The last step's kernel times are counted for every step.
        let mut profile = Profile::new(device)?;
        let steps = lengths.iter().copied().max().unwrap_or(0);
        block_on(engine.with_executables(|programs| {
            // The program that decodes comes last, after the encoder's if there is one.
            let mut runs = programs.iter().rev().zip([steps, 1]);
            runs.try_for_each(|(program, runs)| profile.add(program, runs))
        }))?;
        let kernels = profile.kernels();
        let dispatches = kernels.iter().map(|kernel| kernel.dispatches).sum();
        let description = "Greedy decoding of a batch of texts. Only generated tokens count.";
        let figures =
            ModelFigures { kernels, ..self.figures(description, lengths.iter().sum(), dispatches) };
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
    ) -> Result<(Box<dyn TrainingStep>, Measurement, ModelFigures)> {
        require!(self.trains(), "a model that transcribes has no training step to build");
        let (recipe, before) = (&self.model_workload.recipe, self.device.gpu().allocated_bytes());
        let network = network()?;
        let mut step = self.model_workload.training_step(&network, examples)?;
        let row = self.row("training_step", examples.len(), before);
        let batch = Vec::from_iter(examples);
        let dispatches = step.dry_run(&batch);
        let host = block_on(Timing::of(async |repeats| {
            let started = std::time::Instant::now();
            (0..repeats).for_each(|_| _ = step.dry_run(&batch));
            Ok(started.elapsed().as_secs_f64() / repeats as f64)
        }))?;
        let description = match self.model_workload.task {
            Task::Generate => "One update on pairs of texts. Only target tokens count.",
            Task::Classify => "One update on texts and their labels.",
            Task::Embed | Task::EncodeAudio => {
                "One update on pairs of texts, with the contrastive loss. Only the second text's \
                 tokens count."
            }
        };
        let figures = ModelFigures {
            host_milliseconds: Some(1e3 * host.seconds),
            dropout: Some(recipe.dropout),
            label_smoothing: Some(recipe.label_smoothing),
            ..self.figures(description, recipe.batch_tokens, dispatches)
        };
        Ok((step, Measurement { includes_backward: true, ..row }, figures))
    }

    /// A result whose memory is everything allocated beyond `bytes_before`.
    fn row(&self, operation: &'static str, sentences: usize, bytes_before: u64) -> Measurement {
        let (ModelWorkload { name, recipe, length, .. }, half) =
            (&self.model_workload, self.device.traits.half);
        Measurement {
            operation,
            variant: if half { "mixed" } else { "f32" },
            shape: format!(
                "{name}, {} pieces, {sentences}x{length} tokens",
                recipe.model.vocab_size
            ),
            chosen: true,
            half,
            device_bytes: self.device.gpu().allocated_bytes().saturating_sub(bytes_before),
            provenance: Provenance::of(&self.device),
            ..Measurement::default()
        }
    }

    fn figures(&self, description: &'static str, tokens: usize, dispatches: usize) -> ModelFigures {
        ModelFigures {
            description,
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
