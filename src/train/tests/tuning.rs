//! When a run tunes, and what that may change. No test depends on which variant wins.

use std::fs;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use tempfile::TempDir;

use crate::files::ModelFiles;
use crate::gpu::Buffer;
use crate::kernels::{Choice, Device, OPERATIONS, PinnedVariants, TunedBy, WeightFormat, matmul};
use crate::text::{Corpus, TokenizerKind};
use crate::train::checkpoint::Checkpoint;
use crate::train::native::train_in_folder;
use crate::train::run::{Request, TuningLimits};
use crate::train::step::SingleProcess;
use crate::train::{Preset, TrainEnding, TrainEvent, TrainOptions, TrainSummary};

/// The only variants that compete, which keeps these tests short.
const CANDIDATES: [&str; 2] = ["shared_tile", "register_tile"];
const STEPS: usize = 4;

/// A very small run that counts as long, on a device that counts as a GPU.
struct Toy {
    device: Device,
    cache: TempDir,
    options: TrainOptions,
    limits: TuningLimits,
}

struct Outcome {
    folder: TempDir,
    summary: TrainSummary,
    /// The shapes that it set out to tune, and those that it timed.
    tuned: Option<(usize, usize)>,
}

impl Toy {
    fn new() -> Self {
        Self::on(Device::for_tests())
    }

    fn on(device: Device) -> Self {
        let options = TrainOptions {
            preset: Some(Preset::Nano),
            source_tokenizer: Some(TokenizerKind::Chars),
            target_tokenizer: Some(TokenizerKind::Chars),
            encoder_layers: Some(1),
            decoder_layers: Some(1),
            width: Some(16),
            feed_forward: Some(16),
            heads: Some(2),
            batch_tokens: Some(32),
            dropout: Some(0.1),
            max_steps: Some(STEPS),
            resume: true,
            ..TrainOptions::default()
        };
        let limits = TuningLimits {
            short_run: Duration::ZERO,
            time: Duration::MAX,
            longest_dispatch: Duration::MAX,
        };
        let mut toy = Self { device, cache: tempfile::tempdir().unwrap(), options, limits };
        for operation in OPERATIONS.iter().filter(|each| each.name != matmul::OPERATION.name) {
            toy.device = toy.device.with_variant(operation, &operation.variants[0]);
        }
        toy.device = toy.device.as_hardware();
        toy.restart();
        toy
    }

    /// Drops all that the device knows except the cache's files, as a new process would.
    fn restart(&mut self) {
        self.device = self.device.with_cache(&self.cache.path().join("wgformer"));
        for variant in matmul::OPERATION.variants {
            self.device.cache.set_verdict(
                &matmul::OPERATION,
                variant,
                WeightFormat::F32,
                CANDIDATES.contains(&variant.name),
            );
        }
    }

    fn run(&self) -> Outcome {
        self.run_in(tempfile::tempdir().unwrap(), |_| Continue(()))
    }

    fn run_in(
        &self,
        folder: TempDir,
        mut on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> Outcome {
        let pairs = |numbers: std::ops::Range<u32>| -> Corpus {
            numbers.map(|number| (number.to_string(), (number + 1).to_string())).collect()
        };
        let request = Request {
            device: &self.device,
            corpus: &pairs(100..200),
            valid: Some(&pairs(200..202)),
            options: &self.options,
            tuning: self.limits,
        };
        let mut tuned = None;
        let mut listen = |event: &TrainEvent| {
            match *event {
                TrainEvent::TuningStarted { shapes, .. } => tuned = Some((shapes, usize::MAX)),
                TrainEvent::TuningFinished { timed, .. } => tuned.as_mut().unwrap().1 = timed,
                _ => {}
            }
            on_event(event)
        };
        let summary = train_in_folder(request, folder.path(), &SingleProcess, &mut listen).unwrap();
        Outcome { folder, summary, tuned }
    }

    /// Makes one of the candidates the winner at each shape that has been tuned.
    fn declare_winner(&self, name: &str) -> Vec<Choice> {
        let operation = &matmul::OPERATION;
        let variant = operation.variant(name).unwrap();
        let files = fs::read_dir(self.cache.path().join("wgformer")).unwrap();
        let mut files = files.map(|entry| entry.unwrap().path());
        let file = files.find(|path| path.to_string_lossy().ends_with(".tuned.json")).unwrap();
        let file: serde_json::Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let declare = |entry: &serde_json::Value| {
            let shape = operation.shape(entry["shape"].as_str().unwrap()).unwrap();
            let winner = Choice { operation, variant, shape };
            self.device.cache.set_tuned(winner, false, TunedBy::Run).unwrap();
            winner
        };
        file["entries"].as_array().unwrap().iter().map(declare).collect()
    }
}

impl Outcome {
    fn weights(&self) -> Vec<u8> {
        assert_eq!(self.summary.ending, TrainEnding::Finished);
        fs::read(self.folder.path().join("model.safetensors")).unwrap()
    }

    fn pins(&self) -> PinnedVariants {
        let name = format!("checkpoints/step-{}.safetensors", self.summary.steps);
        let checkpoint = Checkpoint::open(&ModelFiles::folder(self.folder.path()), &name);
        checkpoint.unwrap().state.execution_plan.variants
    }

    fn timed_every_shape(&self) -> bool {
        self.tuned.is_some_and(|(shapes, timed)| shapes > 0 && timed == shapes)
    }

