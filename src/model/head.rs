//! A task head: it pools each input's hidden states into one vector, passes that through dense
//! layers, and ends in a sentence embedding or in a logit for each label.
//!
//! This covers the sequence classifiers of `transformers`, and the Pooling, Dense and Normalize
//! modules of sentence-transformers.

use serde::{Deserialize, Serialize};

use super::linear::Linear;
use crate::graph::{Activation, Graph, Pooling, Scope, Tensor, Tokens};

/// Saved models hold the names of these types' fields and variants, so they may not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HeadConfig {
    /// The results of several poolings are concatenated.
    pub poolings: Vec<Pooling>,
    pub dense: Vec<DenseConfig>,
    pub output: HeadOutput,
}

/// `activation(x · Wᵀ + b)`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DenseConfig {
    /// The number of outputs.
    pub width: usize,
    pub bias: bool,
    pub activation: Activation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum HeadOutput {
    /// Sentence embeddings. With `normalize`, they are meant to be scaled to a length of 1.
    Vectors { normalize: bool },
    /// One more linear layer, with an output for each label.
    Logits { labels: Vec<String>, problem_type: ProblemType },
}

impl Default for HeadOutput {
    fn default() -> Self {
        Self::Vectors { normalize: false }
    }
}

/// What a classifier's logits mean. The names are those of `problem_type` in `transformers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProblemType {
    /// Exactly one label is right.
    SingleLabelClassification,
    /// Each label is right or wrong on its own.
    MultiLabelClassification,
    /// Each logit is a predicted quantity.
    Regression,
}

impl HeadConfig {
    /// The head of a model that has none of its own: the mean of the hidden states.
    pub fn mean_pooling() -> Self {
        Self { poolings: vec![Pooling::Mean], ..Self::default() }
    }

    /// The width of the pooled vector after the dense layers, in a model of this `width`.
    pub fn vector_width(&self, width: usize) -> usize {
        self.dense.last().map_or(self.poolings.len() * width, |dense| dense.width)
    }

    /// A classifier's labels, in the order of its logits.
    pub fn labels(&self) -> Option<&[String]> {
        match &self.output {
            HeadOutput::Logits { labels, .. } => Some(labels),
            HeadOutput::Vectors { .. } => None,
        }
    }
}

pub(super) struct Head {
    poolings: Vec<Pooling>,
    dense: Vec<(Linear, Activation)>,
    classifier: Option<Linear>,
}

impl Head {
    pub fn new(mut scope: Scope, config: &HeadConfig, model_width: usize) -> Self {
        let mut width = config.poolings.len() * model_width;
        let mut dense = Vec::new();
        for (index, layer) in config.dense.iter().enumerate() {
            let scope = scope.within(format!("dense.{index}"));
            dense.push((Linear::in_head(scope, width, layer.width, layer.bias), layer.activation));
            width = layer.width;
        }
        let classifier = config
            .labels()
            .map(|labels| Linear::in_head(scope.within("classifier"), width, labels.len(), true));
        Self { poolings: config.poolings.clone(), dense, classifier }
    }

    /// Gives a row for each row of `inputs`. `pooling` replaces the head's only pooling.
    pub fn forward(
        &self,
        graph: &mut Graph,
        hidden: &Tensor,
        inputs: &Tokens,
        pooling: Option<Pooling>,
    ) -> Tensor {
        let poolings = if pooling.is_some() { pooling.as_slice() } else { &self.poolings };
        assert_eq!(poolings.len(), self.poolings.len(), "the pooled vector would change its width");
        // There is only one row for each input here, so f16 would save nothing.
        graph.in_f32(|graph| {
            let vectors = self.vectors(graph, hidden, inputs, poolings);
            match &self.classifier {
                Some(classifier) => classifier.forward(graph, &vectors),
                None => vectors,
            }
        })
    }

    /// A classifier's cross-entropy against the label of each row of `inputs`.
    pub fn losses(
        &self,
        graph: &mut Graph,
        hidden: &Tensor,
        inputs: &Tokens,
        smoothing: f32,
    ) -> Tensor {
        let classifier = self.classifier.as_ref().expect("the head is a classifier's");
        graph.in_f32(|graph| {
            let vectors = self.vectors(graph, hidden, inputs, &self.poolings);
            let vectors = graph.dropout(&vectors);
            graph.projected_cross_entropy(&vectors, classifier.parameters(), inputs, smoothing)
        })
    }

    fn vectors(
        &self,
        graph: &mut Graph,
        hidden: &Tensor,
        inputs: &Tokens,
        poolings: &[Pooling],
    ) -> Tensor {
        let mut x = graph.pool(hidden, inputs, poolings);
        for (linear, activation) in &self.dense {
            x = linear.forward(graph, &x);
            x = graph.activate(&x, *activation);
        }
        x
    }
}
