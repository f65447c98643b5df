//! Cuts a stream of samples into the encoder's windows, and keeps only those that are still needed.
//!
//! The padding is that of `transformers`. A recording shorter than one window is padded to that
//! length with zeros, and both ends are mirrored for the frames that reach past them.

use std::collections::VecDeque;

use crate::error::{Result, require};
use crate::graph::{AudioWindow, HOP_LENGTH, N_FFT, SAMPLE_RATE};

const HOP: u64 = HOP_LENGTH as u64;
/// A frame reaches this many samples to each side of its center.
const MARGIN: u64 = N_FFT as u64 / 2;
/// Lossy codecs and mixing overshoot 1 a little. Far beyond it, the samples have the wrong scale.
const MAX_SAMPLE: f32 = 100.0;
/// Below every value of a spectrogram, whose least is -1.5.
const NO_FLOOR: f32 = -2.0;

pub(super) struct Windows {
    /// The frames in one window.
    frames: u64,
    samples: VecDeque<f32>,
    /// The number of samples before those.
    discarded: u64,
    /// The frame at which the current window starts.
    seek: u64,
    has_ended: bool,
}

pub(super) fn seconds_of_frames(frames: u64) -> f64 {
    (frames * HOP) as f64 / SAMPLE_RATE as f64
}

impl Windows {
    pub fn new(frames: usize) -> Self {
        let frames = frames as u64;
        Self { frames, samples: VecDeque::new(), discarded: 0, seek: 0, has_ended: false }
    }

    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        for sample in samples {
            require!(sample.abs() <= MAX_SAMPLE, "a sample is {sample}, but must be from -1 to 1");
        }
        self.samples.extend(samples);
        Ok(())
    }

    /// Says that no more samples will come, so that the last windows need not be full.
    pub fn end(&mut self) {
        self.has_ended = true;
    }

    fn received(&self) -> u64 {
        self.discarded + self.samples.len() as u64
    }

    pub fn received_seconds(&self) -> f64 {
        self.received() as f64 / SAMPLE_RATE as f64
    }

    pub fn seek(&self) -> u64 {
        self.seek
    }

    /// The time up to which the recording has been dealt with.
    pub fn seek_seconds(&self) -> f64 {
        seconds_of_frames(self.seek).min(self.received_seconds())
    }

    /// The current window, once all its samples have come. Its spectrogram has no floor.
    pub fn current(&self) -> Option<AudioWindow> {
        let received = self.received();
        let is_ready = if self.has_ended {
            self.seek < received / HOP
        } else {
            (self.seek + self.frames) * HOP + MARGIN <= received
        };
        if !is_ready {
            return None;
        }
        let length = received.max(self.frames * HOP);
        let sample = |offset: usize| {
            let index = (self.seek * HOP + offset as u64).abs_diff(MARGIN);
            let mirrored = index.min((2 * (length - 1)).saturating_sub(index));
            let kept = mirrored.checked_sub(self.discarded);
            kept.and_then(|index| self.samples.get(index as usize)).copied().unwrap_or(0.0)
        };
        Some(AudioWindow {
            samples: (0..AudioWindow::sample_count(self.frames as usize)).map(sample).collect(),
            live_frames: (length / HOP - self.seek).min(self.frames) as usize,
            floor: NO_FLOOR,
        })
    }

    /// The recording's own samples, from this frame of the current window to the window's end.
    pub fn samples_from(&self, frame: usize) -> impl Iterator<Item = f32> {
        let [start, end] = [frame as u64, self.frames].map(|frame| {
            ((self.seek + frame) * HOP - self.discarded).min(self.samples.len() as u64) as usize
        });
        self.samples.range(start.min(end)..end).copied()
    }

    /// Moves the window on, by at most its length.
    pub fn advance(&mut self, frames: usize) {
        self.seek += self.frames.min(frames as u64);
        let first_needed = (self.seek * HOP).saturating_sub(MARGIN).min(self.received());
        self.samples.drain(..(first_needed - self.discarded) as usize);
        self.discarded = first_needed;
    }
}

#[test]
fn only_about_one_window_of_a_long_stream_is_kept() {
    let mut windows = Windows::new(10);
    let mut count = 0;
    for _ in 0..1_000 {
        windows.push(&[0.5; 100]).unwrap();
        while windows.current().is_some() {
            windows.advance(7);
            count += 1;
        }
        assert!(windows.samples.len() <= 10 * HOP_LENGTH + N_FFT);
    }
    assert_eq!(count, 88);
}
