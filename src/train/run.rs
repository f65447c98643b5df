//! The training loop.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::data::Data;
use super::meter::Meter;
use super::metrics::{self, Measurement};
use super::report::Report;
use super::validation::{self, validate};
use super::{Preset, Recipe, TrainEvent, TrainOptions, TrainPlan, TrainSummary, Updater};
use crate::error::{Error, Result};
use crate::infer::Translator;
use crate::kernels::Device;
use crate::pretrained::{Generation, Model, Network, holds_model};
use crate::text::Corpus;
use crate::text::batching::{Batches, Lengths};

/// Learns tokenizers and a model from `corpus`, and saves them in `folder`.
///
/// Without `valid`, a fiftieth of the corpus is set aside for validation, up to 1,000 pairs.
/// `on_event` hears of the run's progress. If it breaks, the run ends after one more step at
/// most, and the model is saved as it stands.
///
/// ```no_run
/// use std::ops::ControlFlow;
/// use wgformer::{Corpus, Device, TrainOptions};
///
/// let (device, corpus) = (Device::new()?, Corpus::open("pairs.tsv")?);
/// let options = TrainOptions::default();
/// wgformer::train(&device, &corpus, None, "my-model", &options, |_| ControlFlow::Continue(()))?;
/// # Ok::<(), wgformer::Error>(())
/// ```
pub fn train(
    device: &Device,
    corpus: &Corpus,
    valid: Option<&Corpus>,
    folder: impl AsRef<Path>,
    options: &TrainOptions,
    on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
) -> Result<TrainSummary> {
    let folder = folder.as_ref();
    if holds_model(folder) && !options.overwrite {
        return Err(Error::in_file(
            folder,
            "it already holds a model; choose another folder, or pass --overwrite",
        ));
    }
    let (corpus, valid) = (corpus.pairs()?, valid.map(Corpus::pairs).transpose()?);
    let mut run = Run::prepare(device, &corpus, valid.as_deref(), options)?;
    // A folder that cannot be written should stop the run now, and not when it is over.
    std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    drop(metrics::stage(folder, &[])?);

    let last = run.take_steps(folder, on_event)?;
    run.translator.model.save(folder)?;
    Ok(TrainSummary {
        steps: last.step,
        parameters: run.plan.parameters,
        train_loss: last.train_loss.unwrap_or_default(),
        valid_loss: last.valid_loss,
        target_tokens_per_second: last.target_tokens_per_second.unwrap_or_default(),
        device_bytes: run.plan.device_bytes,
        seconds: run.started.elapsed().as_secs_f64(),
    })
}

struct Run<'a> {
    started: Instant,
    plan: TrainPlan,
    recipe: Recipe,
    data: Data<'a>,
    translator: Translator,
    updater: Updater,
    seeds: ChaCha8Rng,
}

impl<'a> Run<'a> {
    /// Tokenizes the data, and takes all the device memory that the run will need.
    fn prepare(
        device: &Device,
        corpus: &'a [(String, String)],
        valid: Option<&'a [(String, String)]>,
        options: &TrainOptions,
    ) -> Result<Self> {
        let (started, bytes_before) = (Instant::now(), device.gpu().allocated_bytes());
        let preset = options
            .preset
            .unwrap_or_else(|| Preset::for_corpus(corpus.len(), device.target.software));
        let mut recipe = Recipe::resolve(preset, options)?;
        let (data, tokenizers) = Data::prepare(corpus, valid, &recipe, options)?;
        recipe.model.vocab_size = tokenizers.source.vocab_size();
        recipe.model.validate()?;

        let mut seeds = ChaCha8Rng::seed_from_u64(options.seed);
        let network = Network::untrained(device, recipe.model.clone(), seeds.next_u64())?;
        let translator =
            Translator::new(Model::new(network, tokenizers, Generation::for_examples(&data.train)));
        validation::reserve(&translator, &data)?;
        let network = &translator.model.network;
        let updater = Updater::new(network, &recipe, Lengths::of(&data.train))?;
        let plan = TrainPlan {
            preset,
            parameters: network.transformer.parameters.count(),
            vocab_size: recipe.model.vocab_size,
            train_pairs: data.train.len(),
            valid_pairs: data.valid.len(),
            max_steps: recipe.max_steps,
            device_bytes: device.gpu().allocated_bytes().saturating_sub(bytes_before),
        };
        Ok(Self { started, plan, recipe, data, translator, updater, seeds })
    }

    /// Returns the last step's measurement.
    fn take_steps(
        &mut self,
        folder: &Path,
        mut on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> Result<Measurement> {
        let Recipe { max_steps, batch_tokens, .. } = self.recipe;
        let report_every = (max_steps / 200).clamp(10, 100);
        let validate_every = (max_steps / 5).clamp(50, 2_000).next_multiple_of(report_every);
        let mut stopping = on_event(&TrainEvent::Started(self.plan.clone())).is_break();
        let mut batches = Batches::new(&self.data.train, batch_tokens, self.seeds.next_u64());
        let (mut meter, mut history) = (Meter::start(), Vec::new());
        for step in 1..=max_steps {
            let (batch, learning_rate) = (batches.next_batch(), self.recipe.learning_rate_at(step));
            self.updater.step(&batch, self.seeds.next_u32(), learning_rate)?;
            meter.tokens += Lengths::of(batch).total[1];

            let is_last = stopping || step == max_steps;
            if is_last || step % report_every == 0 {
                let report = self.updater.report()?;
                report.check(step, is_last)?;
                history.push(Measurement {
                    step,
                    seconds: self.started.elapsed().as_secs_f64(),
                    train_loss: Some(report.loss),
                    learning_rate: Some(learning_rate),
                    gradient_norm: Some(report.optimizer.gradient_norm),
                    loss_scale: Some(report.optimizer.loss_scale),
                    target_tokens_per_second: Some(meter.tokens_per_second()),
                    ..Measurement::default()
                });
            }
            stopping |=
                on_event(&TrainEvent::Stepped(meter.progress(step, max_steps, history.last())))
                    .is_break();

            if is_last || step % validate_every == 0 {
                let validation = meter.paused(|| validate(&self.translator, &self.data, step))?;
                let samples = validation.as_ref().map_or(Vec::new(), |v| v.samples.clone());
                if let Some((validation, measurement)) = validation.zip(history.last_mut()) {
                    measurement.valid_loss = Some(validation.loss);
                    stopping |= on_event(&TrainEvent::Validated(validation)).is_break();
                }
                metrics::stage(folder, &history)?.commit()?;
                let report = Report {
                    title: &folder.file_name().unwrap_or_default().to_string_lossy(),
                    status: if is_last { "finished" } else { "running" },
                    max_steps,
                    settings: &[],
                    history: &history,
                    samples: &samples,
                    attention: None,
                };
                report.stage(folder)?.commit()?;
            }
            if is_last {
                break;
            }
        }
        Ok(history.pop().expect("the last step is measured"))
    }
}
