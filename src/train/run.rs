//! The training loop.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::data::Data;
use super::metrics::{self, Measurement};
use super::{
    Preset, Progress, Recipe, Sample, TrainEvent, TrainOptions, TrainPlan, TrainSummary, Updater,
    Validation,
};
use crate::error::{Error, Result};
use crate::infer::{TranslateOptions, Translator};
use crate::kernels::Device;
use crate::pretrained::{Generation, Model, Network, holds_model};
use crate::text::Corpus;
use crate::text::batching::{Batches, Lengths};

/// Validation runs in batches this small, so that nearly all the memory is left to training.
const VALIDATION_TOKENS: usize = 512;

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
/// let (device, corpus) = (Device::new()?, Corpus::read("pairs.tsv")?);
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
    mut on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
) -> Result<TrainSummary> {
    let (started, folder) = (Instant::now(), folder.as_ref());
    let preset =
        options.preset.unwrap_or_else(|| Preset::for_corpus(corpus.len(), device.target.software));
    let mut recipe = Recipe::resolve(preset, options)?;
    if holds_model(folder) && !options.overwrite {
        return Err(Error::in_file(
            folder,
            "it already holds a model; choose another folder, or pass --overwrite",
        ));
    }
    let (data, tokenizers) = Data::prepare(corpus, valid, &recipe, options)?;
    recipe.model.vocab_size = tokenizers.source.vocab_size();
    recipe.model.validate()?;

    let mut seeds = ChaCha8Rng::seed_from_u64(options.seed);
    let bytes_before = device.gpu().allocated_bytes();
    let network = Network::untrained(device, recipe.model.clone(), seeds.next_u64())?;
    let parameters = network.transformer.parameters.count();
    let translator = Translator::new(Model {
        network,
        tokenizers,
        generation: Generation::for_examples(&data.train),
    });
    // This builds the programs that validation needs, while there is room for them.
    let mut validation = validate(&translator, &data, 0)?;
    let mut updater = Updater::new(&translator.model.network, &recipe, Lengths::of(&data.train))?;
    let device_bytes = device.gpu().allocated_bytes().saturating_sub(bytes_before);
    // A folder that cannot be written should stop the run now, and not when it is over.
    std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    drop(metrics::stage(folder, &[])?);

    let Recipe { max_steps, batch_tokens, .. } = recipe;
    let (vocab_size, train_pairs, valid_pairs) =
        (recipe.model.vocab_size, data.train.len(), data.valid.len());
    let plan = TrainPlan {
        preset,
        parameters,
        vocab_size,
        train_pairs,
        valid_pairs,
        max_steps,
        device_bytes,
    };
    let mut stopping = on_event(&TrainEvent::Started(plan)).is_break();

    let report_every = (max_steps / 200).clamp(10, 100);
    let validate_every = (max_steps / 5).clamp(50, 2_000).next_multiple_of(report_every);
    let mut batches = Batches::new(&data.train, batch_tokens, seeds.next_u64());
    let (mut meter, mut history) = (Meter::start(), Vec::<Measurement>::new());
    for step in 1..=max_steps {
        let (batch, learning_rate) = (batches.next_batch(), recipe.learning_rate_at(step));
        updater.step(&batch, seeds.next_u32(), learning_rate)?;
        meter.tokens += Lengths::of(batch).total[1];

        let is_last = stopping || step == max_steps;
        if is_last || step % report_every == 0 {
            let report = updater.report()?;
            if report.has_diverged(step) {
                return Err(Error::Diverged { step });
            }
            // Loss scaling finds its level by overflowing now and then.
            if report.optimizer.skipped > 0.0 && report.optimizer.loss_scale <= 1.0 && is_last {
                log::warn!(
                    "skipped {} updates whose gradients were not finite",
                    report.optimizer.skipped
                );
            }
            history.push(Measurement {
                step,
                seconds: started.elapsed().as_secs_f64(),
                train_loss: report.loss,
                learning_rate,
                gradient_norm: report.optimizer.gradient_norm,
                loss_scale: report.optimizer.loss_scale,
                target_tokens_per_second: meter.tokens_per_second(),
                valid_loss: None,
            });
        }
        stopping |= on_event(&TrainEvent::Stepped(meter.progress(step, max_steps, history.last())))
            .is_break();

        if is_last || step % validate_every == 0 {
            validation = meter.paused(|| validate(&translator, &data, step))?;
            if let Some((validation, measurement)) = validation.clone().zip(history.last_mut()) {
                measurement.valid_loss = Some(validation.loss);
                stopping |= on_event(&TrainEvent::Validated(validation)).is_break();
            }
            metrics::stage(folder, &history)?.commit()?;
        }
        if is_last {
            break;
        }
    }

    translator.model.save(folder)?;
    let last = history.last().expect("the last step is measured");
    Ok(TrainSummary {
        steps: last.step,
        parameters,
        train_loss: last.train_loss,
        valid_loss: validation.map(|validation| validation.loss),
        target_tokens_per_second: last.target_tokens_per_second,
        device_bytes,
        seconds: started.elapsed().as_secs_f64(),
    })
}

fn validate(translator: &Translator, data: &Data, step: usize) -> Result<Option<Validation>> {
    if data.valid.is_empty() {
        return Ok(None);
    }
    let loss = translator.loss(&data.valid, VALIDATION_TOKENS)?;
    if !loss.is_finite() {
        return Err(Error::Diverged { step });
    }
    let sources: Vec<_> = data.samples.iter().map(|(source, _)| source).collect();
    let options =
        TranslateOptions { batch_tokens: VALIDATION_TOKENS, ..TranslateOptions::default() };
    let answers = data.samples.iter().zip(translator.translate(&sources, &options)?);
    let samples = answers.map(|(&(source, target), answer)| Sample {
        source: source.into(),
        target: target.into(),
        output: answer.text,
    });
    Ok(Some(Validation { step, loss, samples: samples.collect() }))
}

/// Times the steps alone.
struct Meter {
    started: Instant,
    tokens: usize,
}

impl Meter {
    fn start() -> Self {
        Self { started: Instant::now(), tokens: 0 }
    }

    fn paused<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let pause = Instant::now();
        let result = work();
        self.started += pause.elapsed();
        result
    }

    fn tokens_per_second(&self) -> f64 {
        self.tokens as f64 / self.started.elapsed().as_secs_f64()
    }

    fn progress(&self, step: usize, max_steps: usize, last: Option<&Measurement>) -> Progress {
        let tokens_left = self.tokens as f64 / step as f64 * (max_steps - step) as f64;
        Progress {
            step,
            train_loss: last.map(|last| last.train_loss),
            target_tokens_per_second: last.map(|last| last.target_tokens_per_second),
            time_left: last.and_then(|last| {
                Duration::try_from_secs_f64(tokens_left / last.target_tokens_per_second).ok()
            }),
        }
    }
}
