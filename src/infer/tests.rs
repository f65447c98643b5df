//! The engine, streams and async forms on text, with the small models of the fixtures.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Barrier, mpsc};

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::family_tests::folder;
use super::{EmbedOptions, Embedder, TranslateOptions, Translation, Translator};
use crate::error::Error;
use crate::kernels::Device;

const TEXTS: [&str; 4] = ["w31 w42 w7 w10", "w5", "w11 w12 w13 w14 w15 w16 w17 w18", "w20 w9"];

fn load(device: &Device, family: &str) -> Translator {
    Translator::load_with(device, folder(family), &Default::default()).unwrap()
}

fn fixed_length(tokens: usize) -> TranslateOptions {
    TranslateOptions::default().beam(1).min_length(tokens).max_length(tokens)
}

/// Greedy decoding, beam search and sampling. The settings of each differ from round to round.
fn settings(round: usize) -> TranslateOptions {
    let options = TranslateOptions::default().max_length(12);
    let nudge = round as f32 / 100.0;
    match round % 3 {
        0 => options.beam(1).repetition_penalty(1.0 + nudge),
        1 => options.beam(4 - round / 3 % 3).length_penalty(1.0 + nudge),
        _ => options.temperature(0.5 + nudge).top_k(round).top_p(1.0 - nudge / 2.0).seed(7),
    }
}

fn assert_same(found: &Translation, expected: &Translation) {
    assert_eq!((&found.text, &found.token_ids), (&expected.text, &expected.token_ids));
    assert!((found.score - expected.score).abs() < 1e-4);
}

#[test]
fn calls_that_alternate_settings_create_nothing_after_the_first_of_each() {
    let device = Device::private();
    let translator = load(&device, "bart");
    let counters = &device.gpu().counters;
    let counts = || {
        [&counters.buffers, &counters.pipelines, &counters.bind_groups]
            .map(|each| each.load(Relaxed))
    };
    let call = |round| translator.translate(&[TEXTS[round % 4]], &settings(round)).unwrap();
    let first = [0, 1, 2].map(call);
    let before = counts();
    (3..100).for_each(|round| drop(call(round)));
    assert_eq!([0, 1, 2].map(call), first);
    assert_eq!(counts(), before);
}

#[test]
fn threads_share_batches_and_get_their_own_results() {
    let device = Device::private();
    let translator = load(&device, "bart");
    let call = |round| {
        let options = settings(round).min_length(40).max_length(40);
        translator.translate(&[TEXTS[round % 4]], &options).unwrap().remove(0)
    };
    let read_backs = || device.gpu().counters.read_backs.load(Relaxed);
    let alone: Vec<_> = (0..12).map(call).collect();

    let before = read_backs();
    let start = Barrier::new(alone.len());
    std::thread::scope(|scope| {
        for (round, expected) in alone.iter().enumerate() {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                assert_same(&call(round), expected);
            });
        }
    });
    let steps = read_backs() - before;
    assert!(steps < 40 * alone.len() / 2, "{steps} steps");
}

#[test]
fn a_callback_that_waits_holds_up_no_other_thread_and_may_translate() {
    let translator = load(&Device::for_tests(), "gpt2");
    let options = fixed_length(8);
    let expected = translator.translate(&TEXTS[..2], &options).unwrap();
    let mut streamed = String::new();
    let result = translator.stream(&TEXTS[..1], &options, |chunk| {
        let (sender, receiver) = mpsc::channel();
        let (other, options) = (translator.clone(), options.clone());
        std::thread::spawn(move || sender.send(other.translate(&TEXTS[1..2], &options)));
        assert_same(&receiver.recv().unwrap().unwrap()[0], &expected[1]);
        assert_same(
            &translator.translate(&TEXTS[1..2], &fixed_length(8)).unwrap()[0],
            &expected[1],
        );
        streamed += &chunk.text;
        ControlFlow::Continue(())
    });
    assert_same(&result.unwrap()[0], &expected[0]);
    assert_eq!(streamed, expected[0].text);
}

#[test]
fn an_engine_takes_and_cancels_requests_at_any_step() {
    let translator = load(&Device::for_tests(), "bart");
    let mut engine = translator.engine();
    let cancelled = engine.submit(TEXTS[0], &fixed_length(30)).unwrap();
    let too_long = engine.submit(&"w5 ".repeat(500), &fixed_length(4));
    assert!(matches!(too_long, Err(Error::TooLong { index: 0, .. })));

    let mut expected = BTreeMap::new();
    let mut streamed = BTreeMap::<_, String>::new();
    let mut round = 0;
    while round < 6 || !engine.is_idle() {
        if round < 6 {
            let text = if round == 4 { " " } else { TEXTS[round % 4] };
            let id = engine.submit(text, &settings(round)).unwrap();
            expected.insert(id, (text, settings(round)));
        }
        if round == 3 {
            assert!(engine.cancel(cancelled) && !engine.cancel(cancelled));
        }
        for update in engine.step() {
            assert!(update.id != cancelled || round < 3);
            *streamed.entry(update.id).or_default() += &update.text;
            if let Some(result) = update.result {
                let (text, options) = expected.remove(&update.id).unwrap();
                let alone = load(&Device::for_tests(), "bart").translate(&[text], &options);
                assert_same(result.as_ref().unwrap(), &alone.unwrap()[0]);
                assert_eq!(streamed[&update.id], result.unwrap().text);
            }
        }
        round += 1;
    }
    assert!(expected.is_empty() && engine.step().is_empty());
    assert_eq!(translator.core.used_slots(), [0, 0]);
}

