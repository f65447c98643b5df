//! A window of audio as a program's input, and the constants of Whisper's spectrogram.

use std::f64::consts::TAU;

use crate::kernels::Matrix;

/// Samples a second.
pub(crate) const SAMPLE_RATE: usize = 16_000;
/// The samples from one frame of the spectrogram to the next: 10 ms.
pub(crate) const HOP_LENGTH: usize = 160;
/// The samples in one frame's Fourier transform: 25 ms.
pub(crate) const N_FFT: usize = 400;
const BINS: usize = N_FFT / 2 + 1;

/// The words before the samples: a zero and the number of live frames, which together are a span of
/// rows, then the floor, and one of padding.
const HEADER_WORDS: usize = 4;

/// The part of a recording that an encoder reads at once.
pub(crate) struct AudioWindow {
    /// [`Self::sample_count`] samples. The first frame is centered on the one at `N_FFT / 2`.
    pub samples: Vec<f32>,
    /// The frames that lie within the recording. The spectrogram is zero after them.
    pub live_frames: usize,
    /// Lower values of the spectrogram are raised to this.
    pub floor: f32,
}

impl AudioWindow {
    /// The samples that this many overlapping frames cover.
    pub fn sample_count(frames: usize) -> usize {
        (frames - 1) * HOP_LENGTH + N_FFT
    }

    /// The contents of an [`AudioInput`].
    pub(super) fn to_words(&self) -> Vec<u32> {
        let header: [u32; HEADER_WORDS] = [0, self.live_frames as u32, self.floor.to_bits(), 0];
        [&header, bytemuck::cast_slice(&self.samples)].concat()
    }
}

/// The buffer that one [`AudioWindow`] is uploaded to.
#[derive(Clone)]
pub(crate) struct AudioInput {
    pub(super) words: Matrix,
    frames: usize,
}

impl AudioInput {
    pub(super) fn declare(frames: usize) -> Self {
        let words = Matrix::declare(1, HEADER_WORDS + AudioWindow::sample_count(frames));
        Self { words, frames }
    }

    /// `[frames, N_FFT]`. The rows overlap, so nothing is copied.
    pub(super) fn frames(&self) -> Matrix {
        let samples = self.words.slice_columns(HEADER_WORDS, N_FFT);
        Matrix { stride: HOP_LENGTH, rows: self.frames.into(), ..samples }
    }

    /// The first live frame, and the number of them.
    pub(super) fn live_span(&self) -> Matrix {
        self.words.slice_columns(0, 2)
    }

    /// The number of live frames, and the floor.
    pub(super) fn live_frames_and_floor(&self) -> Matrix {
        self.words.slice_columns(1, 2)
    }
}

/// `[2 · BINS, N_FFT]`: the real and the imaginary row of each bin of the discrete Fourier transform,
/// multiplied by a Hann window.
pub(super) fn fourier_basis() -> Vec<f32> {
    let angle = |steps: usize| TAU * (steps % N_FFT) as f64 / N_FFT as f64;
    let mut basis = Vec::with_capacity(2 * BINS * N_FFT);
    for bin in 0..BINS {
        for wave in [f64::cos, f64::sin] {
            let hann = |sample| 0.5 - 0.5 * angle(sample).cos();
            basis
                .extend((0..N_FFT).map(|sample| (hann(sample) * wave(angle(bin * sample))) as f32));
        }
    }
    basis
}

/// `[BINS, mel_bins]`: triangular filters of equal area, evenly spaced on Slaney's mel scale from 0 to
/// 8 kHz. They are librosa's defaults.
pub(super) fn mel_filters(mel_bins: usize) -> Vec<f32> {
    // The scale is linear up to 15 mels, which is 1 kHz, and logarithmic above.
    let log_step = 6.4f64.ln() / 27.0;
    let nyquist = SAMPLE_RATE as f64 / 2.0;
    let highest_mel = 15.0 + (nyquist / 1_000.0).ln() / log_step;
    let corner = |index: usize| {
        let mel = highest_mel * index as f64 / (mel_bins + 1) as f64;
        if mel < 15.0 { mel * 200.0 / 3.0 } else { 1_000.0 * ((mel - 15.0) * log_step).exp() }
    };
    let weight = |bin: usize, filter: usize| {
        let hertz = nyquist * bin as f64 / (BINS - 1) as f64;
        let [low, center, high] = [filter, filter + 1, filter + 2].map(corner);
        let height = ((hertz - low) / (center - low)).min((high - hertz) / (high - center));
        (height.max(0.0) * 2.0 / (high - low)) as f32
    };
    (0..BINS).flat_map(|bin| (0..mel_bins).map(move |filter| weight(bin, filter))).collect()
}
