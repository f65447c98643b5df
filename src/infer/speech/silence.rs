//! Tells speech from the words that Whisper invents for silence and noise.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

/// Samples that stay this close to their middle are silent. It is 70 dB below full scale.
const SILENT_AMPLITUDE: f32 = 3e-4;
/// Text that zlib shrinks by more than this is a loop. It is OpenAI's `compression_ratio_threshold`.
const MAX_COMPRESSION_RATIO: f64 = 2.4;
/// See [`Confidence::is_outweighed_by`].
const NO_SPEECH_WEIGHT: f64 = 0.6;

pub(super) const DEFAULT_NO_SPEECH_THRESHOLD: f32 = 0.6;

/// Whether there are no samples, or they are all but constant.
pub(super) fn is_silent(samples: impl Iterator<Item = f32>) -> bool {
    let widen = |(low, high): (f32, f32), sample: f32| (low.min(sample), high.max(sample));
    let (low, high) = samples.fold((f32::INFINITY, f32::NEG_INFINITY), widen);
    high - low < 2.0 * SILENT_AMPLITUDE
}

/// How far a window's text can be trusted.
pub(super) struct Confidence {
    /// The geometric mean of its tokens' probabilities.
    token_probability: f64,
    pub is_repetitive: bool,
}

impl Confidence {
    pub fn of(text: &str, mean_log_probability: f64) -> Self {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        let compressed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
        let ratio = text.len() as f64 / compressed.expect("a vector takes any bytes").len() as f64;
        Self {
            token_probability: mean_log_probability.exp(),
            is_repetitive: ratio > MAX_COMPRESSION_RATIO,
        }
    }

    /// Whether the text is too doubtful to stand against this probability of no speech.
    ///
    /// At 60% this is OpenAI's rule, a mean log-probability below -1. That rule lets through much of
    /// what whisper-tiny writes for noise, so this one asks more as the probability rises, and
    /// never trusts a loop, whose tokens are all likely.
    pub fn is_outweighed_by(&self, no_speech: f64) -> bool {
        self.is_repetitive || self.token_probability < NO_SPEECH_WEIGHT * no_speech
    }
}

#[test]
fn doubtful_or_looping_text_is_outweighed_and_confident_text_is_not() {
    assert!(Confidence::of(" Thank you.", -1.4).is_outweighed_by(0.62));
    assert!(Confidence::of(" See you next time!", -0.96).is_outweighed_by(0.88));
    assert!(Confidence::of(&" 3.5mm".repeat(15), -0.2).is_outweighed_by(0.62));
    assert!(!Confidence::of(" The ferry leaves at dawn.", -0.4).is_outweighed_by(1.0));
}
