//! Whole runs: which model they keep, and how they recover from faults.

use std::fs;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::PathBuf;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::files::ModelFiles;
use crate::kernels::{Device, Precision};
use crate::pretrained::WeightFile;
use crate::testing::assert_close;
use crate::testing::mangling::{odd_values, replace, seeded};
use crate::text::{Corpus, TokenizerKind};
use crate::train::checkpoint::Checkpoint;
use crate::train::{Optimizer, Preset, TrainEnding, TrainEvent, TrainOptions, TrainSummary, train};

const WEIGHTS: &str = "model.safetensors";

/// A very small model that learns to write numbers backwards.
pub(super) struct Toy {
    folder: TempDir,
    pub device: Device,
    pub valid: Corpus,
    pub options: TrainOptions,
}

pub(super) fn reversals(numbers: std::ops::Range<u32>) -> Corpus {
    numbers.map(|n| (n.to_string(), n.to_string().chars().rev().collect::<String>())).collect()
}

impl Toy {
    pub fn new(change: impl FnOnce(&mut TrainOptions)) -> Self {
        let mut options = TrainOptions {
            preset: Some(Preset::Nano),
            source_tokenizer: Some(TokenizerKind::Chars),
            target_tokenizer: Some(TokenizerKind::Chars),
            encoder_layers: Some(1),
            decoder_layers: Some(1),
            width: Some(16),
            feed_forward: Some(16),
            heads: Some(2),
            batch_tokens: Some(64),
            warmup: Some(2),
            dropout: Some(0.1),
            max_steps: Some(20),
            save_every: Some(4),
            resume: true,
            ..TrainOptions::default()
        };
        change(&mut options);
        Self {
            folder: tempfile::tempdir().unwrap(),
            device: Device::for_tests(),
            valid: reversals(200..204),
            options,
        }
    }