#[test]
fn dropping_a_stream_or_a_future_frees_its_slots() {
    let translator = load(&Device::for_tests(), "bart");
    let options = fixed_length(30);
    let mut stream = translator.text_stream(&TEXTS, &options).unwrap();
    assert!(!stream.next().unwrap().unwrap().is_last);
    assert_ne!(translator.core.used_slots(), [0, 0]);
    drop(stream);
    assert_eq!(translator.core.used_slots(), [0, 0]);

    // The future is polled once and dropped, in the middle of a step.
    assert!(translator.translate_async(&TEXTS, &options).now_or_never().is_none());
    assert_eq!(translator.core.used_slots(), [0, 0]);
    let fresh = load(&Device::for_tests(), "bart");
    assert_same(
        &translator.translate(&TEXTS, &options).unwrap()[2],
        &fresh.translate(&TEXTS, &options).unwrap()[2],
    );
}

/// `pollster` stands for any executor that knows nothing of the device.
#[test]
fn async_forms_run_together_on_a_foreign_executor() {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    let translator = load(&Device::for_tests(), "bart");
    let options: Vec<_> = (0..3).map(settings).collect();
    let tasks = options.iter().map(|options| sendable(translator.translate_async(&TEXTS, options)));
    for (found, options) in pollster::block_on(join_all(tasks)).into_iter().zip(&options) {
        let expected = translator.translate(&TEXTS, options).unwrap();
        found
            .unwrap()
            .iter()
            .zip(&expected)
            .for_each(|(found, expected)| assert_same(found, expected));
    }

    let options = &options[0];
    let mut stream = translator.text_stream(&TEXTS[..1], options).unwrap();
    let mut text = String::new();
    while let Some(chunk) = pollster::block_on(sendable(stream.next_async())) {
        text += &chunk.unwrap().text;
    }
    let translation = stream.finish().unwrap().remove(0);
    assert_eq!(text, translation.text);
    let map = sendable(translator.attention_async(TEXTS[0], &translation, options));
    assert_eq!(pollster::block_on(map).unwrap().target.len(), translation.token_ids.len());

    let pairs = [(TEXTS[0], TEXTS[1])];
    let scores = pollster::block_on(sendable(translator.score_async(&pairs, options)));
    assert_eq!(scores.unwrap(), translator.score(&pairs, options).unwrap());

    let embedder =
        Embedder::load_with(&Device::for_tests(), folder("sentence_bert"), &Default::default())
            .unwrap();
    let options = EmbedOptions::default().normalize(true);
    let vectors = pollster::block_on(sendable(embedder.embed_async(&TEXTS, &options))).unwrap();
    assert_eq!(vectors, embedder.embed(&TEXTS, &options).unwrap());
    assert_eq!(vectors[0].input_tokens, embedder.tokenize(TEXTS[0], &options).unwrap().len());
    let vectors = pollster::block_on(sendable(embedder.embed_pairs_async(&pairs, &options)));
    assert_eq!(vectors.unwrap(), embedder.embed_pairs(&pairs, &options).unwrap());
}

#[test]
fn a_translation_has_its_token_ids_and_counts() {
    // BART adds a start and an end token to its input, and GPT-2 adds nothing.
    for (family, input_tokens) in [("bart", 6), ("gpt2", 4)] {
        let translator = load(&Device::for_tests(), family);
        let options = fixed_length(5);
        let translation = translator.translate(&TEXTS[..1], &options).unwrap().remove(0);
        assert_eq!((translation.input_tokens, translation.token_ids.len()), (input_tokens, 5));
        assert_eq!(translator.tokenize(TEXTS[0], &options).unwrap().len(), input_tokens);
    }
}

#[test]
fn options_are_read_from_json_and_a_misspelled_one_is_refused() {
    let options: TranslateOptions =
        serde_json::from_str(r#"{"beam": 3, "banned": ["w5"]}"#).unwrap();
    let built = TranslateOptions::default().beam(3).banned(vec!["w5".into()]);
    assert_eq!(serde_json::to_value(options).unwrap(), serde_json::to_value(built).unwrap());
    let error = serde_json::from_str::<TranslateOptions>(r#"{"beams": 3}"#).unwrap_err();
    assert!(error.to_string().contains("unknown field `beams`"));
}
