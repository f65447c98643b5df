//! A submission that the driver drops in silence must never reach a checkpoint or a translation.

use std::collections::BTreeMap;
use std::ops::ControlFlow::Continue;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use crate::{
    Corpus, Device, Error, LoadOptions, Preset, Result, TokenizerKind, TrainEvent, TrainOptions,
    TranslateOptions, Translator, train,
};

fn submissions(device: &Device) -> u32 {
    device.gpu().counters.submissions.load(Relaxed) as u32
}

/// Trains for 6 steps, with a checkpoint after every second. `at_start` runs before step 1.
fn train_in(device: &Device, folder: &Path, mut at_start: impl FnMut()) -> Result<()> {
    let pairs = |numbers: std::ops::Range<u32>| -> Corpus {
        numbers.map(|number| (number.to_string(), (number + 1).to_string())).collect()
    };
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
        max_steps: Some(6),
        save_every: Some(2),
        resume: true,
        ..TrainOptions::default()
    };
    let on_event = |event: &TrainEvent| {
        if matches!(event, TrainEvent::Started(_)) {
            at_start();
        }
        Continue(())
    };
    train(device, &pairs(100..200), Some(&pairs(200..202)), folder, &options, on_event).map(drop)
}

#[test]
fn a_dropped_submission_fails_training_and_spoils_no_checkpoint() {
    let weights = |folder: &Path| std::fs::read(folder.join("model.safetensors")).unwrap();
    let device = Device::private();
    let unbroken = tempfile::tempdir().unwrap();
    let mut first = 0;
    train_in(&device, unbroken.path(), || first = submissions(&device)).unwrap();
    let total = submissions(&device) - first;

    // The first step's gradients and its update, and then saving, later steps and validation.
    for skipped in [0, 1, 6, total / 4, total / 2] {
        let folder = tempfile::tempdir().unwrap();
        let faulty = Device::private();
        let result =
            train_in(&faulty, folder.path(), || faulty.gpu().drop_submission_after(skipped));
        assert!(matches!(result, Err(Error::DeviceLost(_))), "{skipped}: {result:?}");
        train_in(&device, folder.path(), || {}).unwrap();
        assert!(weights(folder.path()) == weights(unbroken.path()), "{skipped}");
    }
}

#[test]
fn a_dropped_submission_fails_decoding_and_streams_no_text_from_it() {
    let folder = tempfile::tempdir().unwrap();
    train_in(&Device::for_tests(), folder.path(), || {}).unwrap();
    let options = TranslateOptions::default().beam(1).min_length(6).max_length(6);
    let mut streamed = BTreeMap::new();
    // The encoder is the first submission, and each token is one more.
    for skipped in [0, 1, 4, 6] {
        let device = Device::private();
        let translator =
            Translator::load_with(&device, folder.path(), &LoadOptions::default()).unwrap();
        let right = translator.translate(&["123"], &options).unwrap().remove(0).text;
        device.gpu().drop_submission_after(skipped);
        let mut text = String::new();
        let result = translator.stream(&["123"], &options, |chunk| {
            text += &chunk.text;
            Continue(())
        });
        assert!(matches!(result, Err(Error::DeviceLost(_))), "{skipped}: {result:?}");
        assert!(right.starts_with(&text), "{skipped}: {text:?} is not the start of {right:?}");
        streamed.insert(skipped, text);
        assert!(matches!(translator.translate(&["123"], &options), Err(Error::DeviceLost(_))));
    }
    assert_eq!([&streamed[&0], &streamed[&1]], [""; 2]);
}
