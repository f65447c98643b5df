//! Transcribes audio files. Each is decoded twice, so that it is never in memory whole: first for
//! its length, its loudness and any damage, and then for its text.

use std::ops::ControlFlow;

use super::{TranscribeOptions, Transcriber, Transcript, TranscriptSegment};
use crate::audio::Audio;
use crate::error::{Error, Result};

/// How far [`Transcriber::transcribe_audio`] has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TranscribeProgress<'a> {
    /// The seconds of the recording that are done.
    pub done: f64,
    /// Its length in seconds.
    pub total: f64,
    /// The segments that are new since the last report.
    pub segments: &'a [TranscriptSegment],
}

impl Transcriber {
    /// Transcribes a file of any length, in memory that does not grow with it. `on_progress` is called
    /// at the start and after each window. If it breaks, the transcript so far is returned.
    ///
    /// ```no_run
    /// use std::ops::ControlFlow;
    /// use wgformer::{Audio, Transcriber};
    ///
    /// let transcriber = Transcriber::load("openai/whisper-base")?;
    /// let audio = Audio::open("talk.mp3")?;
    /// let transcript =
    ///     transcriber.transcribe_audio(audio, &Default::default(), |_| ControlFlow::Continue(()))?;
    /// print!("{}", transcript.to_srt());
    /// # Ok::<(), wgformer::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::File`] if the file is cut short, or has no samples that can be decoded. That is found
    /// before the model runs.
    #[cfg(not(target_family = "wasm"))]
    pub fn transcribe_audio(
        &self,
        audio: Audio,
        options: &TranscribeOptions,
        on_progress: impl FnMut(TranscribeProgress) -> ControlFlow<()>,
    ) -> Result<Transcript> {
        crate::gpu::block_on(self.transcribe_audio_async(audio, options, on_progress))
    }

    /// The async form of [`transcribe_audio`](Self::transcribe_audio). It reads and decodes the file
    /// in the caller's task, one window between two waits. Dropping the future cancels the work.
    pub async fn transcribe_audio_async(
        &self,
        mut audio: Audio,
        options: &TranscribeOptions,
        mut on_progress: impl FnMut(TranscribeProgress) -> ControlFlow<()>,
    ) -> Result<Transcript> {
        let mut stream = self.stream(options)?;
        stream.label = format!("{}: ", audio.name().display());

        let mut blocks = audio.samples(Self::SAMPLE_RATE)?;
        let scan = self.scan(&mut blocks).await.map_err(|error| match error {
            Error::Setting(bad_sample) => Error::in_file(audio.name(), bad_sample),
            other => other,
        })?;
        blocks.report(options.allow_truncated)?;
        stream.known_peak = Some(scan.peak);

        let total = scan.seconds;
        let mut blocks = audio.samples(Self::SAMPLE_RATE)?;
        let mut flow = on_progress(TranscribeProgress { done: 0.0, total, segments: &[] });
        let mut has_ended = false;
        while flow.is_continue() {
            let earlier = stream.segments.len();
            if stream.transcribe_window().await? {
                let done = stream.windows.seek_seconds();
                let segments = &stream.segments[earlier..];
                flow = on_progress(TranscribeProgress { done, total, segments });
            } else if has_ended {
                break;
            } else if let Some(block) = blocks.next() {
                stream.windows.push(&block?)?;
            } else {
                stream.windows.end();
                has_ended = true;
            }
        }
        Ok(Transcript { duration: total, ..stream.into_transcript() })
    }
}
