//! Whisper against `transformers`, on the small seeded model that `scripts/fixtures/whisper.py`
//! saved. Its windows last half a second.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{SpeechTask, TranscribeOptions, Transcriber, Transcript};
use crate::gpu::block_on;
use crate::graph::{AudioWindow, Batch, Graph};
use crate::kernels::{Device, Step};
use crate::pretrained::{LoadOptions, Network};
use crate::testing::assert_close;

#[derive(Deserialize)]
struct Expected {
    forward: Forward,
    transcribe: Vec<Case>,
}

#[derive(Deserialize)]
struct Forward {
    target: Vec<u32>,
    logits: Vec<f32>,
}

#[derive(Deserialize)]
struct Case {
    samples: usize,
    options: Options,
    language: String,
    segments: Vec<Segment>,
}

#[derive(Debug, Deserialize)]
struct Options {
    num_beams: Option<usize>,
    language: Option<String>,
    task: Option<SpeechTask>,
}

#[derive(Deserialize)]
struct Segment {
    start: f64,
    end: f64,
    text: String,
}

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/whisper").join(name)
}

fn expected() -> Expected {
    serde_json::from_slice(&std::fs::read(path("expected.json")).unwrap()).unwrap()
}

fn recording() -> Vec<f32> {
    let bytes = std::fs::read(path("recording.wav")).unwrap();
    let (samples, _) = bytes[44..].as_chunks();
    samples.iter().map(|&sample| f32::from(i16::from_le_bytes(sample)) / 32_768.0).collect()
}

fn load(device: &Device) -> Transcriber {
    Transcriber::load_with(device, path("model"), &LoadOptions::default()).unwrap()
}

#[test]
fn logits_match() {
    let Forward { target, logits: expected } = expected().forward;
    let transcriber = load(&Device::for_tests());
    let samples = recording();
    let peak = block_on(transcriber.scan([Ok(&samples)].into_iter())).unwrap().peak;
    let mut windows = transcriber.windows();
    windows.push(&samples).unwrap();
    let window = AudioWindow { floor: peak - 2.0, ..windows.current().unwrap() };

    let Network { device, transformer, weights } = &transcriber.model.network;
    let positions = vec![0; transcriber.window_positions()];
    let packed = transformer.config.pack([(&positions[..], &target[..])]).with_audio(&window);
    let batch = Batch::declare(packed.rows(), packed.rows()).with_audio(window.live_frames);
    let mut graph = Graph::inference(device, weights);
    let keys_and_values = transformer.cross_attention_kv(&mut graph, &batch);
    let hidden = transformer.decode(&mut graph, &batch, &keys_and_values, &[]);
    let logits = transformer.logits(&mut graph, &hidden);
    let logits = graph.keep(&logits);
    let mut executable = block_on(graph.plan(&batch).build()).unwrap();
    block_on(batch.run(&mut executable, &packed, Step::default())).unwrap();
    assert_close("logits", &block_on(logits.read(device.gpu(), target.len())).unwrap(), &expected);
}

/// Times are in hundredths of a second.
fn segments(transcript: &Transcript) -> Vec<(&str, [f64; 2])> {
    let segments = transcript.segments.iter();
    segments.map(|each| (&*each.text, [each.start, each.end].map(hundredths))).collect()
}

fn hundredths(seconds: f64) -> f64 {
    (seconds * 100.0).round()
}

fn assert_transcripts_match(device: &Device, cases: &[Case]) {
    let transcriber = load(device);
    for case in cases {
        let options = TranscribeOptions {
            beam: case.options.num_beams,
            language: case.options.language.clone(),
            task: case.options.task,
            ..TranscribeOptions::default().no_speech_threshold(1.0)
        };
        let found = transcriber.transcribe(&recording()[..case.samples], &options).unwrap();
        // We leave out blank segments, and give no time after the recording's end.
        let spoken = case.segments.iter().filter(|each| !each.text.trim().is_empty());
        let expected = spoken.map(|Segment { start, end, text }| {
            (text.trim(), [*start, end.min(found.duration)].map(hundredths))
        });
        assert_eq!(segments(&found), Vec::from_iter(expected), "{:?}", case.options);
        assert_eq!(found.language.as_ref(), Some(&case.language));
        assert_eq!(found.language_probability.is_some(), case.options.language.is_none());
    }
}

#[test]
fn the_language_the_text_and_the_times_match() {
    assert_transcripts_match(&Device::for_tests(), &expected().transcribe);
}

#[test]
fn they_match_with_the_variants_that_gpus_get() {
    assert_transcripts_match(&Device::for_tests().as_hardware(), &expected().transcribe[..1]);
}

#[test]
fn a_stream_gives_segments_as_they_end_whatever_its_blocks_are() {
    let transcriber = load(&Device::for_tests());
    let [small, large] = [333, 20_000].map(|block| {
        let options = TranscribeOptions::default().no_speech_threshold(1.0);
        let mut stream = transcriber.stream(&options).unwrap();
        let mut early = Vec::new();
        for samples in recording().chunks(block) {
            early.extend_from_slice(stream.push(samples).unwrap());
        }
        let transcript = stream.finish().unwrap();
        assert!(!early.is_empty() && transcript.segments.starts_with(&early));
        transcript
    });
    assert_eq!(small, large);
}

#[test]
fn silence_has_no_words_and_no_language() {
    let transcriber = load(&Device::for_tests());
    for samples in [vec![], vec![0.0; 30_000], vec![0.2; 9_000]] {
        let transcript = transcriber.transcribe(&samples, &Default::default()).unwrap();
        let duration = samples.len() as f64 / 16e3;
        assert_eq!(transcript, Transcript { duration, ..Transcript::default() });
    }
}

#[test]
fn bad_samples_and_options_are_refused() {
    let transcriber = load(&Device::for_tests());
    let options = TranscribeOptions::default;
    for (sample, options, words) in [
        (f32::NAN, options(), "NaN"),
        (20_000.0, options(), "from -1 to 1"),
        (0.0, options().language("French"), "French"),
        (0.0, options().no_speech_threshold(2.0), "`no_speech_threshold`"),
        (0.0, options().beam(0), "`beam`"),
    ] {
        let message = transcriber.transcribe(&[sample], &options).unwrap_err().to_string();
        assert!(message.contains(words), "no `{words}` in {message}");
    }
    for name in ["German", "de-AT", "DE"] {
        let transcript = transcriber.transcribe(&[], &options().language(name)).unwrap();
        assert_eq!(transcript.language.as_deref(), Some("de"));
    }
}
