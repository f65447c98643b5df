//! `wgformer train`

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use wgformer::{Corpus, TrainEnding, TrainEvent, TrainOptions, TrainSummary, TrainTask};

use crate::arguments::{CorpusArguments, DATA_HELP, DeviceArguments};
use crate::model_arguments::with_download_bar;
use crate::ranks::Job;
use crate::terminal::{note, print_json};
use crate::train_display::{Display, print_summary};
use crate::train_settings::Settings;
use crate::{Failure, Outcome, interrupt, ranks};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  wgformer train --train train.en train.de --out my-model
  wgformer train --train train.en train.de --out my-model --resume
  wgformer train --from google-t5/t5-small --lora 8 --train memory.tmx --out my-t5 \\
    --prefix 'translate English to French: '
  wgformer train --task classify --from sentence-transformers/all-MiniLM-L6-v2 \\
    --train tickets.csv --out my-classifier")]
pub struct Arguments {
    #[arg(long, help = format!("{DATA_HELP}; may be repeated"), value_name = "DATA", num_args = 1..=2, required = true)]
    train: Vec<PathBuf>,
    /// Pairs to validate on [default: a small part of the training pairs is held out]
    #[arg(long, value_name = "DATA", num_args = 1..=2, action = clap::ArgAction::Set)]
    valid: Vec<PathBuf>,
    /// The folder for the model, its checkpoints and its report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Resume from the last checkpoint in that folder, or start afresh if there is none
    #[arg(long)]
    resume: bool,
    /// Replace a run that is already in that folder; its model stays until the first checkpoint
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

pub fn run(arguments: &Arguments, matches: &ArgMatches, json: bool) -> Outcome {
    let ranks = ranks::join()?;
    let open_device = || arguments.device.open_for_rank(ranks.local_rank());
    if ranks.follow(open_device)? {
        return Ok(());
    }
    let options = arguments.options()?;
    let (corpus, valid) = arguments.corpora(matches, &options)?;
    let mut job =
        Job { device: open_device()?, corpus, valid, folder: arguments.out.clone(), options };

    let (mut display, mut saved_step) = (Display::new(), None);
    let summary = with_download_bar(|load| {
        job.options.load.on_download = load.on_download;
        ranks.lead(&job, &mut |event| {
            match *event {
                // Until now there was nothing to save, and Ctrl-C simply ended the process.
                TrainEvent::Started(ref plan) => {
                    interrupt::listen(interrupt::TRAINING_STOPS);
                    saved_step = Some(plan.resumed_steps).filter(|&step| step > 0);
                }
                TrainEvent::Saved { step, .. } => saved_step = Some(step),
                _ => {}
            }
            display.show(event);
            if interrupt::was_asked_for() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    });
    let task = display.task;
    drop(display);

    let summary = summary.map_err(|error| match saved_step {
        Some(step) => Failure::Resumable { error, step },
        None => error.into(),
    })?;
    print_result(&summary, task, saved_step.map(|_| job.folder.as_path()), json)
}

fn print_result(
    summary: &TrainSummary,
    task: TrainTask,
    saved_in: Option<&Path>,
    json: bool,
) -> Outcome {
    if summary.valid_before.zip(summary.valid).is_some_and(|(old, new)| new.loss > old.loss) {
        note("warning: the validation loss is higher than before; try a lower --lr, or more pairs");
    }
    if summary.too_few_valid_pairs && summary.valid.is_some() {
        note(format!(
            "warning: with {} pairs, the validation set is too small to tell whether fine-tuning \
             helped; `wgformer evaluate --baseline` tests that on more",
            summary.valid_pairs
        ));
    }
    let printed = if json { print_json(summary) } else { print_summary(summary, task, saved_in) };
    match summary.ending {
        TrainEnding::Interrupted => Err(Failure::Interrupted { step: summary.steps }),
        _ => Ok(printed?),
    }
}

impl Arguments {
    fn options(&self) -> Outcome<TrainOptions> {
        let mut options = TrainOptions::default();
        if let Some(path) = &self.config {
            Settings::read(path)?.apply(&mut options);
        }
        self.settings.apply(&mut options);
        (options.resume, options.overwrite) = (self.resume, self.overwrite);
        Ok(options)
    }

    fn corpora(
        &self,
        matches: &ArgMatches,
        options: &TrainOptions,
    ) -> Outcome<(Corpus, Option<Corpus>)> {
        let TrainOptions { task, source_lang, target_lang, .. } = options;
        let open = |paths: &[&PathBuf]| match task {
            Some(TrainTask::Classify) => self.corpus.open_labelled(paths),
            _ => self.corpus.open(paths, source_lang.as_deref(), target_lang.as_deref()),
        };
        // Only the raw matches remember which files came with the same `--train`.
        let groups = matches.subcommand().and_then(|(_, matches)| matches.get_occurrences("train"));
        let mut corpus = Corpus::default();
        for paths in groups.into_iter().flatten() {
            corpus.append(open(&Vec::from_iter(paths))?);
        }
        let valid = (!self.valid.is_empty()).then(|| open(&Vec::from_iter(&self.valid)));
        Ok((corpus, valid.transpose()?))
    }
}
