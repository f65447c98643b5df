//! Multi-head attention (3.2): MultiHead(Q, K, V) = Concat(head₁, …, headₕ)·Wᴼ, where
//! headᵢ = softmax(Q·Wᵢᑫ · (K·Wᵢᴷ)ᵀ / √dₖ) · V·Wᵢⱽ.
//!
//! The projections of all heads are one matrix, and so are those that share an input.

use super::ModelConfig;
use super::linear::Linear;
use crate::graph::{Graph, Heads, KvCache, Mask, Scope, Tensor, Tokens};

fn heads(config: &ModelConfig) -> Heads {
    let head_width = (config.attention_width() / config.heads) as f32;
    Heads {
        count: config.heads,
        scale: if config.design.scales_scores { head_width.sqrt().recip() } else { 1.0 },
    }
}

/// What the self-attention of every layer in a stack is told.
pub(super) struct Context<'a> {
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
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        let (width, inner) = (config.width, config.attention_width());
        Self {
            query_key_value: Linear::new(scope.within("query_key_value"), config, width, 3 * inner),
            heads: heads(config),
            output: Linear::new(scope.within("output"), config, inner, width),
        }
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        x: &Tensor,
        context: &Context,
        past: Option<&KvCache>,
    ) -> Tensor {
        let projected = self.query_key_value.forward(graph, x);
        let (queries, mut keys_and_values) = projected.split_at(projected.width() / 3);
        if let Some(past) = past {
            keys_and_values = graph.append_to_kv_cache(&keys_and_values, context.tokens, past);
        }
        let Context { mask, relative_bias, .. } = context;
        let heads =
            graph.attention(&queries, &keys_and_values, self.heads, mask, relative_bias.as_ref());
        self.output.onto_residual(graph, &heads)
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
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        let (width, inner) = (config.width, config.attention_width());
        Self {
            query: Linear::part_of(scope.within("query"), config, [inner, width], 3 * inner),
            key_value: Linear::part_of(
                scope.within("key_value"),
                config,
                [2 * inner, width],
                3 * inner,
            ),
            heads: heads(config),
            output: Linear::new(scope.within("output"), config, inner, width),
        }
    }

    pub fn keys_and_values(&self, graph: &mut Graph, memory: &Tensor) -> Tensor {
        self.key_value.forward(graph, memory)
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
        self.output.onto_residual(graph, &heads)
    }
}
