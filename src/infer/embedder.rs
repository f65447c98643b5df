//! Sentence embeddings: a vector for each text, from an encoder.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::BATCH_TOKENS;
use super::encoder_input::EncoderInput;
use super::head_program::{HeadProgram, Output};
use super::program_cache::ProgramCache;
use crate::builders::builders;
use crate::error::{Result, require};
use crate::kernels::Pooling;
use crate::model::{HeadConfig, HeadOutput};
use crate::pretrained::Model;

/// How to embed. Whatever is left `None` comes from the model's sentence-transformers files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EmbedOptions {
    /// How the tokens' vectors become one. By default, their mean.
    pub pooling: Option<Pooling>,
    /// Whether each vector is scaled to a length of 1. By default it is not.
    pub normalize: Option<bool>,
    /// Put before each text, as some models need. By default, the one stored with the model.
    pub prefix: Option<String>,
    /// Takes the prefix from the model's [`prompts`](Embedder::prompts), such as `query`.
    pub prompt_name: Option<String>,
    /// The most tokens in a batch. More is faster and takes more memory. By default 2,048.
    pub batch_tokens: Option<usize>,
}

builders!(EmbedOptions {
    pooling: some Pooling,
    normalize: some bool,
    prefix: some into String,
    prompt_name: some into String,
    batch_tokens: some usize,
});

/// One embedded text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Embedding {
    /// It has [`Embedder::dimensions`] numbers.
    pub vector: Vec<f32>,
    /// Whether the text was longer than [`Embedder::max_tokens`], and was truncated.
    pub cut_off: bool,
    /// The number of tokens that the model read, with the prefix and special tokens.
    pub input_tokens: usize,
    /// The characters of the text that the vocabulary cannot spell, and that the model therefore
    /// never saw.
    pub unknown_input: Vec<String>,
}

/// A model's encoder, which turns texts into vectors. Threads can share one, and their calls run one
/// at a time.
///
/// ```no_run
/// let embedder = wgformer::Embedder::load("sentence-transformers/all-MiniLM-L6-v2")?;
/// let embeddings = embedder.embed(&["A dog runs."], &Default::default())?;
/// assert_eq!(embeddings[0].vector.len(), 384);
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct Embedder {
    pub(super) model: Arc<Model>,
    program: ProgramCache<HeadProgram>,
}

impl Embedder {
    pub(crate) fn new(model: impl Into<Arc<Model>>) -> Self {
        Self { model: model.into(), program: ProgramCache::default() }
    }

    fn head(&self) -> &HeadConfig {
        self.model.network.transformer.config.head.as_ref().expect("it was loaded to embed")
    }

    /// The length of each vector before `truncate_dim`.
    fn full_width(&self) -> usize {
        self.head().vector_width(self.model.network.transformer.config.width)
    }

    /// The length of each vector.
    pub fn dimensions(&self) -> usize {
        let width = self.full_width();
        self.model.sentence_settings().truncate_dim.map_or(width, |kept| kept.clamp(1, width))
    }

    /// The most tokens that it reads of a text, special ones included.
    pub fn max_tokens(&self) -> usize {
        self.model.max_input_tokens()
    }

    /// The prefixes that the model's sentence-transformers files name, such as `query`.
    pub fn prompts(&self) -> &BTreeMap<String, String> {
        &self.model.sentence_settings().prompts
    }

    /// Embeds each text.
    #[cfg(not(target_family = "wasm"))]
    pub fn embed(
        &self,
        texts: &[impl AsRef<str>],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        crate::gpu::block_on(self.embed_async(texts, options))
    }

    /// The async form of [`embed`](Self::embed). It works with any runtime.
    pub async fn embed_async(
        &self,
        texts: &[impl AsRef<str>],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        let inputs = self.model.encode_texts(texts, self.prefix(options)?)?;
        self.embed_inputs(inputs, options).await
    }

    /// Embeds each pair as one input of two segments.
    #[cfg(not(target_family = "wasm"))]
    pub fn embed_pairs(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        crate::gpu::block_on(self.embed_pairs_async(pairs, options))
    }

    /// The async form of [`embed_pairs`](Self::embed_pairs).
    pub async fn embed_pairs_async(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        let inputs = self.model.encode_text_pairs(pairs, self.prefix(options)?)?;
        self.embed_inputs(inputs, options).await
    }

    /// The token ids that the model reads for `text`, with the prefix and special tokens, and
    /// truncated to [`max_tokens`](Self::max_tokens).
    pub fn tokenize(&self, text: &str, options: &EmbedOptions) -> Result<Vec<u32>> {
        Ok(self.model.encode_texts(&[text], self.prefix(options)?)?.remove(0).tokens.ids)
    }

    fn prefix<'a>(&'a self, options: &'a EmbedOptions) -> Result<&'a str> {
        self.model.input_prefix(options.prefix.as_deref(), options.prompt_name.as_deref())
    }

    /// Builds the program for full batches of texts of up to `longest` tokens, without running it.
    pub(crate) async fn prepare(&self, longest: usize, options: &EmbedOptions) -> Result<()> {
        let network = &self.model.network;
        let lengths = [longest, options.batch_tokens.unwrap_or(BATCH_TOKENS)];
        self.program.fitting(network, lengths, self.output(options)?, options.batch_tokens).await?;
        Ok(())
    }

    fn output(&self, options: &EmbedOptions) -> Result<Output> {
        let head = self.head();
        require!(
            options.pooling.is_none() || head.poolings.len() == 1,
            "this model concatenates several poolings, which `pooling` cannot replace"
        );
        let dimensions = self.dimensions();
        // As in sentence-transformers, a model's own normalisation comes before `truncate_dim`, and
        // the caller's after it.
        let normalized_width = match (options.normalize, &head.output) {
            (Some(true), _) => Some(dimensions),
            (None, HeadOutput::Vectors { normalize: true }) => Some(self.full_width()),
            _ => None,
        };
        Ok(Output::Vectors { pooling: options.pooling, normalized_width, dimensions })
    }

    async fn embed_inputs(
        &self,
        inputs: Vec<EncoderInput>,
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        let output = self.output(options)?;
        let vectors =
            self.program.run(&self.model.network, &inputs, output, options.batch_tokens).await?;
        let embedding = |(vector, input): (_, EncoderInput)| Embedding {
            vector,
            cut_off: input.tokens.was_cut,
            input_tokens: input.tokens.ids.len(),
            unknown_input: input.unknown,
        };
        Ok(vectors.into_iter().zip(inputs).map(embedding).collect())
    }
}

impl std::fmt::Debug for Embedder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Embedder({:?})", self.model.network.transformer.config)
    }
}
