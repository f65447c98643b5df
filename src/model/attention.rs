//! Multi-head attention (3.2): MultiHead(Q, K, V) = Concat(head₁, …, headₕ)·Wᴼ, where
//! headᵢ = softmax(Q·Wᵢᑫ · (K·Wᵢᴷ)ᵀ / √dₖ) · V·Wᵢⱽ.
//!
//! The projections of all heads are fused into one matrix, and so are those of Q, K and V where
//! they have the same input.

use super::StackConfig;
use super::linear::Linear;
use crate::graph::{Graph, Heads, KvCache, Mask, Scope, Tensor, Tokens};

fn heads(config: &StackConfig, width: usize) -> Heads {
    let head_width = (config.attention_width(width) / config.heads) as f32;
    Heads {
        count: config.heads,
        scale: if config.scales_scores { head_width.sqrt().recip() } else { 1.0 },
    }
}

/// The inputs to self-attention that are the same in every layer of a stack.
pub(super) struct SharedInputs<'a> {
    pub tokens: &'a Tokens,
    pub mask: Mask,
    pub relative_bias: Option<Tensor>,
}

/// Queries, keys and values all come from one sequence (3.2.3).
pub(super) struct SelfAttention {
    query_key_value: Linear,
    heads: Heads,
    output: Linear,
}

impl SelfAttention {
    pub fn new(mut scope: Scope, config: &StackConfig, width: usize) -> Self {
        let inner = config.attention_width(width);
        Self {
            query_key_value: Linear::new(scope.within("query_key_value"), config, width, 3 * inner),
            heads: heads(config, width),
            output: Linear::new(scope.within("output"), config, inner, width),
        }
    }

    /// With a key/value cache, the keys and values of `x` are appended to it, and the queries
    /// attend to the cached tokens too.
    pub fn forward(
        &self,
        graph: &mut Graph,
        x: &Tensor,
        shared: &SharedInputs,
        kv_cache: Option<&KvCache>,
    ) -> Tensor {
        let SharedInputs { tokens, mask, relative_bias } = shared;
        let projected = self.query_key_value.forward(graph, x);
        let (queries, mut keys_and_values) = projected.split_at(projected.width() / 3);
        if let Some(kv_cache) = kv_cache {
            keys_and_values = graph.append_to_kv_cache(&keys_and_values, tokens, kv_cache);
        }
        let heads =
            graph.attention(&queries, &keys_and_values, self.heads, mask, relative_bias.as_ref());
        self.output.forward_to_residual(graph, &heads)
    }
}

/// Queries come from the decoder, and keys and values from the encoder's output (3.2.3).
pub(super) struct CrossAttention {
    query: Linear,
    key_value: Linear,
    heads: Heads,
    output: Linear,
}

impl CrossAttention {
    pub fn new(mut scope: Scope, config: &StackConfig, width: usize) -> Self {
        let inner = config.attention_width(width);
        // Q, K and V are initialized as if they were one matrix, as in self-attention.
        let fan_out = 3 * inner;
        let mut part = |name, outputs| {
            Linear::with_fan_out(scope.within(name), config, width, outputs, fan_out)
        };
        Self {
            query: part("query", inner),
            key_value: part("key_value", 2 * inner),
            heads: heads(config, width),
            output: Linear::new(scope.within("output"), config, inner, width),
        }
    }

    /// `[source tokens, 2 · attention width]`
    pub fn keys_and_values(&self, graph: &mut Graph, encoder_output: &Tensor) -> Tensor {
        self.key_value.forward(graph, encoder_output)
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        x: &Tensor,
        keys_and_values: &Tensor,
        mask: &Mask,
    ) -> Tensor {
        let queries = self.query.forward(graph, x);
        let heads = graph.attention(&queries, keys_and_values, self.heads, mask, None);
        self.output.forward_to_residual(graph, &heads)
    }
}
