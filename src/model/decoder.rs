//! The decoder (3.1): a stack of layers, each masked self-attention, attention over the encoder's
//! output, and a feed-forward network.

use super::ModelConfig;
use super::attention::{Context, CrossAttention, SelfAttention};
use super::embedding::Embedding;
use super::feed_forward::FeedForward;
use super::relative_bias::RelativeBias;
use super::residual::{AddAndNorm, FinalNorm, Stream};
use crate::graph::{Batch, Graph, KvCache, Mask, Parameter, Scope, Tensor};

struct DecoderLayer {
    self_attention: SelfAttention,
    self_attention_norm: AddAndNorm,
    /// Absent where there is no encoder.
    cross_attention: Option<(CrossAttention, AddAndNorm)>,
    feed_forward: FeedForward,
    feed_forward_norm: AddAndNorm,
}

impl DecoderLayer {
    fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        Self {
            self_attention: SelfAttention::new(scope.within("self_attention"), config),
            self_attention_norm: AddAndNorm::new(scope.within("self_attention_norm"), config),
            cross_attention: (config.encoder_layers > 0).then(|| {
                let attention = CrossAttention::new(scope.within("cross_attention"), config);
                (attention, AddAndNorm::new(scope.within("cross_attention_norm"), config))
            }),
            feed_forward: FeedForward::new(scope.within("feed_forward"), config),
            feed_forward_norm: AddAndNorm::new(scope.within("feed_forward_norm"), config),
        }
    }

    fn forward(
        &self,
        graph: &mut Graph,
        x: Stream,
        context: &Context,
        past: Option<&KvCache>,
        memory: Option<(&Tensor, &Mask)>,
    ) -> Stream {
        let mut x = self
            .self_attention_norm
            .around(graph, x, |graph, x| self.self_attention.forward(graph, x, context, past));
        if let Some(((attention, norm), (memory, mask))) = self.cross_attention.as_ref().zip(memory)
        {
            x = norm.around(graph, x, |graph, x| attention.forward(graph, x, memory, mask));
        }
        self.feed_forward_norm.around(graph, x, |graph, x| self.feed_forward.forward(graph, x))
    }
}

pub(super) struct Decoder {
    embedding: Embedding,
    relative_bias: Option<RelativeBias>,
    layers: Vec<DecoderLayer>,
    final_norm: FinalNorm,
}

impl Decoder {
    pub fn new(mut scope: Scope, config: &ModelConfig, table: Parameter) -> Self {
        Self {
            embedding: Embedding::new(&mut scope, config, table),
            relative_bias: RelativeBias::new(&mut scope, config, true),
            layers: (0..config.decoder_layers)
                .map(|index| DecoderLayer::new(scope.within(format!("layers.{index}")), config))
                .collect(),
            final_norm: FinalNorm::new(scope.within("final_norm"), config),
        }
    }

    /// What each layer's cross-attention makes of the encoder's output.
    pub fn keys_and_values(&self, graph: &mut Graph, memory: &Tensor) -> Vec<Tensor> {
        let attentions = self.layers.iter().filter_map(|layer| layer.cross_attention.as_ref());
        attentions.map(|(attention, _)| attention.keys_and_values(graph, memory)).collect()
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        batch: &Batch,
        memory: &[Tensor],
        past: &[KvCache],
    ) -> Tensor {
        let (tokens, to_source) = (&batch.target, batch.target.cross_attention_mask(&batch.source));
        let relative_bias = self.relative_bias.as_ref().map(|bias| bias.forward(graph));
        let context = Context { tokens, mask: tokens.causal_mask(), relative_bias };
        let mut x = Stream::from(self.embedding.forward(graph, tokens));
        for (index, layer) in self.layers.iter().enumerate() {
            let memory = memory.get(index).zip(Some(&to_source));
            x = graph.layer(|graph| layer.forward(graph, x, &context, past.get(index), memory));
        }
        self.final_norm.forward(graph, x)
    }
}
