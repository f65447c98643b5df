//! The encoder (3.1): a stack of layers, each with self-attention and a feed-forward network.

use super::attention::{SelfAttention, SharedInputs};
use super::audio_embedding::AudioEmbedding;
use super::embedding::Embedding;
use super::feed_forward::FeedForward;
use super::relative_bias::{Direction, RelativeBias};
use super::residual::{AddAndNorm, FinalNorm, ResidualStream};
use super::{ModelConfig, StackConfig};
use crate::graph::{Graph, Parameter, Scope, Tensor, Tokens};

struct EncoderLayer {
    self_attention: SelfAttention,
    self_attention_norm: AddAndNorm,
    feed_forward: FeedForward,
    feed_forward_norm: AddAndNorm,
}

impl EncoderLayer {
    fn new(mut scope: Scope, config: &StackConfig, width: usize) -> Self {
        Self {
            self_attention: SelfAttention::new(scope.within("self_attention"), config, width),
            self_attention_norm: AddAndNorm::new(
                scope.within("self_attention_norm"),
                config,
                width,
            ),
            feed_forward: FeedForward::new(scope.within("feed_forward"), config, width),
            feed_forward_norm: AddAndNorm::new(scope.within("feed_forward_norm"), config, width),
        }
    }

    fn forward(
        &self,
        graph: &mut Graph,
        x: ResidualStream,
        shared: &SharedInputs,
    ) -> ResidualStream {
        let x = self
            .self_attention_norm
            .around(graph, x, |graph, x| self.self_attention.forward(graph, x, shared, None));
        self.feed_forward_norm.around(graph, x, |graph, x| self.feed_forward.forward(graph, x))
    }
}

enum Input {
    Tokens(Embedding),
    Audio(AudioEmbedding),
}

pub(super) struct Encoder {
    input: Input,
    relative_bias: Option<RelativeBias>,
    layers: Vec<EncoderLayer>,
    /// The number of layers to run. It exceeds `layers.len()` if layers share their weights.
    depth: usize,
    final_norm: FinalNorm,
}

impl Encoder {
    pub fn new(
        mut scope: Scope,
        model: &ModelConfig,
        config: &StackConfig,
        token_table: Parameter,
    ) -> Self {
        let width = model.width;
        Self {
            input: match model.mel_bins {
                None => Input::Tokens(Embedding::new(&mut scope, model, config, token_table)),
                Some(bins) => Input::Audio(AudioEmbedding::new(&mut scope, model, config, bins)),
            },
            relative_bias: RelativeBias::new(&mut scope, config, Direction::Bidirectional),
            layers: (0..config.distinct_layers.unwrap_or(config.layers))
                .map(|index| {
                    EncoderLayer::new(scope.within(format!("layers.{index}")), config, width)
                })
                .collect(),
            depth: config.layers,
            final_norm: FinalNorm::new(scope.within("final_norm"), config, width),
        }
    }

    pub fn forward(&self, graph: &mut Graph, tokens: &Tokens) -> Tensor {
        let relative_bias = self.relative_bias.as_ref().map(|bias| bias.forward(graph));
        let shared = SharedInputs { tokens, mask: tokens.bidirectional_mask(), relative_bias };
        let mut x = ResidualStream::from(match &self.input {
            Input::Tokens(embedding) => embedding.forward(graph, tokens),
            Input::Audio(embedding) => embedding.forward(graph, tokens),
        });
        for index in 0..self.depth {
            let layer = &self.layers[index * self.layers.len() / self.depth];
            x = graph.layer(|graph| layer.forward(graph, x, &shared));
        }
        self.final_norm.forward(graph, x)
    }
}
