//! Sentence embeddings: a vector for each text, from an encoder.

use serde::{Deserialize, Serialize};

use super::embedding_program::{EmbeddingProgram, Requirements};
use super::limits::check_sentence;
use super::program_cache::{ProgramCache, RowRange};
use super::{BATCH_TOKENS, longest_sentence};
use crate::builders::builders;
use crate::error::{Result, require};
use crate::kernels::Pooling;
use crate::pretrained::{Model, SentenceSettings};
use crate::text::Segments;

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
    /// The most tokens in a batch. More is faster and takes more memory. By default 2,048.
    pub batch_tokens: Option<usize>,
}

builders!(EmbedOptions {
    pooling: some Pooling,
    normalize: some bool,
    prefix: some into String,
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

struct Input {
    tokens: Segments,
    unknown: Vec<String>,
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
    pub(super) model: Model,
    settings: SentenceSettings,
    program: ProgramCache<EmbeddingProgram>,
}

impl Embedder {
    pub(super) fn new(model: Model, settings: SentenceSettings) -> Self {
        Self { model, settings, program: ProgramCache::default() }
    }

    /// The length of each vector.
    pub fn dimensions(&self) -> usize {
        let width = self.model.network.transformer.config.width;
        self.settings.truncate_dim.map_or(width, |kept| kept.min(width))
    }

    /// The most tokens that it reads of a text, special ones included.
    pub fn max_tokens(&self) -> usize {
        let positions = longest_sentence(&self.model.network.transformer.config);
        self.settings.max_tokens.map_or(positions, |stated| stated.min(positions))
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
        let inputs = self.encode(texts.iter().map(|text| (text.as_ref(), None)), options)?;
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
        let inputs = {
            let texts = pairs.iter().map(|(first, second)| (first.as_ref(), Some(second.as_ref())));
            self.encode(texts, options)?
        };
        self.embed_inputs(inputs, options).await
    }

    /// The token ids that the model reads for `text`, with the prefix and special tokens, and
    /// truncated to [`max_tokens`](Self::max_tokens).
    pub fn tokenize(&self, text: &str, options: &EmbedOptions) -> Result<Vec<u32>> {
        Ok(self.encode([(text, None)].into_iter(), options)?.remove(0).tokens.ids)
    }

    fn encode<'a>(
        &self,
        texts: impl Iterator<Item = (&'a str, Option<&'a str>)>,
        options: &EmbedOptions,
    ) -> Result<Vec<Input>> {
        let config = &self.model.network.transformer.config;
        let tokenizer = &self.model.tokenizers.source;
        let prefix = options.prefix.as_ref().unwrap_or(&self.settings.prompt);
        require!(
            prefix.is_empty() || !self.settings.skips_prompt,
            "this model leaves a prefix out of its pooling, which wgformer does not do"
        );
        let last_segment =
            config.encoder.map_or(0, |stack| stack.segments.saturating_sub(1)) as u32;
        let cased =
            |text: &str| if self.settings.lowercases { text.to_lowercase() } else { text.into() };
        let mut inputs = Vec::new();
        for (index, (first, second)) in texts.enumerate() {
            let first = cased(&format!("{prefix}{first}"));
            let second = second.map(cased);
            let mut input =
                tokenizer.encode_segments(&first, second.as_deref(), self.max_tokens())?;
            check_sentence(config, index, &input.ids)?;
            require!(!input.ids.is_empty(), "text {} has no tokens", index + 1);
            input.segment_ids.iter_mut().for_each(|id| *id = last_segment.min(*id));
            let unknown =
                tokenizer.distinct_unknown_spans(&[&first, second.as_deref().unwrap_or("")]);
            inputs.push(Input { tokens: input, unknown });
        }
        Ok(inputs)
    }

    async fn embed_inputs(
        &self,
        inputs: Vec<Input>,
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        let (inputs, unknown): (Vec<_>, Vec<_>) =
            inputs.into_iter().map(|input| (input.tokens, input.unknown)).unzip();
        let longest = inputs.iter().map(|input| input.ids.len()).max().unwrap_or(1);
        let total = inputs.iter().map(|input| input.ids.len()).sum();
        let wanted = Requirements {
            rows: RowRange::new(longest, total, options.batch_tokens.unwrap_or(BATCH_TOKENS))?,
            pooling: options.pooling.unwrap_or(self.settings.pooling),
            normalize: options.normalize.unwrap_or(self.settings.normalises),
            // As in sentence-transformers, a model's own normalisation comes before `truncate_dim`,
            // and the caller's after it.
            pooled_width: match options.normalize {
                Some(true) => self.dimensions(),
                _ => self.model.network.transformer.config.width,
            },
            dimensions: self.dimensions(),
        };
        let network = &self.model.network;
        let build = EmbeddingProgram::new(network, &wanted);
        let mut program = self.program.lock(|program| program.meets(&wanted), build).await?;
        let numbers = program.run(network, &inputs).await?;
        let embedding = |((vector, input), unknown_input): ((&[f32], &Segments), _)| Embedding {
            vector: vector.into(),
            cut_off: input.was_cut,
            input_tokens: input.ids.len(),
            unknown_input,
        };
        Ok(numbers.chunks(self.dimensions()).zip(&inputs).zip(unknown).map(embedding).collect())
    }
}

impl std::fmt::Debug for Embedder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Embedder({:?})", self.model.network.transformer.config)
    }
}