    fn timed_no_shape(&self) -> bool {
        self.tuned.is_some_and(|(shapes, timed)| shapes > 0 && timed == 0)
    }
}

#[test]
fn a_long_run_tunes_once_and_then_trains_as_one_that_only_read_the_cache() {
    let base = {
        let mut toy = Toy::new();
        toy.options.no_tune = true;
        toy.run()
    };
    for from in [None, Some(base.folder.path())] {
        let mut toy = Toy::new();
        if let Some(from) = from {
            let TrainOptions { batch_tokens, max_steps, .. } = toy.options;
            let from = Some(from.into());
            toy.options = TrainOptions { from, batch_tokens, max_steps, ..Default::default() };
        }
        let first = toy.run();
        assert!(first.timed_every_shape(), "{:?}", first.tuned);
        toy.restart();
        let second = toy.run();
        assert_eq!(second.tuned, None);
        assert!(first.weights() == second.weights());
        assert_eq!(first.summary.valid, second.summary.valid);
    }
}

#[test]
fn a_run_takes_the_winners_and_keeps_them_when_it_resumes_without_the_cache() {
    let mut toy = Toy::new();
    toy.limits.time = Duration::ZERO;
    let mut winners = Vec::new();
    let broken = toy.run_in(tempfile::tempdir().unwrap(), |event| {
        match event {
            TrainEvent::TuningFinished { .. } => winners = toy.declare_winner(CANDIDATES[0]),
            TrainEvent::Stepped(progress) if progress.step == STEPS / 2 => return Break(()),
            _ => {}
        }
        Continue(())
    });
    let [pinned, winners] = [broken.pins(), PinnedVariants::of(winners.iter())]
        .map(|pins| serde_json::to_value(pins).unwrap());
    let winners = winners.as_object().unwrap();
    assert!(!winners.is_empty() && winners.iter().all(|(shape, name)| pinned[shape] == *name));

    let unbroken = toy.run();
    let mut elsewhere = Toy::new();
    let resumed = elsewhere.run_in(broken.folder, |_| Continue(()));
    assert_eq!(resumed.tuned, None);
    assert!(resumed.weights() == unbroken.weights());
    elsewhere.options.no_tune = true;
    assert_ne!(elsewhere.run().pins(), resumed.pins());
}

#[test]
fn only_a_long_run_on_hardware_tunes_and_only_if_it_may() {
    let changes: [fn(&mut Toy); 4] = [
        |toy| toy.options.no_tune = true,
        |toy| toy.device.traits.software = true,
        |toy| toy.limits.short_run = Duration::MAX,
        // The steps, not the time, end this run.
        |toy| {
            toy.limits.short_run = Duration::from_secs(100_000);
            toy.options.max_time = Some(Duration::from_secs(200_000));
        },
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut toy = Toy::new();
        change(&mut toy);
        assert_eq!(toy.run().tuned, None, "change {index}");
    }
    assert_eq!(Toy::on(Device::pretending(|gpu| gpu.is_mock = true)).run().tuned, None);
}

#[test]
fn shapes_that_are_too_slow_or_get_no_time_are_not_tried_again() {
    let changes: [fn(&mut TuningLimits); 2] =
        [|limits| limits.time = Duration::ZERO, |limits| limits.longest_dispatch = Duration::ZERO];
    for change in changes {
        let mut toy = Toy::new();
        let generous = toy.limits;
        change(&mut toy.limits);
        assert!(toy.run().timed_no_shape());
        toy.limits = generous;
        toy.restart();
        assert_eq!(toy.run().tuned, None);
    }
}

#[test]
fn a_run_that_is_stopped_while_tuning_makes_no_step_and_the_next_tunes() {
    let mut toy = Toy::new();
    toy.options.max_steps = None;
    toy.options.max_time = Some(Duration::from_millis(1));
    let stop = |event: &TrainEvent| match event {
        TrainEvent::TuningStarted { .. } => Break(()),
        _ => Continue(()),
    };
    for _ in 0..2 {
        let stopped = toy.run_in(tempfile::tempdir().unwrap(), stop);
        assert!(stopped.timed_no_shape(), "{:?}", stopped.tuned);
        assert_eq!((stopped.summary.ending, stopped.summary.steps), (TrainEnding::Interrupted, 0));
        toy.restart();
    }
}

#[test]
fn a_cache_that_cannot_be_written_serves_the_process_that_tuned() {
    let mut toy = Toy::new();
    let folder = toy.cache.path().join("wgformer");
    fs::remove_dir_all(&folder).unwrap();
    fs::write(&folder, "a file where the folder should be").unwrap();
    toy.restart();
    let [first, second] = [toy.run(), toy.run()];
    assert!(first.timed_every_shape() && second.tuned.is_none());
    assert!(first.weights() == second.weights());
}

#[test]
fn a_run_goes_on_when_there_is_no_memory_to_tune_in() {
    const BUDGET: u64 = 32 << 20;
    let toy = Toy::on(Device::pretending(|gpu| gpu.adapter.memory_budget_bytes = Some(BUDGET)));
    let gpu = toy.device.gpu();
    let mut taken = Vec::new();
    let outcome = toy.run_in(tempfile::tempdir().unwrap(), |event| {
        match event {
            TrainEvent::TuningStarted { .. } => {
                taken.push(Buffer::declare((BUDGET - gpu.allocated_bytes() - 256) as usize / 4));
                gpu.allocate(&taken).unwrap();
            }
            TrainEvent::TuningFinished { .. } => taken.clear(),
            _ => {}
        }
        Continue(())
    });
    assert!(outcome.timed_no_shape(), "{:?}", outcome.tuned);
    assert_eq!(outcome.summary.steps, STEPS);
}
