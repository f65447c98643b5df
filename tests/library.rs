//! The library, used as another program uses it.

use std::ops::ControlFlow;

use wgformer::{Corpus, Device, Preset, TokenizerKind, TrainEvent, TrainOptions, Translator};

#[test]
fn a_callback_stops_training_and_threads_share_the_model() {
    let corpus: Corpus = (0..99).map(|n| (format!("number {n}"), format!("Zahl {n}"))).collect();
    let mut options = TrainOptions::default();
    options.preset = Some(Preset::Nano);
    options.target_tokenizer = TokenizerKind::Chars;
    options.batch_tokens = Some(64);
    let (device, folder) = (Device::new().unwrap(), tempfile::tempdir().unwrap());
    let summary = wgformer::train(&device, &corpus, None, &folder, &options, |event| match event {
        TrainEvent::Stepped(progress) if progress.step >= 3 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    assert!((3..=4).contains(&summary.unwrap().steps));

    let translator = Translator::load_with(&device, &folder, &Default::default()).unwrap();
    let translate = |text| translator.translate(&[text], &Default::default()).unwrap();
    let texts = ["number 1", "a longer text, of other words"];
    let together = std::thread::scope(|scope| {
        texts.map(|text| scope.spawn(move || translate(text))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(together, texts.map(translate));
    assert_ne!(together[0], together[1]);
}
