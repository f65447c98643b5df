//! The decoder (3.1): a stack of layers, each with self-attention under a causal mask,
//! cross-attention to the encoder's output, and a feed-forward network.

use super::attention::{CrossAttention, SelfAttention, SharedInputs};
use super::embedding::Embedding;
use super::feed_forward::FeedForward;
use super::relative_bias::{Direction, RelativeBias};
use super::residual::{AddAndNorm, FinalNorm, ResidualStream};
use super::{ModelConfig, StackConfig};
use crate::graph::{Batch, Graph, KvCache, Mask, Parameter, Scope, Tensor};

struct DecoderLayer {
    self_attention: SelfAttention,
    self_attention_norm: AddAndNorm,
    /// `None` in a decoder-only model.
    cross_attention: Option<(CrossAttention, AddAndNorm)>,
    feed_forward: FeedForward,
    feed_forward_norm: AddAndNorm,
}

impl DecoderLayer {
    fn new(mut scope: Scope, model: &ModelConfig, config: &StackConfig) -> Self {
        let width = model.width;
        Self {
            self_attention: SelfAttention::new(scope.within("self_attention"), config, width),
            self_attention_norm: AddAndNorm::new(
                scope.within("self_attention_norm"),
                config,
                width,
            ),
            cross_attention: model.encoder.is_some().then(|| {
                let attention = CrossAttention::new(scope.within("cross_attention"), config, width);
                (attention, AddAndNorm::new(scope.within("cross_attention_norm"), config, width))
            }),
            feed_forward: FeedForward::new(scope.within("feed_forward"), config, width),
            feed_forward_norm: AddAndNorm::new(scope.within("feed_forward_norm"), config, width),
        }
    }

    fn forward(
        &self,
        graph: &mut Graph,
        x: ResidualStream,
        shared: &SharedInputs,
        kv_cache: Option<&KvCache>,
        cross_attention_kv: Option<&Tensor>,
        source_mask: &Mask,
    ) -> ResidualStream {
        let mut x = self
            .self_attention_norm
            .around(graph, x, |graph, x| self.self_attention.forward(graph, x, shared, kv_cache));
        if let Some((attention, norm)) = &self.cross_attention
            && let Some(keys_and_values) = cross_attention_kv
        {
            x = norm.around(graph, x, |graph, x| {
                attention.forward(graph, x, keys_and_values, source_mask)
            });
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
    pub fn new(
        mut scope: Scope,
        model: &ModelConfig,
        config: &StackConfig,
        token_table: Parameter,
    ) -> Self {
        Self {
            embedding: Embedding::new(&mut scope, model, config, token_table),
            relative_bias: RelativeBias::new(&mut scope, config, Direction::Causal),
            layers: (0..config.layers)
                .map(|index| {
                    DecoderLayer::new(scope.within(format!("layers.{index}")), model, config)
                })
                .collect(),
            final_norm: FinalNorm::new(scope.within("final_norm"), config, model.width),
        }
    }

    /// The keys and values of each layer's cross-attention.
    pub fn cross_attention_kv(&self, graph: &mut Graph, encoder_output: &Tensor) -> Vec<Tensor> {
        let attentions = self.layers.iter().filter_map(|layer| layer.cross_attention.as_ref());
        attentions.map(|(attention, _)| attention.keys_and_values(graph, encoder_output)).collect()
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        batch: &Batch,
        cross_attention_kv: &[Tensor],
        kv_caches: &[KvCache],
    ) -> Tensor {
        let tokens = &batch.target;
        let source_mask = tokens.cross_attention_mask(&batch.source);
        let relative_bias = self.relative_bias.as_ref().map(|bias| bias.forward(graph));
        let shared = SharedInputs { tokens, mask: tokens.causal_mask(), relative_bias };
        let mut x = ResidualStream::from(self.embedding.forward(graph, tokens));
        for (index, layer) in self.layers.iter().enumerate() {
            let kv_cache = kv_caches.get(index);
            let cross_kv = cross_attention_kv.get(index);
            x = graph
                .layer(|graph| layer.forward(graph, x, &shared, kv_cache, cross_kv, &source_mask));
        }
        self.final_norm.forward(graph, x)
    }
}