    fn run_with(
        &self,
        on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> Result<TrainSummary> {
        train(
            &self.device,
            &reversals(100..200),
            Some(&self.valid),
            &self.folder,
            &self.options,
            on_event,
        )
    }

    fn run(&self) -> Result<TrainSummary> {
        self.run_with(|_| Continue(()))
    }

    fn run_to(&self, step: usize) -> Result<TrainSummary> {
        self.run_with(|event| match event {
            TrainEvent::Stepped(progress) if progress.step >= step => Break(()),
            _ => Continue(()),
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn checkpoint(&self, step: usize) -> PathBuf {
        self.path(&format!("checkpoints/step-{step}.safetensors"))
    }

    pub fn final_weights(&self) -> Vec<u8> {
        assert_eq!(self.run().unwrap().ending, TrainEnding::Finished);
        fs::read(self.path(WEIGHTS)).unwrap()
    }
}

static UNBROKEN: LazyLock<Vec<u8>> = LazyLock::new(|| Toy::new(|_| {}).final_weights());

#[test]
fn a_run_that_is_interrupted_again_and_again_ends_with_the_same_bytes() {
    let changes: [fn(&mut TrainOptions); 3] = [
        |options| (options.average, options.validate_every) = (Some(3), Some(6)),
        |options| options.optimizer = Some(Optimizer::Muon),
        |options| options.precision = Some(Precision::Mixed),
    ];
    for change in changes {
        let toy = Toy::new(change);
        for step in [1, 6, 19, 20] {
            let summary = toy.run_to(step).unwrap();
            assert_eq!((summary.steps, summary.ending), (step, TrainEnding::Interrupted));
        }
        assert!(toy.final_weights() == Toy::new(change).final_weights());
        assert_eq!(fs::read_dir(toy.path("checkpoints")).unwrap().count(), 2);
    }
}

#[test]
fn a_lost_device_is_a_typed_error_and_the_run_goes_on_from_its_checkpoint() {
    let mut toy = Toy { device: Device::private(), ..Toy::new(|_| {}) };
    let outcome = toy.run_with(|event| {
        if matches!(event, TrainEvent::Stepped(progress) if progress.step == 10) {
            toy.device.gpu().lose();
        }
        Continue(())
    });
    assert!(matches!(outcome, Err(Error::DeviceLost(_))), "{outcome:?}");
    assert!(toy.checkpoint(8).exists());
    toy.device = Device::for_tests();
    assert!(toy.final_weights() == *UNBROKEN);
}

#[test]
fn a_run_that_diverges_keeps_its_last_good_weights() {
    let mut toy = Toy::new(|options| options.save_every = Some(1));
    toy.run_to(8).unwrap();
    let good = fs::read(toy.path(WEIGHTS)).unwrap();
    toy.options.learning_rate = Some(1e30);
    assert!(matches!(toy.run(), Err(Error::Diverged { .. })));
    assert!(fs::read(toy.path(WEIGHTS)).unwrap() == good);
    toy.options.learning_rate = None;
    assert!(toy.final_weights() == *UNBROKEN);
}

#[test]
fn an_overwritten_run_is_not_resumed_in_place_of_the_new_one() {
    let mut toy = Toy::new(|options| options.learning_rate = Some(1e-4));
    toy.run().unwrap();
    (toy.options.learning_rate, toy.options.resume, toy.options.overwrite) = (None, false, true);
    assert_eq!(toy.run_with(|_| Break(())).unwrap().steps, 0);
    toy.options.resume = true;
    assert!(toy.final_weights() == *UNBROKEN);
}

#[test]
fn a_damaged_checkpoint_falls_back_to_the_one_before_it() {
    let toy = Toy::new(|_| {});
    toy.run_to(8).unwrap();
    let cut = |step| fs::File::options().write(true).open(toy.checkpoint(step))?.set_len(20_000);
    cut(8).unwrap();
    assert!(toy.final_weights() == *UNBROKEN);
    cut(16).and_then(|()| cut(20)).unwrap();
    assert!(toy.run().unwrap_err().to_string().contains("step-20.safetensors"));
}

#[test]
fn early_stopping_ends_a_run_and_the_best_model_is_kept() {
    let mut toy = Toy::new(|options| {
        (options.max_steps, options.validate_every, options.patience) =
            (Some(500), Some(5), Some(2));
    });
    // The loss on this pair rises as the model learns its task.
    toy.valid = [("123", "9999999999")].into_iter().collect();
    let mut losses = Vec::new();
    let summary = toy.run_with(|event| {
        if let TrainEvent::Validated(validation) = event {
            losses.push((validation.step, validation.scores.loss));
        }
        Continue(())
    });
    let (summary, best) =
        (summary.unwrap(), losses.iter().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap());
    assert_eq!(
        (summary.ending, summary.kept_step, summary.steps),
        (TrainEnding::StoppedEarly, best.0, best.0 + 10)
    );
    let kept = crate::Translator::load_with(&toy.device, &toy.folder, &Default::default()).unwrap();
    assert!((kept.evaluate(&toy.valid, &Default::default()).unwrap().loss - best.1).abs() < 1e-5);
}

#[test]
fn the_average_is_the_mean_of_the_last_snapshots() {
    let toy = Toy::new(|options| (options.average, options.save_every) = (Some(2), Some(1)));
    toy.run().unwrap();
    let tensor = |step, kind: &str| {
        WeightFile::open_path(&toy.checkpoint(step))?.tensor(&format!("{kind}.embedding.weight"))
    };
    let [before, last] = [19, 20].map(|step| tensor(step, "weights").unwrap());
    let mean: Vec<_> = before.iter().zip(&last).map(|(a, b)| (a + b) / 2.0).collect();
    assert_ne!(before, last);
    assert_close("the mean", &tensor(20, "average").unwrap(), &mean);
}

/// Edits a checkpoint's header as JSON, and gives the file a valid checksum again.
fn edit_header(bytes: &mut Vec<u8>, edit: impl FnOnce(&mut Value)) {
    let end = header_end(bytes);
    let mut header: Value = serde_json::from_slice(&bytes[8..end]).unwrap();
    let text = &mut header["__metadata__"]["wgformer"];
    let mut state = serde_json::from_str(text.as_str().unwrap()).unwrap();
    edit(&mut state);
    *text = state.to_string().into();
    let header = header.to_string();
    bytes.splice(..end, (header.len() as u64).to_le_bytes().into_iter().chain(header.bytes()));
    update_checksum(bytes);
}

fn header_end(bytes: &[u8]) -> usize {
    8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize
}

fn update_checksum(bytes: &mut [u8]) {
    if let Some((body, checksum)) = bytes.split_last_chunk_mut() {
        *checksum = xxhash_rust::xxh3::xxh3_128(body).to_be_bytes();
    }
}

#[test]
fn one_changed_byte_anywhere_in_a_checkpoint_is_found_and_the_run_ends_as_if_unbroken() {
    let toy = Toy::new(|_| {});
    toy.run_to(8).unwrap();
    let [earlier, intact] = [4, 8].map(|step| fs::read(toy.checkpoint(step)).unwrap());
    let find = |text: &str| {
        intact.windows(text.len()).position(|bytes| bytes == text.as_bytes()).unwrap() + text.len()
    };
    let version = find(r#"format_version\":"#);
    // The header's length, an earlier and a later format, the checksum's name, the header's last
    // byte, a weight's lowest bit, and the checksum itself.
    let mut changes = vec![
        (0, 8),
        (version, b'2' ^ b'1'),
        (version, b'2' ^ b'3'),
        (find("checksum") - 1, 1),
        (header_end(&intact) - 1, b' ' ^ b'\n'),
        (header_end(&intact) + 64, 1),
        (intact.len() - 1, 1),
    ];
    let resumed_changes = changes.len();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for end in [header_end(&intact), intact.len()] {
        changes
            .extend((0..300).map(|_| (random.random_range(..end), random.random_range(1..=255))));
    }
    for (index, (at, flipped)) in changes.into_iter().enumerate() {
        let mut bytes = intact.clone();
        bytes[at] ^= flipped;
        let name = "step-8.safetensors";
        let files = ModelFiles::from_bytes([(name, bytes.clone())]);
        let error = Checkpoint::open(&files, name).err();
        assert!(matches!(error, Some(Error::File { .. })), "byte {at}: {error:?}");
        if index < resumed_changes {
            fs::remove_dir_all(toy.path("checkpoints")).unwrap();
            fs::create_dir(toy.path("checkpoints")).unwrap();
            fs::write(toy.checkpoint(4), &earlier).unwrap();
            fs::write(toy.checkpoint(8), bytes).unwrap();
            assert!(toy.final_weights() == *UNBROKEN, "byte {at}");
        }
    }
}

#[test]
fn a_checkpoint_of_a_later_format_is_refused_and_kept() {
    let toy = Toy::new(|_| {});
    toy.run_to(8).unwrap();
    let mut bytes = fs::read(toy.checkpoint(8)).unwrap();
    edit_header(&mut bytes, |state| state["format_version"] = 3.into());
    fs::write(toy.checkpoint(8), &bytes).unwrap();
    assert!(toy.run().unwrap_err().to_string().contains("upgrade wgformer"));
    assert!(fs::read(toy.checkpoint(8)).unwrap() == bytes);
}

#[test]
fn a_repeated_source_is_not_validated_on_and_an_old_run_keeps_its_split() {
    let toy = Toy::new(|_| {});
    let corpus: Corpus = (0..1_200).map(|index| ((index % 60).to_string(), "1")).collect();
    let pairs_in_split = || {
        let mut counts = (0, 0);
        let on_event = |event: &TrainEvent| match event {
            TrainEvent::Started(plan) => {
                counts = (plan.train_pairs, plan.valid_pairs);
                Continue(())
            }
            TrainEvent::Stepped(_) => Break(()),
            _ => Continue(()),
        };
        train(&toy.device, &corpus, None, &toy.folder, &toy.options, on_event).unwrap();
        counts
    };
    assert_eq!([pairs_in_split(), pairs_in_split()], [(1_180, 1); 2]);
    let mut bytes = fs::read(toy.checkpoint(2)).unwrap();
    edit_header(&mut bytes, |state| _ = state.as_object_mut().unwrap().remove("split").unwrap());
    fs::write(toy.checkpoint(2), bytes).unwrap();
    assert_eq!([pairs_in_split(), pairs_in_split()], [(1_176, 24); 2]);
}

/// Resumes from a changed checkpoint, for one step.
fn resume_changed(change: impl FnOnce(&mut Vec<u8>)) {
    static WHOLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let toy = Toy::new(|_| {});
        toy.run_to(3).map(|_| fs::read(toy.checkpoint(3))).unwrap().unwrap()
    });
    let (toy, mut bytes) = (Toy::new(|_| {}), WHOLE.clone());
    change(&mut bytes);
    fs::create_dir(toy.path("checkpoints"))
        .and_then(|()| fs::write(toy.checkpoint(3), bytes))
        .unwrap();
    if let Err(error) = toy.run_to(0) {
        assert!(error.is_bad_input() || matches!(error, Error::Diverged { .. }), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_checkpoint_with_changed_bytes_is_resumed_or_refused(
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..4),
        cut in prop::option::weighted(0.2, any::<Index>()),
    ) {
        resume_changed(|bytes| {
            changes.iter().for_each(|(place, byte)| *place.get_mut(bytes) = *byte);
            bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
            // Format 1 has no checksum, so the reader must also survive what a checksum lets by.
            update_checksum(bytes);
        });
    }

    #[test]
    fn a_checkpoint_with_an_odd_value_is_resumed_or_refused(
        path in prop::collection::vec(any::<Index>(), 2..5),
        value in select(odd_values()),
    ) {
        resume_changed(|bytes| edit_header(bytes, |state| replace(state, &path, value)));
    }
}
