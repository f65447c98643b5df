//! The options of transcription.

use serde::{Deserialize, Serialize};

use crate::builders::builders;

/// What to write down of the speech.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpeechTask {
    /// Its words, in the language that is spoken.
    Transcribe,
    /// Its translation into English.
    Translate,
}

/// How to transcribe. Whatever is left `None` comes from the model's `generation_config.json`, or
/// else has the default that is stated here.
///
/// ```
/// use wgformer::{SpeechTask, TranscribeOptions};
///
/// let options = TranscribeOptions::default().language("de").task(SpeechTask::Translate);
/// assert_eq!(options.language.as_deref(), Some("de"));
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TranscribeOptions {
    /// The spoken language, as a code or a name. By default it is `auto`, which detects it in the
    /// first window that has speech.
    pub language: Option<String>,
    /// By default, [`SpeechTask::Transcribe`].
    pub task: Option<SpeechTask>,
    /// The number of beams in a beam search, up to 64. By default 1, which is greedy decoding.
    pub beam: Option<usize>,
    /// A window's text is dropped if the model is unsure of it, and gives "no speech" a probability
    /// above this. By default 0.6. At 1, only the text of digital silence is dropped.
    pub no_speech_threshold: Option<f32>,
    /// Transcribes what there is of a file that is cut short, with a warning. By default such a
    /// file is an error.
    pub allow_truncated: bool,
}

builders!(TranscribeOptions {
    language: some into String,
    task: some SpeechTask,
    beam: some usize,
    no_speech_threshold: some f32,
    allow_truncated: bool,
});
