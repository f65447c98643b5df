//! A loaded model that turns speech into text.

use std::sync::Arc;

use super::peak_program::PeakProgram;
use super::windows::Windows;
use super::{TranscribeOptions, Transcript, TranscriptStream};
use crate::error::Result;
use crate::files::ModelFiles;
use crate::graph::{AudioWindow, SAMPLE_RATE};
use crate::infer::program_cache::ProgramCache;
use crate::infer::{EngineCore, MAX_SENTENCE_TOKENS};
use crate::kernels::Device;
use crate::model::FRAMES_PER_POSITION;
use crate::pretrained::{LoadOptions, Model, ModelInfo, Purpose, SpeechConfig};

/// A Whisper model, which transcribes speech or translates it into English.
///
/// It reads one channel of samples from -1 to 1, at [`SAMPLE_RATE`](Self::SAMPLE_RATE). With the
/// `audio` feature it also reads files. Calls from several threads or tasks share decoding steps.
/// A clone is cheap, and shares the weights.
///
/// ```no_run
/// # let samples = vec![0.0; 16_000];
/// let transcriber = wgformer::Transcriber::load("openai/whisper-base")?;
/// println!("{}", transcriber.transcribe(&samples, &Default::default())?.text);
/// # Ok::<(), wgformer::Error>(())
/// ```
#[derive(Clone)]
pub struct Transcriber {
    pub(super) model: Arc<Model>,
    pub(super) speech: Arc<SpeechConfig>,
    pub(super) core: Arc<EngineCore>,
    peak_program: Arc<ProgramCache<PeakProgram>>,
}

impl Transcriber {
    /// The samples in one second of its input.
    pub const SAMPLE_RATE: usize = SAMPLE_RATE;

    /// Loads a model from files in memory. It works with any async runtime, and on the web.
    pub async fn from_files_async(
        device: &Device,
        files: &ModelFiles,
        options: &LoadOptions,
    ) -> Result<Self> {
        let speech = SpeechConfig::read(files)?;
        let model = Model::load(device, files, options.weights, Purpose::Transcribing).await?;
        let model = Arc::new(model);
        Ok(Self {
            core: Arc::new(EngineCore::new(model.clone())),
            model,
            speech: Arc::new(speech),
            peak_program: Arc::default(),
        })
    }

    /// The model's family and sizes. `source_languages` are the codes of the languages that it hears,
    /// and `max_tokens` is the limit of one window's text.
    pub fn model_info(&self) -> ModelInfo {
        ModelInfo {
            source_languages: self.speech.language_codes().map(String::from).collect(),
            ..self.model.info(self.max_tokens())
        }
    }

    /// Transcribes a whole recording, of any length.
    ///
    /// # Errors
    /// [`Error::Setting`](crate::Error::Setting) for a language or a task that the model lacks, or
    /// if a sample is NaN or far outside -1 to 1.
    #[cfg(not(target_family = "wasm"))]
    pub fn transcribe(&self, samples: &[f32], options: &TranscribeOptions) -> Result<Transcript> {
        crate::gpu::block_on(self.transcribe_async(samples, options))
    }

    /// The async form of [`transcribe`](Self::transcribe). It works with any runtime, and dropping
    /// the future cancels the work.
    pub async fn transcribe_async(
        &self,
        samples: &[f32],
        options: &TranscribeOptions,
    ) -> Result<Transcript> {
        let mut stream = self.stream(options)?;
        stream.scan_async(samples.chunks(SAMPLE_RATE)).await?;
        for block in samples.chunks(SAMPLE_RATE) {
            stream.push_async(block).await?;
        }
        stream.finish_async().await
    }

    /// Starts a recording whose samples arrive in blocks.
    ///
    /// Whisper ignores what is 80 dB below the loudest sound. A stream knows only the loudest so far,
    /// so a word of its text may differ from that of [`transcribe`](Self::transcribe), unless it
    /// [scans](TranscriptStream::scan_async) the recording first.
    pub fn stream(&self, options: &TranscribeOptions) -> Result<TranscriptStream> {
        TranscriptStream::new(self, options)
    }

    /// Reads a whole recording without transcribing it.
    pub(super) async fn scan(
        &self,
        mut blocks: impl Iterator<Item = Result<impl AsRef<[f32]>>>,
    ) -> Result<Scan> {
        let mut windows = self.windows();
        let mut peak = f32::MIN;
        let mut has_ended = false;
        while !has_ended {
            match blocks.next() {
                Some(block) => windows.push(block?.as_ref())?,
                None => {
                    windows.end();
                    has_ended = true;
                }
            }
            while let Some(window) = windows.current() {
                peak = peak.max(self.peak_of(&window).await?);
                windows.advance(window.live_frames);
            }
        }
        Ok(Scan { peak, seconds: windows.received_seconds() })
    }

    pub(super) async fn peak_of(&self, window: &AudioWindow) -> Result<f32> {
        let network = &self.model.network;
        let build = PeakProgram::new(network, self.window_frames());
        self.peak_program.lock(|_| true, build).await?.run(network, window).await
    }

    pub(super) fn windows(&self) -> Windows {
        Windows::new(self.window_frames())
    }

    fn window_frames(&self) -> usize {
        self.window_positions() * FRAMES_PER_POSITION
    }

    pub(super) fn window_positions(&self) -> usize {
        let config = &self.model.network.transformer.config;
        config.audio_positions().expect("it was loaded to transcribe")
    }

    /// The decoder's positions.
    pub(super) fn max_tokens(&self) -> usize {
        let decoder = self.model.network.transformer.config.decoder;
        let positions = decoder.and_then(|stack| stack.max_positions);
        positions.unwrap_or(usize::MAX).min(MAX_SENTENCE_TOKENS)
    }
}

pub(super) struct Scan {
    /// The largest value of the recording's spectrogram.
    pub peak: f32,
    #[cfg_attr(not(feature = "audio"), expect(dead_code))]
    pub seconds: f64,
}

impl std::fmt::Debug for Transcriber {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Transcriber({:?})", self.model.network.transformer.config)
    }
}
