//! `wgformer train`

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::ArgMatches;
use indicatif::{HumanBytes, HumanCount, HumanDuration, ProgressBar, ProgressStyle};
use wgformer::{Corpus, Progress, TrainEvent, TrainOptions, TrainPlan, TrainSummary, Validation};

use crate::Outcome;
use crate::arguments::{CorpusArguments, DeviceArguments};
use crate::terminal::{note, one_line, print, print_json};
use crate::train_settings::Settings;

/// Where there is no terminal to draw a bar on, progress is a line this often.
const LINE_EVERY: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(
    after_help = "Example: wgformer train --train train.en train.de --preset micro --out my-model"
)]
pub struct Arguments {
    /// One tab-separated file, or two line-aligned files with the source first; may be repeated
    #[arg(long, value_name = "DATA", num_args = 1..=2, required = true)]
    train: Vec<PathBuf>,
    /// Pairs to validate on [default: a small part of the training pairs is set aside]
    #[arg(long, value_name = "DATA", num_args = 1..=2, action = clap::ArgAction::Set)]
    valid: Vec<PathBuf>,
    /// The folder for the model
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace a model that is already there, once training has finished
    #[arg(long)]
    overwrite: bool,
    /// Settings in TOML, named as the flags below are; flags win
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArguments,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    device: DeviceArguments,
}

pub fn run(arguments: Arguments, matches: &ArgMatches, json: bool) -> Outcome {
    let mut options = TrainOptions::default();
    if let Some(path) = &arguments.config {
        Settings::read(path)?.apply(&mut options);
    }
    arguments.settings.apply(&mut options);
    options.overwrite = arguments.overwrite;

    // Only the raw matches remember which files came with the same `--train`.
    let groups =
        matches.subcommand().and_then(|(_, matches)| matches.get_occurrences::<PathBuf>("train"));
    let mut corpus = Corpus::default();
    for paths in groups.into_iter().flatten() {
        corpus.append(arguments.corpus.open(&paths.collect::<Vec<_>>(), None, None)?);
    }
    let valid = (!arguments.valid.is_empty())
        .then(|| arguments.corpus.open(&arguments.valid, None, None))
        .transpose()?;

    let mut display = Display { bar: ProgressBar::hidden(), last_line: None };
    let summary = wgformer::train(
        &arguments.device.open()?,
        &corpus,
        valid.as_ref(),
        &arguments.out,
        &options,
        |event| {
            match event {
                TrainEvent::Started(plan) => display.started(plan),
                TrainEvent::Stepped(progress) => display.stepped(progress),
                TrainEvent::Validated(validation) => display.validated(validation),
                _ => {}
            }
            ControlFlow::Continue(())
        },
    );
    display.bar.finish_and_clear();

    let summary = summary?;
    if json {
        return Ok(print_json(&summary)?);
    }
    let TrainSummary { steps, train_loss, target_tokens_per_second: speed, seconds, .. } = summary;
    let folder = arguments.out.display();
    Ok(print(format!(
        "saved {folder}: {steps} steps in {seconds:.0} s, loss {train_loss:.3}, {speed:.0} target tokens/s"
    ))?)
}

struct Display {
    bar: ProgressBar,
    last_line: Option<Instant>,
}

impl Display {
    fn started(&mut self, plan: &TrainPlan) {
        let count = |number: usize| HumanCount(number as u64);
        note(format!(
            "preset {}: {} parameters, {} tokens in the vocabulary, {} on the device\n\
             {} steps on {} pairs, with {} for validation",
            plan.preset,
            count(plan.parameters),
            count(plan.vocab_size),
            HumanBytes(plan.device_bytes),
            count(plan.max_steps),
            count(plan.train_pairs),
            count(plan.valid_pairs),
        ));
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}  {msg}")
            .expect("the template is valid");
        self.bar = ProgressBar::new(plan.max_steps as u64).with_style(style);
    }

    fn stepped(&mut self, progress: &Progress) {
        self.bar.set_position(progress.step as u64);
        let Progress {
            step,
            train_loss: Some(loss),
            target_tokens_per_second: Some(speed),
            time_left: Some(left),
            ..
        } = *progress
        else {
            return;
        };
        let message = format!("loss {loss:.3}  {speed:.0} tokens/s  {} left", HumanDuration(left));
        match self.last_line {
            None => {
                // Asked outside `suspend`, which holds the bar's lock.
                let total = HumanDuration(left + self.bar.elapsed());
                self.bar.suspend(|| note(format!("this should take about {total}")));
            }
            Some(last) if self.bar.is_hidden() && last.elapsed() >= LINE_EVERY => {
                note(format!("step {step}: {message}"))
            }
            Some(_) => return self.bar.set_message(message),
        }
        self.last_line = Some(Instant::now());
    }

    fn validated(&self, validation: &Validation) {
        self.bar.suspend(|| {
            note(format!("step {}: validation loss {:.3}", validation.step, validation.loss));
            for sample in &validation.samples {
                let [source, target, output] =
                    [&sample.source, &sample.target, &sample.output].map(|text| one_line(text));
                note(format!("  {source}\n    target  {target}\n    model   {output}"));
            }
        });
    }
}
