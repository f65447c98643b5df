//! Translations as a stream of text that the caller pulls.

use std::collections::VecDeque;

use super::{Engine, RequestUpdate, TranslateOptions, Translation, Translator};
use crate::error::Result;

/// The next part of one text's output. A text's chunks, end to end, are its translation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextChunk {
    /// Which text it belongs to, counted from 0.
    pub index: usize,
    /// The new text, usually one token.
    pub text: String,
    /// Whether this is the text's last chunk.
    pub is_last: bool,
}

/// The outputs of some texts, a chunk at a time. It is an [`Iterator`], and async code calls
/// [`next_async`](Self::next_async). It ends after its first error, and dropping it stops decoding.
///
/// ```no_run
/// let model = wgformer::Translator::load("distilbert/distilgpt2")?;
/// for chunk in model.text_stream(&["Once upon a time"], &Default::default())?.take(20) {
///     print!("{}", chunk?.text);
/// }
/// # Ok::<(), wgformer::Error>(())
/// ```
#[derive(Debug)]
pub struct TextStream {
    engine: Engine,
    chunks: VecDeque<TextChunk>,
    translations: Vec<Translation>,
}

impl TextStream {
    /// Unless `streams` is set, each text has a single chunk.
    pub(super) fn new(
        translator: &Translator,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
        streams: bool,
    ) -> Result<Self> {
        let mut engine = translator.engine();
        engine.submit_all(
            &texts.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
            options,
            streams,
        )?;
        let unfinished = Translation { cut_off: true, ..Translation::default() };
        Ok(Self { engine, chunks: VecDeque::new(), translations: vec![unfinished; texts.len()] })
    }

    /// The async form of [`Iterator::next`]. It is cancel safe.
    pub async fn next_async(&mut self) -> Option<Result<TextChunk>> {
        while self.chunks.is_empty() && !self.engine.is_idle() {
            if let Err(error) = self.step().await {
                return Some(Err(error));
            }
        }
        self.chunks.pop_front().map(Ok)
    }

    /// Stops decoding, and returns each text's translation. An unfinished one has the tokens that
    /// were generated so far, and is marked [`cut_off`](Translation::cut_off).
    pub fn finish(mut self) -> Result<Vec<Translation>> {
        let updates = self.engine.stop();
        self.record(updates)?;
        Ok(self.translations)
    }

    /// Decodes until every text has finished, and returns their translations. After each step,
    /// `go_on` gets the number of finished texts, and may give up by returning false.
    pub(super) async fn run_while(
        mut self,
        mut go_on: impl FnMut(usize) -> bool,
    ) -> Result<Option<Vec<Translation>>> {
        let mut finished = 0;
        while !self.engine.is_idle() {
            self.step().await?;
            finished += self.chunks.drain(..).filter(|chunk| chunk.is_last).count();
            if !go_on(finished) {
                return Ok(None);
            }
        }
        Ok(Some(self.translations))
    }

    async fn step(&mut self) -> Result<()> {
        let updates = self.engine.step_async().await;
        self.record(updates).inspect_err(|_| {
            self.engine.stop();
            self.chunks.clear();
        })
    }

    fn record(&mut self, updates: Vec<RequestUpdate>) -> Result<()> {
        for RequestUpdate { id, text, result } in updates {
            self.chunks.push_back(TextChunk { index: id.0, text, is_last: result.is_some() });
            if let Some(result) = result {
                self.translations[id.0] = result?;
            }
        }
        Ok(())
    }
}

#[cfg(not(target_family = "wasm"))]
impl Iterator for TextStream {
    type Item = Result<TextChunk>;

    fn next(&mut self) -> Option<Self::Item> {
        crate::gpu::block_on(self.next_async())
    }
}
