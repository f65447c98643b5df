//! Speech recognition with Whisper (Radford et al., 2022).
//!
//! The model reads one window of 30 seconds at a time, and writes segments of text between
//! timestamps. The next window starts where the last complete segment ended. This is the sequential
//! long-form algorithm of `transformers`, without temperature fallback or earlier text as a prompt.

#[cfg(feature = "audio")]
mod audio_files;
mod options;
mod peak_program;
mod segments;
mod silence;
mod stream;
#[cfg(test)]
mod tests;
mod transcriber;
mod transcript;
mod window_decoder;
mod windows;

#[cfg(feature = "audio")]
pub use audio_files::TranscribeProgress;
pub use options::{SpeechTask, TranscribeOptions};
pub use stream::TranscriptStream;
pub use transcriber::Transcriber;
pub use transcript::{Transcript, TranscriptSegment};
