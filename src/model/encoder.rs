//! The encoder (3.1): a stack of layers, each self-attention and then a feed-forward network.

use super::ModelConfig;
use super::attention::{Context, SelfAttention};
use super::embedding::Embedding;
use super::feed_forward::FeedForward;
use super::relative_bias::RelativeBias;
use super::residual::{AddAndNorm, FinalNorm, Stream};
use crate::graph::{Graph, Parameter, Scope, Tensor, Tokens};

struct EncoderLayer {
    self_attention: SelfAttention,
    self_attention_norm: AddAndNorm,
    feed_forward: FeedForward,
    feed_forward_norm: AddAndNorm,
}

impl EncoderLayer {
    fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        Self {
            self_attention: SelfAttention::new(scope.within("self_attention"), config),
            self_attention_norm: AddAndNorm::new(scope.within("self_attention_norm"), config),
            feed_forward: FeedForward::new(scope.within("feed_forward"), config),
            feed_forward_norm: AddAndNorm::new(scope.within("feed_forward_norm"), config),
        }
    }

    fn forward(&self, graph: &mut Graph, x: Stream, context: &Context) -> Stream {
        let x = self
            .self_attention_norm
            .around(graph, x, |graph, x| self.self_attention.forward(graph, x, context, None));
        self.feed_forward_norm.around(graph, x, |graph, x| self.feed_forward.forward(graph, x))
    }
}

pub(super) struct Encoder {
    embedding: Embedding,
    relative_bias: Option<RelativeBias>,
    layers: Vec<EncoderLayer>,
    /// More than there are layers, where those are shared.
    depth: usize,
    final_norm: FinalNorm,
}

impl Encoder {
    pub fn new(mut scope: Scope, config: &ModelConfig, table: Parameter) -> Self {
        let distinct = config.design.distinct_layers.unwrap_or(config.encoder_layers);
        Self {
            embedding: Embedding::new(&mut scope, config, table),
            relative_bias: RelativeBias::new(&mut scope, config, false),
            layers: (0..distinct)
                .map(|index| EncoderLayer::new(scope.within(format!("layers.{index}")), config))
                .collect(),
            depth: config.encoder_layers,
            final_norm: FinalNorm::new(scope.within("final_norm"), config),
        }
    }

    pub fn forward(&self, graph: &mut Graph, tokens: &Tokens) -> Tensor {
        let relative_bias = self.relative_bias.as_ref().map(|bias| bias.forward(graph));
        let context = Context { tokens, mask: tokens.bidirectional_mask(), relative_bias };
        let mut x = Stream::from(self.embedding.forward(graph, tokens));
        for index in 0..self.depth {
            let layer = &self.layers[index * self.layers.len() / self.depth];
            x = graph.layer(|graph| layer.forward(graph, x, &context));
        }
        self.final_norm.forward(graph, x)
    }
}
