//! A loaded model that generates text, and the simple ways to call it.

use std::sync::Arc;

use super::constrained::Aligner;
use super::preprocessor::Preprocessor;
use super::program_cache::ProgramCache;
use super::scoring_program::ScoringProgram;
use super::{Engine, EngineCore, TextStream, TranslateOptions, Translation};
use crate::error::Result;
use crate::pretrained::Model;
use crate::text::{markup, sentences};

/// A model that writes text: it translates, summarises or continues.
///
/// Calls from several threads or tasks share batches. A clone is cheap, and shares the weights and
/// the batches too.
///
/// ```no_run
/// let translator = wgformer::Translator::load("google-t5/t5-small")?;
/// let texts = ["translate English to German: A dog runs."];
/// println!("{}", translator.translate(&texts, &Default::default())?[0].text);
/// # Ok::<(), wgformer::Error>(())
/// ```
#[derive(Clone)]
pub struct Translator {
    pub(crate) model: Arc<Model>,
    pub(super) core: Arc<EngineCore>,
    pub(super) scoring: Arc<ProgramCache<ScoringProgram>>,
    pub(super) aligner: Arc<Aligner>,
}

impl Translator {
    pub(crate) fn new(model: impl Into<Arc<Model>>) -> Self {
        let model = model.into();
        let core = Arc::new(EngineCore::new(model.clone()));
        Self { core, model, scoring: Arc::default(), aligner: Arc::default() }
    }

    /// Translates each text. A blank text gives an empty translation. A text's result does not
    /// depend on the others, beyond rounding.
    ///
    /// # Errors
    /// [`Error::TooLong`](crate::Error::TooLong) for a text longer than the model's positions.
    #[cfg(not(target_family = "wasm"))]
    pub fn translate(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        crate::gpu::block_on(self.translate_async(texts, options))
    }

    /// The async form of [`translate`](Self::translate). It works with any runtime, and dropping the
    /// future cancels the work.
    pub async fn translate_async(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        Ok(self.translate_while(texts, options, |_| true).await?.unwrap_or_default())
    }

    /// Gives up as soon as `go_on`, which gets the number of finished texts, returns false.
    pub(crate) async fn translate_while(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
        go_on: impl FnMut(usize) -> bool,
    ) -> Result<Option<Vec<Translation>>> {
        TextStream::new(self, texts, options, false)?.run_while(go_on).await
    }

    /// Like [`translate`](Self::translate), and also calls `on_chunk` with each output as it grows.
    /// A beam search streams the text that all its beams agree on. If `on_chunk` breaks, decoding
    /// stops and the outputs so far are returned. A slow callback delays no other thread.
    ///
    /// ```no_run
    /// use std::ops::ControlFlow;
    ///
    /// let model = wgformer::Translator::load("distilbert/distilgpt2")?;
    /// model.stream(&["Once upon a time"], &Default::default(), |chunk| {
    ///     print!("{}", chunk.text);
    ///     if chunk.text.contains('.') { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    /// })?;
    /// # Ok::<(), wgformer::Error>(())
    /// ```
    #[cfg(not(target_family = "wasm"))]
    pub fn stream(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
        mut on_chunk: impl FnMut(&super::TextChunk) -> std::ops::ControlFlow<()>,
    ) -> Result<Vec<Translation>> {
        let mut stream = self.text_stream(texts, options)?;
        for chunk in &mut stream {
            if on_chunk(&chunk?).is_break() {
                break;
            }
        }
        stream.finish()
    }

    /// Starts translating each text, and returns a stream to pull the outputs from as they grow.
    pub fn text_stream(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
    ) -> Result<TextStream> {
        TextStream::new(self, texts, options, true)
    }

    /// A handle for submitting and cancelling single requests, as a server does.
    pub fn engine(&self) -> Engine {
        Engine::new(self.clone())
    }

    /// The token ids that the model would read for `text`, with the prefix and special tokens. The
    /// text may be longer than the model's positions.
    pub fn tokenize(&self, text: &str, options: &TranslateOptions) -> Result<Vec<u32>> {
        Ok(Preprocessor::new(&self.model, options)?.encode_sources(&[text])?.concat())
    }

    /// The characters of a source and its target that the vocabulary cannot spell, without repeats.
    /// [`score`](Self::score) and training see them as the unknown token, or not at all.
    pub fn unknown_text(&self, source: &str, target: &str) -> Vec<String> {
        let tokenizers = &self.model.tokenizers;
        let mut unknown = tokenizers.source.distinct_unknown_spans(&[source]);
        let mut of_target = tokenizers.target().distinct_unknown_spans(&[target]);
        of_target.retain(|span| !unknown.contains(span));
        unknown.append(&mut of_target);
        unknown
    }

    /// Whether [`split_sentences`](TranslateOptions::split_sentences) is off and is likely to help:
    /// `text` has several sentences, and this model seems not to summarise or continue it.
    pub fn suggests_splitting(&self, text: &str, options: &TranslateOptions) -> bool {
        // T5 is told to summarise by a prefix, and other summarisers have a minimum length.
        let task = options.prefix.as_deref().unwrap_or(text).trim_start();
        let summarises = task.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("summari"))
            || self.model.generation.min_length.is_some_and(|min| min.new_tokens(1) > 1);
        !options.split_sentences
            && self.model.network.transformer.config.encoder.is_some()
            && !summarises
            && sentences::split(text).len() > 1
    }

    /// Whether [`keep_markup`](TranslateOptions::keep_markup) is off, and `text` has markup that this
    /// model is likely to damage.
    pub fn suggests_keeping_markup(&self, text: &str, options: &TranslateOptions) -> bool {
        !options.keep_markup
            && self.model.network.transformer.config.encoder.is_some()
            && markup::has_markup(text)
    }
}

#[cfg(test)]
impl Translator {
    pub(crate) fn into_model(self) -> Model {
        drop(self.core);
        Arc::into_inner(self.model).expect("the translator has no clone")
    }
}

impl std::fmt::Debug for Translator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Translator({:?})", self.model.network.transformer.config)
    }
}
