//! The library, used as another program uses it.

use std::ops::ControlFlow;

use wgformer::{
    Corpus, Device, DeviceOptions, Embedder, Preset, TokenizerKind, TrainEvent, TrainOptions,
    TranslateOptions, Translator, wgpu,
};

#[test]
fn a_callback_stops_training_and_threads_share_the_model() {
    let corpus: Corpus = (0..99).map(|n| (format!("number {n}"), format!("Zahl {n}"))).collect();
    let mut options = TrainOptions::default();
    options.preset = Some(Preset::Nano);
    options.target_tokenizer = Some(TokenizerKind::Chars);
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

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/transformers/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_stream_can_be_cancelled_and_the_model_goes_on_working() {
    let translator = Translator::load(fixture("gpt2")).unwrap();
    let mut options = TranslateOptions::default();
    (options.min_length, options.max_length) = (Some(12), Some(12));
    let mut pieces = Vec::new();
    let stopped = translator.stream(&["w31 w42"], &options, |piece| {
        pieces.push(piece.text.clone());
        if pieces.len() == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let (stopped, whole) =
        (&stopped.unwrap()[0], &translator.translate(&["w31 w42"], &options).unwrap()[0]);
    assert!(stopped.cut_off && stopped.text == pieces.concat());
    assert!(whole.text.starts_with(&stopped.text) && whole.text.len() > stopped.text.len());
}

#[test]
fn an_attention_map_has_a_distribution_for_each_token() {
    let (translator, options) =
        (Translator::load(fixture("bart")).unwrap(), TranslateOptions::default());
    let translation = &translator.translate(&["w31 w42 w7 w10"], &options).unwrap()[0];
    let map = translator.attention("w31 w42 w7 w10", translation, &options).unwrap();
    assert_eq!((map.weights.len(), &map.source[1][..]), (2, "w31"));
    assert_ne!(map.weights[0][0], map.weights[0][1]);
    for head in map.weights.iter().flatten() {
        assert_eq!(head.len(), map.target.len());
        assert!(
            head.iter().all(|row| row.len() == 6 && (row.iter().sum::<f32>() - 1.0).abs() < 1e-5)
        );
    }
}

#[test]
fn an_applications_device_with_default_limits_gives_the_same_vectors_to_every_thread() {
    let adapter =
        pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default())).unwrap();
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let shared = Device::from_wgpu(&adapter, &device, &queue, &Default::default()).unwrap();
    assert!(shared.adapter().features.is_empty());
    let embed = |embedder: &Embedder| {
        embedder.embed(&["w7 w8 w9"], &Default::default()).unwrap().remove(0).vector
    };
    let expected = embed(&Embedder::load(fixture("sentence_bert")).unwrap());
    let embedder =
        Embedder::load_with(&shared, fixture("sentence_bert"), &Default::default()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                assert!(embed(&embedder).iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5))
            });
        }
    });
}

#[test]
fn a_longer_text_after_many_short_ones_is_read_whole() {
    let mut options = DeviceOptions::default();
    options.variants.push(("attention".into(), "naive".into()));
    let load = || {
        Translator::load_with(
            &Device::open(&options).unwrap(),
            fixture("bart"),
            &Default::default(),
        )
    };
    let (used, long) = (load().unwrap(), ["w31 w42 w7 w10 w11 w12 w13 w14 w15 w16"]);
    used.translate(&["w5"; 64], &Default::default()).unwrap();
    let [again, fresh] = [used, load().unwrap()]
        .map(|model| model.translate(&long, &Default::default()).unwrap().remove(0));
    assert!(again.text == fresh.text && (again.score - fresh.score).abs() < 1e-4);
}
