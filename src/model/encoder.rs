//! The encoder (3.1): a stack of layers, each self-attention and then a feed-forward network.

use super::ModelConfig;
use super::attention::SelfAttention;
use super::feed_forward::FeedForward;
use super::residual::{AddAndNorm, FinalNorm, Stream};
use crate::graph::{Batch, Graph, Scope, Tensor};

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

    fn forward(&self, graph: &mut Graph, x: Stream, batch: &Batch) -> Stream {
        let x = self.self_attention_norm.around(graph, x, |graph, x| {
            self.self_attention.forward(graph, x, &batch.source.whole_sentence(), None)
        });
        self.feed_forward_norm.around(graph, x, |graph, x| self.feed_forward.forward(graph, x))
    }
}

pub(super) struct Encoder {
    layers: Vec<EncoderLayer>,
    final_norm: FinalNorm,
}

impl Encoder {
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        let layer = |index| EncoderLayer::new(scope.within(format!("layers.{index}")), config);
        Self {
            layers: (0..config.encoder_layers).map(layer).collect(),
            final_norm: FinalNorm::new(scope.within("final_norm"), config),
        }
    }

    pub fn forward(&self, graph: &mut Graph, embedded: Tensor, batch: &Batch) -> Tensor {
        let mut x = Stream::from(embedded);
        for layer in &self.layers {
            x = layer.forward(graph, x, batch);
        }
        self.final_norm.forward(graph, x)
    }
}
