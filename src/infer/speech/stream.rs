//! The transcription of one recording, window by window, as its samples arrive.

use std::fmt;
use std::sync::Arc;

use super::segments::{self, TimedTokens};
use super::silence::is_silent;
use super::window_decoder::{Speech, WindowDecoder};
use super::windows::{Windows, seconds_of_frames};
use super::{TranscribeOptions, Transcriber, Transcript, TranscriptSegment};
use crate::error::{Result, note};
use crate::graph::AudioWindow;

/// The spectrogram's floor lies this far below its peak. A unit is 40 dB.
const DYNAMIC_RANGE: f32 = 2.0;

/// A recording that is being transcribed, from [`Transcriber::stream`]. It holds about one window of
/// samples, however long the recording is.
///
/// ```no_run
/// # let blocks: Vec<Vec<f32>> = Vec::new();
/// let transcriber = wgformer::Transcriber::load("openai/whisper-base")?;
/// let mut stream = transcriber.stream(&Default::default())?;
/// for samples in blocks {
///     for segment in stream.push(&samples)? {
///         println!("{:.1}: {}", segment.start, segment.text);
///     }
/// }
/// println!("{}", stream.finish()?.text);
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct TranscriptStream {
    decoder: WindowDecoder,
    pub(super) windows: Windows,
    /// The largest value of the whole recording's spectrogram, if that was measured beforehand.
    pub(super) known_peak: Option<f32>,
    /// Otherwise, the largest so far.
    running_peak: f32,
    /// What notes and warnings start with: the file's name and a colon, or nothing.
    pub(super) label: String,
    /// The start of the windows just before this one in which the model heard no speech.
    no_speech_since: Option<f64>,
    text: String,
    pub(super) segments: Vec<TranscriptSegment>,
}

impl TranscriptStream {
    pub(super) fn new(transcriber: &Transcriber, options: &TranscribeOptions) -> Result<Self> {
        Ok(Self {
            decoder: WindowDecoder::new(transcriber, options)?,
            windows: transcriber.windows(),
            known_peak: None,
            running_peak: f32::MIN,
            label: String::new(),
            no_speech_since: None,
            text: String::new(),
            segments: Vec::new(),
        })
    }

    /// Finds the loudest sound of a whole recording, whose blocks are then pushed. The text is then
    /// that of [`Transcriber::transcribe_async`], and neither pass holds the recording in memory.
    pub async fn scan_async(&mut self, blocks: impl Iterator<Item: AsRef<[f32]>>) -> Result<()> {
        self.known_peak = Some(self.decoder.transcriber.scan(blocks.map(Ok)).await?.peak);
        Ok(())
    }

    /// Adds samples, and returns the segments that they complete. Those come about every 30 seconds
    /// of audio, when a window is full.
    ///
    /// # Errors
    /// [`Error::Setting`](crate::Error::Setting) if a sample is NaN or far outside -1 to 1.
    #[cfg(not(target_family = "wasm"))]
    pub fn push(&mut self, samples: &[f32]) -> Result<&[TranscriptSegment]> {
        crate::gpu::block_on(self.push_async(samples))
    }

    /// The async form of [`push`](Self::push). If the future is dropped after its first poll, the
    /// samples have been added, and a later call transcribes them.
    pub async fn push_async(&mut self, samples: &[f32]) -> Result<&[TranscriptSegment]> {
        let earlier = self.segments.len();
        self.windows.push(samples)?;
        while self.transcribe_window().await? {}
        Ok(&self.segments[earlier..])
    }

    /// Transcribes the remaining samples, and returns the whole recording's transcript.
    #[cfg(not(target_family = "wasm"))]
    pub fn finish(self) -> Result<Transcript> {
        crate::gpu::block_on(self.finish_async())
    }

    /// The async form of [`finish`](Self::finish).
    pub async fn finish_async(mut self) -> Result<Transcript> {
        self.windows.end();
        while self.transcribe_window().await? {}
        Ok(self.into_transcript())
    }

    pub(super) fn into_transcript(mut self) -> Transcript {
        self.report_no_speech();
        let language = self.decoder.language;
        Transcript {
            text: self.text.trim().into(),
            language_probability: language.as_ref().and_then(|language| language.probability),
            language: language.map(|language| language.code),
            duration: self.windows.received_seconds(),
            segments: self.segments,
        }
    }

    /// Transcribes the current window and moves on. Returns false if no window is ready.
    pub(super) async fn transcribe_window(&mut self) -> Result<bool> {
        let Some(window) = self.windows.current() else { return Ok(false) };
        let live_frames = window.live_frames;
        let covered_frames = if is_silent(self.windows.samples_from(0)) {
            live_frames
        } else if let Some(speech) = self.decode(window).await? {
            self.report_no_speech();
            self.add(speech, live_frames)?
        } else {
            self.no_speech_since.get_or_insert(self.windows.seek_seconds());
            live_frames
        };
        self.windows.advance(covered_frames);
        Ok(true)
    }

    async fn decode(&mut self, window: AudioWindow) -> Result<Option<Speech>> {
        if self.known_peak.is_none() {
            let peak = self.decoder.transcriber.peak_of(&window).await?;
            self.running_peak = self.running_peak.max(peak);
        }
        let floor = self.known_peak.unwrap_or(self.running_peak) - DYNAMIC_RANGE;
        self.decoder.decode(&Arc::new(AudioWindow { floor, ..window })).await
    }

    /// Adds the current window's complete segments, and returns the frames that they account for.
    fn add(&mut self, speech: Speech, live_frames: usize) -> Result<usize> {
        let Self { decoder, windows, label, .. } = self;
        let first_timestamp = decoder.transcriber.speech.first_timestamp();
        let (segments, covered_frames) =
            segments::split(&speech.tokens, first_timestamp, live_frames);
        let seconds = |frame: usize| {
            seconds_of_frames(windows.seek() + frame as u64).min(windows.received_seconds())
        };
        let place = format!("{label}from {:.1} s to {:.1} s", seconds(0), seconds(covered_frames));
        if speech.is_repetitive {
            log::warn!(
                "{place} the text repeats itself, and may be wrong; a wider `beam` may help"
            );
        } else if speech.cut_off && covered_frames == live_frames {
            log::warn!("{place} the text reached the model's limit, so words may be missing");
        }
        for TimedTokens { frames, tokens } in segments {
            let text = decoder.text_of(tokens)?;
            let [start, end] = [frames.start, frames.end].map(seconds);
            if text.trim().is_empty() {
                continue;
            }
            if is_silent(windows.samples_from(frames.start)) {
                note!(
                    "{label}dropped {:?}, which the model wrote for silence at {start:.1} s",
                    text.trim()
                );
                continue;
            }
            self.segments.push(TranscriptSegment { start, end, text: text.trim().into() });
            self.text += &text;
        }
        decoder.language = Some(speech.language);
        Ok(covered_frames)
    }

    fn report_no_speech(&mut self) {
        if let Some(start) = self.no_speech_since.take() {
            note!(
                "{}the model heard no speech from {start:.1} s to {:.1} s; if there is some, raise \
                 `no_speech_threshold`",
                self.label,
                self.windows.seek_seconds()
            );
        }
    }
}

impl fmt::Debug for TranscriptStream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "TranscriptStream(at {} s)", self.windows.seek_seconds())
    }
}
