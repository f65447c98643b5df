//! What `wgformer train` shows of a run.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{
    HumanBytes, HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle,
};
use wgformer::{
    TrainActivity, TrainEnding, TrainEvent, TrainPlan, TrainProgress, TrainSummary, TrainTask,
    Validation, ValidationScores,
};

use crate::terminal::{note, one_line, print};

/// Where there is no terminal to draw a bar on, a line of progress is printed this often.
const LINE_EVERY: Duration = Duration::from_secs(30);
/// The first pair is cut to this length on each side.
const MAX_SHOWN_CHARS: usize = 200;

pub struct Display {
    /// Known once the run has started.
    pub task: TrainTask,
    bar: ProgressBar,
    last_line: Instant,
    has_shown_estimate: bool,
}

fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

impl Display {
    pub fn new() -> Self {
        Self {
            task: TrainTask::default(),
            bar: bar("{msg}"),
            last_line: Instant::now(),
            has_shown_estimate: false,
        }
    }

    pub fn show(&mut self, event: &TrainEvent) {
        match event {
            TrainEvent::Working(TrainActivity { description, done, .. }) => {
                let done = done.map_or(String::new(), |done| format!(" {:.0}%", 100.0 * done));
                self.status("", format!("{description}{done}"));
            }
            TrainEvent::TuningStarted { shapes, time_limit, .. } => self.bar.suspend(|| {
                note(format!(
                    "tuning {shapes} shapes for at most {} s, once for this driver; --no-tune skips it",
                    time_limit.as_secs()
                ))
            }),
            TrainEvent::TuningFinished { timed, improved, elapsed, .. } => self.bar.suspend(|| {
                note(format!(
                    "tuned {timed} shapes in {:.0} s, and found a faster variant for {improved}",
                    elapsed.as_secs_f64()
                ))
            }),
            TrainEvent::CorpusRead { source, target, .. } => self.bar.suspend(|| {
                let [source, target] = [source, target].map(|text| start_of(text));
                note(format!("first pair:\n  source  {source}\n  target  {target}"))
            }),
            TrainEvent::Started(plan) => self.started(plan),
            TrainEvent::Stepped(progress) => self.stepped(progress),
            TrainEvent::Validated(validation) => self.validated(validation),
            _ => {}
        }
    }

    fn status(&mut self, label: &str, message: String) {
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_EVERY {
            note(format!("{label}{message}"));
            self.last_line = Instant::now();
        }
        self.bar.set_message(message);
    }

    fn started(&mut self, plan: &TrainPlan) {
        self.bar = bar("{wide_bar} {pos}/{len}  {msg}");
        self.task = plan.task;
        let count = |number: usize| HumanCount(number as u64);
        let kind = plan.preset.map_or("fine-tuning".into(), |preset| format!("preset {preset}"));
        let mut model = format!("{kind}: {} parameters", count(plan.parameters));
        if plan.trained_parameters != plan.parameters {
            let head = if plan.task == TrainTask::Classify { " and the head" } else { "" };
            let trained = count(plan.trained_parameters);
            model += &format!(", frozen, and {trained} in LoRA adapters{head}");
        }
        let mut memory = format!("memory: {} on the device", HumanBytes(plan.device_bytes));
        if plan.passes > 1 {
            memory += &format!(", with gradient accumulation over {} passes", plan.passes);
        }
        if plan.recomputes {
            memory += ", recomputing activations";
        }
        if plan.ranks > 1 {
            memory += &format!(", for each of {} ranks", plan.ranks);
        }
        note(format!(
            "{model}, {} tokens in the vocabulary\n{memory}\n\
             {} steps of {} {} on {} pairs, with {} for validation; {} at lr {:.2e}",
            count(plan.vocab_size),
            count(plan.max_steps),
            count(plan.batch_tokens),
            counted_tokens(plan.task),
            count(plan.train_pairs),
            count(plan.valid_pairs),
            plan.optimizer,
            plan.learning_rate,
        ));
        if plan.resumed_steps > 0 {
            note(format!("resuming from step {}", plan.resumed_steps));
        }
        self.bar.set_length(plan.max_steps as u64);
        self.bar.set_position(plan.resumed_steps as u64);
    }

    fn stepped(&mut self, progress: &TrainProgress) {
        let TrainProgress { step, train_loss, target_tokens_per_second: speed, time_left, .. } =
            *progress;
        self.bar.set_position(step as u64);
        let Some(((loss, speed), left)) = train_loss.zip(speed).zip(time_left) else {
            return self.status(&format!("step {step}: "), "training".into());
        };
        if !std::mem::replace(&mut self.has_shown_estimate, true) {
            self.bar.suspend(|| {
                note(format!("the steps left should take about {}", HumanDuration(left)))
            });
        }
        let message = format!("loss {loss:.3}  {speed:.0} tokens/s  {} left", HumanDuration(left));
        self.status(&format!("step {step}: "), message);
    }

    fn validated(&self, validation: &Validation) {
        let when = match validation.step {
            0 => "before".into(),
            _ if validation.averaged => "averaged".into(),
            step => format!("step {step}"),
        };
        self.bar.suspend(|| {
            note(format!("{when}: {}", shown(validation.scores)));
            for sample in &validation.samples {
                let [source, target, output] =
                    [&sample.source, &sample.target, &sample.output].map(|text| one_line(text));
                note(format!("  {source}\n    target  {target}\n    model   {output}"));
            }
        });
    }
}

fn start_of(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

fn shown(scores: ValidationScores) -> String {
    match scores.accuracy {
        Some(accuracy) => format!("validation loss {:.3}, accuracy {accuracy:.2}%", scores.loss),
        None => format!("validation loss {:.3}, BLEU {:.2}", scores.loss, scores.bleu),
    }
}

/// The tokens that batch sizes and speeds count.
fn counted_tokens(task: TrainTask) -> &'static str {
    if task == TrainTask::Classify { "tokens" } else { "target tokens" }
}

pub fn print_summary(
    summary: &TrainSummary,
    task: TrainTask,
    saved_in: Option<&Path>,
) -> io::Result<()> {
    let TrainSummary { steps, train_loss, target_tokens_per_second: speed, seconds, .. } = *summary;
    if steps == 0 {
        return Ok(());
    }
    let early = if summary.ending == TrainEnding::StoppedEarly { ", stopped early" } else { "" };
    let figures = format!(
        "{steps} steps in {seconds:.0} s{early}, loss {train_loss:.3}, {speed:.0} {}/s",
        counted_tokens(task)
    );
    let Some(folder) = saved_in else { return print(format!("nothing was saved: {figures}")) };
    print(format!("saved {}: {figures}", folder.display()))?;
    let kept = match summary.kept_average {
        true => "the average of the last snapshots".into(),
        false => format!("step {}", summary.kept_step),
    };
    match (summary.valid_before, summary.valid) {
        (Some(before), Some(after)) => {
            print(format!("before: {}\nafter:  {} ({kept})", shown(before), shown(after)))
        }
        (_, Some(scores)) => print(format!("kept {kept}: {}", shown(scores))),
        (_, None) => Ok(()),
    }
}
