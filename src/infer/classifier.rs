//! Text classification: a label for each text, or for each pair of texts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::encoder_input::EncoderInput;
use super::head_program::{HeadProgram, Output};
use super::program_cache::ProgramCache;
use crate::builders::builders;
use crate::error::Result;
use crate::graph::Activation;
use crate::model::{HeadOutput, ProblemType};
use crate::pretrained::Model;

/// How to classify.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ClassifyOptions {
    /// Put before each text. By default, the one stored with the model.
    pub prefix: Option<String>,
    /// The most tokens in a batch. More is faster and takes more memory. By default 2,048.
    pub batch_tokens: Option<usize>,
}

builders!(ClassifyOptions { prefix: some into String, batch_tokens: some usize, });

/// One classified text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Classification {
    /// The label with the highest score.
    pub label: String,
    /// That label's score.
    pub score: f32,
    /// The score of each of [`Classifier::labels`]. As in the pipeline of `transformers`, it is the
    /// softmax of the logits, or the sigmoid of each if the model has one label or allows several
    /// at once, or the logit itself in regression.
    pub scores: Vec<f32>,
    /// Whether the text was longer than [`Classifier::max_tokens`], and was truncated.
    pub cut_off: bool,
    /// The number of tokens that the model read, with the prefix and special tokens.
    pub input_tokens: usize,
    /// The characters of the text that the vocabulary cannot spell, and that the model therefore
    /// never saw.
    pub unknown_input: Vec<String>,
}

/// A model with a sequence-classification head. Threads can share one, and their calls run one at a
/// time.
///
/// ```no_run
/// let model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english";
/// let classifier = wgformer::Classifier::load(model)?;
/// let results = classifier.classify(&["A fine film."], &Default::default())?;
/// assert_eq!(results[0].label, "POSITIVE");
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct Classifier {
    pub(super) model: Arc<Model>,
    program: ProgramCache<HeadProgram>,
}

impl Classifier {
    pub(crate) fn new(model: impl Into<Arc<Model>>) -> Self {
        Self { model: model.into(), program: ProgramCache::default() }
    }

    fn head(&self) -> (&[String], ProblemType) {
        match self.model.network.transformer.config.head.as_ref().map(|head| &head.output) {
            Some(HeadOutput::Logits { labels, problem_type }) => (labels, *problem_type),
            _ => unreachable!("the model was loaded to classify"),
        }
    }

    /// The labels, in the order of [`Classification::scores`].
    pub fn labels(&self) -> &[String] {
        self.head().0
    }

    /// The most tokens that it reads of a text or a pair, special ones included.
    pub fn max_tokens(&self) -> usize {
        self.model.max_input_tokens()
    }

    /// Classifies each text.
    #[cfg(not(target_family = "wasm"))]
    pub fn classify(
        &self,
        texts: &[impl AsRef<str>],
        options: &ClassifyOptions,
    ) -> Result<Vec<Classification>> {
        crate::gpu::block_on(self.classify_async(texts, options))
    }

    /// The async form of [`classify`](Self::classify). It works with any runtime.
    pub async fn classify_async(
        &self,
        texts: &[impl AsRef<str>],
        options: &ClassifyOptions,
    ) -> Result<Vec<Classification>> {
        let prefix = self.model.input_prefix(options.prefix.as_deref(), None)?;
        let inputs = self.model.encode_texts(texts, prefix)?;
        self.classify_inputs(inputs, options).await
    }

    /// Classifies each pair as one input, such as a premise and a hypothesis.
    #[cfg(not(target_family = "wasm"))]
    pub fn classify_pairs(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &ClassifyOptions,
    ) -> Result<Vec<Classification>> {
        crate::gpu::block_on(self.classify_pairs_async(pairs, options))
    }

    /// The async form of [`classify_pairs`](Self::classify_pairs).
    pub async fn classify_pairs_async(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &ClassifyOptions,
    ) -> Result<Vec<Classification>> {
        let prefix = self.model.input_prefix(options.prefix.as_deref(), None)?;
        let inputs = self.model.encode_text_pairs(pairs, prefix)?;
        self.classify_inputs(inputs, options).await
    }

    fn output(&self) -> Output {
        match self.head() {
            (_, ProblemType::Regression) => Output::Activated(Activation::None),
            ([_, _, ..], ProblemType::SingleLabelClassification) => Output::Softmax,
            _ => Output::Activated(Activation::Sigmoid),
        }
    }

    /// Builds the program for full batches of texts of up to `longest` tokens, without running it.
    pub(crate) async fn prepare(&self, longest: usize, batch_tokens: usize) -> Result<()> {
        let network = &self.model.network;
        let lengths = [longest, batch_tokens];
        self.program.fitting(network, lengths, self.output(), Some(batch_tokens)).await.map(drop)
    }

    async fn classify_inputs(
        &self,
        inputs: Vec<EncoderInput>,
        options: &ClassifyOptions,
    ) -> Result<Vec<Classification>> {
        let labels = self.labels();
        let output = self.output();
        let scores =
            self.program.run(&self.model.network, &inputs, output, options.batch_tokens).await?;
        let classification = |(scores, input): (Vec<f32>, EncoderInput)| {
            let best = index_of_largest(&scores);
            Classification {
                label: labels[best].clone(),
                score: scores[best],
                scores,
                cut_off: input.tokens.was_cut,
                input_tokens: input.tokens.ids.len(),
                unknown_input: input.unknown,
            }
        };
        Ok(scores.into_iter().zip(inputs).map(classification).collect())
    }
}

/// The first, if several are equal.
pub(super) fn index_of_largest(scores: &[f32]) -> usize {
    (0..scores.len()).fold(0, |best, index| if scores[index] > scores[best] { index } else { best })
}

impl std::fmt::Debug for Classifier {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Classifier({:?})", self.model.network.transformer.config)
    }
}
