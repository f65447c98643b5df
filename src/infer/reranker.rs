//! Reranking: a cross-encoder reads a query together with each text, and scores how well they match.

use serde::{Deserialize, Serialize};

use super::encoder_input::EncoderInput;
use super::head_program::{HeadProgram, Output};
use super::program_cache::ProgramCache;
use crate::builders::builders;
use crate::error::{Result, require};
use crate::graph::Activation;
use crate::pretrained::Model;

/// How to rerank.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RerankOptions {
    /// Put before the query. By default, the one stored with the model.
    pub prefix: Option<String>,
    /// The most tokens in a batch. More is faster and takes more memory. By default 2,048.
    pub batch_tokens: Option<usize>,
}

builders!(RerankOptions { prefix: some into String, batch_tokens: some usize, });

/// One text's score against a query.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RankedText {
    /// The text's index in the input, counted from 0.
    pub index: usize,
    /// Higher is better. As in sentence-transformers, it is the sigmoid of the model's logit, unless
    /// the model's config names another activation.
    pub score: f32,
    /// Whether the query and the text were together longer than [`Reranker::max_tokens`], and were
    /// truncated.
    pub cut_off: bool,
    /// The number of tokens that the model read, with the query and special tokens.
    pub input_tokens: usize,
    /// The characters of the query and the text that the vocabulary cannot spell.
    pub unknown_input: Vec<String>,
}

/// A cross-encoder: a classifier with one output. Threads can share one, and their calls run one at a
/// time.
///
/// ```no_run
/// let reranker = wgformer::Reranker::load("cross-encoder/ms-marco-MiniLM-L6-v2")?;
/// let texts = ["Cats purr.", "Paris is the capital of France."];
/// let ranked = reranker.rerank("Where is Paris?", &texts, &Default::default())?;
/// assert_eq!(ranked[0].index, 1);
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct Reranker {
    pub(super) model: Model,
    program: ProgramCache<HeadProgram>,
}

impl Reranker {
    pub(super) fn new(model: Model) -> Result<Self> {
        let labels = model.network.transformer.config.labels().unwrap_or_default().len();
        require!(
            labels == 1,
            "this model has {labels} labels, and a reranker has one score; classify pairs with it"
        );
        Ok(Self { model, program: ProgramCache::default() })
    }

    /// The most tokens that it reads of a query and a text together, special ones included.
    pub fn max_tokens(&self) -> usize {
        self.model.max_input_tokens()
    }

    /// Scores each text against `query`. The best comes first, and ties keep their order.
    #[cfg(not(target_family = "wasm"))]
    pub fn rerank(
        &self,
        query: &str,
        texts: &[impl AsRef<str>],
        options: &RerankOptions,
    ) -> Result<Vec<RankedText>> {
        crate::gpu::block_on(self.rerank_async(query, texts, options))
    }

    /// The async form of [`rerank`](Self::rerank). It works with any runtime.
    pub async fn rerank_async(
        &self,
        query: &str,
        texts: &[impl AsRef<str>],
        options: &RerankOptions,
    ) -> Result<Vec<RankedText>> {
        let model = &self.model;
        let prefix = model.input_prefix(options.prefix.as_deref(), None)?;
        let pairs = Vec::from_iter(texts.iter().map(|text| (query, text.as_ref())));
        let inputs = model.encode_text_pairs(&pairs, prefix)?;
        let activation = model.sentence_settings().reranker_activation;
        let output = Output::Activated(activation.unwrap_or(Activation::Sigmoid));
        let scores =
            self.program.run(&model.network, &inputs, output, options.batch_tokens).await?;
        let ranked_text =
            |(index, (scores, input)): (usize, (Vec<f32>, EncoderInput))| RankedText {
                index,
                score: scores[0],
                cut_off: input.tokens.was_cut,
                input_tokens: input.tokens.ids.len(),
                unknown_input: input.unknown,
            };
        let mut ranked =
            Vec::from_iter(scores.into_iter().zip(inputs).enumerate().map(ranked_text));
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(ranked)
    }
}

impl std::fmt::Debug for Reranker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Reranker({:?})", self.model.network.transformer.config)
    }
}
