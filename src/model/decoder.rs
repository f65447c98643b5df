//! The decoder (3.1): a stack of layers, each masked self-attention, attention over the encoder's
//! output, and a feed-forward network.

use super::ModelConfig;
use super::attention::{CrossAttention, SelfAttention};
use super::feed_forward::FeedForward;
use super::residual::{AddAndNorm, FinalNorm, Stream};
use crate::graph::{Batch, Cache, Graph, Scope, Tensor};

struct DecoderLayer {
    self_attention: SelfAttention,
    self_attention_norm: AddAndNorm,
    cross_attention: CrossAttention,
    cross_attention_norm: AddAndNorm,
    feed_forward: FeedForward,
    feed_forward_norm: AddAndNorm,
}

impl DecoderLayer {
    fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        Self {
            self_attention: SelfAttention::new(scope.within("self_attention"), config),
            self_attention_norm: AddAndNorm::new(scope.within("self_attention_norm"), config),
            cross_attention: CrossAttention::new(scope.within("cross_attention"), config),
            cross_attention_norm: AddAndNorm::new(scope.within("cross_attention_norm"), config),
            feed_forward: FeedForward::new(scope.within("feed_forward"), config),
            feed_forward_norm: AddAndNorm::new(scope.within("feed_forward_norm"), config),
        }
    }

    fn forward(
        &self,
        graph: &mut Graph,
        x: Stream,
        batch: &Batch,
        memory: &Tensor,
        past: Option<&Cache>,
    ) -> Stream {
        let Batch { source, target } = batch;
        let x = self.self_attention_norm.around(graph, x, |graph, x| {
            self.self_attention.forward(
                graph,
                x,
                &target.up_to_itself(),
                past.map(|cache| (target, cache)),
            )
        });
        let x = self.cross_attention_norm.around(graph, x, |graph, x| {
            self.cross_attention.forward(graph, x, memory, &target.paired_sentence(source))
        });
        self.feed_forward_norm.around(graph, x, |graph, x| self.feed_forward.forward(graph, x))
    }
}

pub(super) struct Decoder {
    layers: Vec<DecoderLayer>,
    final_norm: FinalNorm,
}

impl Decoder {
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        let layer = |index| DecoderLayer::new(scope.within(format!("layers.{index}")), config);
        Self {
            layers: (0..config.decoder_layers).map(layer).collect(),
            final_norm: FinalNorm::new(scope.within("final_norm"), config),
        }
    }

    /// What each layer's cross-attention makes of the encoder's output.
    pub fn keys_and_values(&self, graph: &mut Graph, memory: &Tensor) -> Vec<Tensor> {
        self.layers
            .iter()
            .map(|layer| layer.cross_attention.keys_and_values(graph, memory))
            .collect()
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        embedded: Tensor,
        batch: &Batch,
        memory: &[Tensor],
        past: Option<&[Cache]>,
    ) -> Tensor {
        let mut x = Stream::from(embedded);
        for (index, layer) in self.layers.iter().enumerate() {
            x = layer.forward(graph, x, batch, &memory[index], past.map(|past| &past[index]));
        }
        self.final_norm.forward(graph, x)
    }
}
