//! Multi-head attention (3.2): MultiHead(Q, K, V) = Concat(head₁, …, headₕ)·Wᴼ, where
//! headᵢ = softmax(Q·Wᵢᑫ · (K·Wᵢᴷ)ᵀ / √dₖ) · V·Wᵢⱽ.
//!
//! The projections of all heads are one matrix, and so are those that share an input.

use super::ModelConfig;
use super::linear::Linear;
use crate::graph::{Cache, Graph, Mask, Scope, Tensor, Tokens};

/// What follows the input projections.
struct Heads {
    count: usize,
    output: Linear,
}

impl Heads {
    fn new(scope: &mut Scope, config: &ModelConfig) -> Self {
        Self {
            count: config.heads,
            output: Linear::new(scope.within("output"), config.width, config.width),
        }
    }

    fn attend(
        &self,
        graph: &mut Graph,
        queries: &Tensor,
        keys_and_values: &Tensor,
        mask: &Mask,
    ) -> Tensor {
        let scale = 1.0 / ((queries.width() / self.count) as f32).sqrt();
        let heads = graph.attention(queries, keys_and_values, self.count, scale, mask);
        self.output.forward(graph, &heads)
    }
}

/// Queries, keys and values all come from one sequence (3.2.3).
pub(super) struct SelfAttention {
    query_key_value: Linear,
    heads: Heads,
}

impl SelfAttention {
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        Self {
            query_key_value: Linear::new(
                scope.within("query_key_value"),
                config.width,
                3 * config.width,
            ),
            heads: Heads::new(&mut scope, config),
        }
    }

    pub fn forward(
        &self,
        graph: &mut Graph,
        x: &Tensor,
        mask: &Mask,
        past: Option<(&Tokens, &Cache)>,
    ) -> Tensor {
        let (queries, mut keys_and_values) =
            self.query_key_value.forward(graph, x).split_at(x.width());
        if let Some((tokens, cache)) = past {
            keys_and_values = graph.remember(&keys_and_values, tokens, cache);
        }
        self.heads.attend(graph, &queries, &keys_and_values, mask)
    }
}

/// Queries come from the decoder, and keys and values from the encoder's output (3.2.3).
pub(super) struct CrossAttention {
    query: Linear,
    key_value: Linear,
    heads: Heads,
}

impl CrossAttention {
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        let width = config.width;
        Self {
            query: Linear::part_of(scope.within("query"), width, width, 3 * width),
            key_value: Linear::part_of(scope.within("key_value"), width, 2 * width, 3 * width),
            heads: Heads::new(&mut scope, config),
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
        self.heads.attend(graph, &queries, keys_and_values, mask)
    }
}
