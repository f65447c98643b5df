//! The files that `scripts/fixtures/audio_files.sh` wrote, whole and damaged, and WAV files made here.

use std::f32::consts::TAU;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::Audio;
use crate::error::{Error, Result};
use crate::testing::mangling::seeded;

const RATE: usize = 16_000;
const TONES: [&str; 6] =
    ["tone.flac", "tone.mp3", "tone.ogg", "tone.m4a", "index_first.m4a", "no_header.mp3"];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/audio/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn decode(bytes: Vec<u8>, allows_truncated: bool) -> Result<Vec<f32>> {
    let mut blocks = Audio::from_bytes("talk.bin", bytes)?.samples(RATE)?;
    let samples = blocks.by_ref().collect::<Result<Vec<_>>>()?.concat();
    blocks.report(allows_truncated).map(|()| samples)
}

/// One second as 16-bit PCM. `signal` takes a channel and a time.
fn wav(rate: u32, channels: u16, signal: impl Fn(u16, f32) -> f32) -> Vec<u8> {
    let frame_bytes = 2 * channels;
    let size = rate * u32::from(frame_bytes);
    let mut bytes =
        [&b"RIFF"[..], &(36 + size).to_le_bytes(), b"WAVEfmt \x10\0\0\0\x01\0"].concat();
    bytes.extend([&channels.to_le_bytes()[..], &rate.to_le_bytes(), &size.to_le_bytes()].concat());
    bytes.extend([&frame_bytes.to_le_bytes()[..], b"\x10\0data", &size.to_le_bytes()].concat());
    for frame in 0..rate {
        let sample = |channel| signal(channel, frame as f32 / rate as f32) * 32_767.0;
        bytes.extend((0..channels).flat_map(|channel| (sample(channel) as i16).to_le_bytes()));
    }
    bytes
}

fn sine(hertz: f32, seconds: f32) -> f32 {
    (TAU * (hertz * seconds).fract()).sin()
}

/// The amplitude of the samples' part at this frequency.
fn amplitude(samples: &[f32], hertz: f32) -> f32 {
    let [a, b] = [0.0, 0.25 / hertz].map(|shift| {
        let wave = (0..).map(|index| sine(hertz, index as f32 / RATE as f32 + shift));
        samples.iter().zip(wave).map(|(sample, wave)| sample * wave).sum::<f32>()
    });
    2.0 * a.hypot(b) / samples.len() as f32
}

#[test]
fn every_format_gives_the_tone_at_its_time() {
    for name in TONES {
        let samples = decode(fixture(name), false).unwrap();
        let onset = samples.iter().position(|sample| sample.abs() > 0.2).unwrap();
        // An AAC file, and an MP3 file without a header, keep their encoder's delay.
        let slack = if name.starts_with("tone") && name != "tone.m4a" { 0.002 } else { 0.07 };
        let onset = onset as f32 / RATE as f32;
        assert!((onset - 0.25).abs() < slack, "{name} starts at {onset} s");
        let seconds = samples.len() as f32 / RATE as f32;
        // At 16 kHz, AAC's delay and its last whole frame add 1,600 samples.
        assert!((1.49..=1.6).contains(&seconds), "{name} lasts {seconds} s");
        let found = amplitude(&samples[RATE / 2..RATE], 440.0);
        assert!((found - 0.5).abs() < 0.04, "{name} has an amplitude of {found}");
    }
}

#[test]
fn joined_files_are_read_to_the_end() {
    for name in ["tone.mp3", "tone.ogg"] {
        assert!(decode(fixture(name).repeat(2), false).unwrap().len() > RATE * 29 / 10, "{name}");
    }
}

#[test]
fn any_rate_and_any_channels_give_the_mean_at_16_khz_without_delay() {
    for (rate, channels) in [(16_000, 1), (8_000, 2), (44_100, 2), (48_000, 6), (22_051, 3)] {
        let signal = |channel, time| if channel == 0 { 0.9 * sine(300.0, time) } else { 0.0 };
        let samples = decode(wav(rate, channels, signal), false).unwrap();
        assert_eq!(samples.len(), RATE);
        for (index, sample) in samples.iter().enumerate().take(RATE - 400).skip(400) {
            let expected = signal(0, index as f32 / RATE as f32) / f32::from(channels);
            assert!((sample - expected).abs() < 0.03, "{rate} Hz, sample {index}: {sample}");
        }
    }
}

#[test]
fn a_frequency_above_8_khz_is_removed_and_not_folded_back() {
    let samples = decode(wav(48_000, 1, |_, time| 0.9 * sine(9_000.0, time)), false).unwrap();
    assert!(amplitude(&samples, 7_000.0) < 1e-3);
}

#[test]
fn a_wav_file_from_a_pipe_is_whole_although_its_header_claims_4_gib() {
    let mut bytes = wav(16_000, 1, |_, time| sine(300.0, time));
    bytes[4..8].fill(0xff);
    bytes[40..44].fill(0xff);
    assert_eq!(decode(bytes, false).unwrap().len(), RATE);
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let cut = |mut bytes: Vec<u8>| {
        bytes.truncate(bytes.len() * 4 / 5);
        bytes
    };
    let whole_wav = wav(8_000, 1, |_, time| sine(300.0, time));
    let mut cases = vec![
        (Vec::new(), "empty"),
        (b"These are notes, and no recording.\n".repeat(9), "not audio"),
        (fixture("opus.ogg"), "Opus"),
        (whole_wav[..20].to_vec(), "cut short"),
        (whole_wav[..44].to_vec(), "cut short"),
        (cut(whole_wav.clone()), "0.8 s of the 1.0 s"),
    ];
    cases.extend(TONES[..5].iter().map(|name| (cut(fixture(name)), "cut short")));
    for (index, (bytes, cause)) in cases.into_iter().enumerate() {
        let Err(error) = decode(bytes, false) else { panic!("case {index} is accepted") };
        let message = error.to_string();
        assert!(message.starts_with("talk.bin") && message.contains(cause), "{index}: {message}");
    }
    assert!(decode(cut(whole_wav), true).unwrap().len() > RATE * 3 / 4);
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_mangled_file_gives_samples_or_an_error_that_names_it(
        name in select(&TONES[..]),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..20),
    ) {
        let mut bytes = fixture(name);
        changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        let result = decode(bytes, true);
        prop_assert!(matches!(result, Ok(_) | Err(Error::File { .. })), "{result:?}");
    }
}
