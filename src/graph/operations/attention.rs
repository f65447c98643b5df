//! Attention, and the caches that let a decoder attend to what it computed in earlier runs.

use crate::graph::{Graph, Mask, Tensor, Tokens};
use crate::kernels::attention::{Attention, Gradients};
use crate::kernels::{Matrix, cache};

/// Keys and values that outlive a run, `[rows, 2 · width]`.
#[derive(Clone)]
pub(crate) struct Cache(Matrix);

impl Cache {
    pub fn declare(rows: usize, width: usize) -> Self {
        Self(Matrix::declare(rows, 2 * width))
    }

    pub fn contents(&self) -> Tensor {
        Tensor(self.0.clone())
    }
}

impl Graph<'_> {
    /// `softmax(Q · Kᵀ · scale) · V` for each head, with the heads' outputs side by side.
    pub fn attention(
        &mut self,
        queries: &Tensor,
        keys_and_values: &Tensor,
        heads: usize,
        scale: f32,
        mask: &Mask,
    ) -> Tensor {
        let operation = Attention {
            queries: queries.0.clone(),
            keys_and_values: keys_and_values.0.clone(),
            mask: mask.clone(),
            bias: None,
            heads,
            scale,
            output: self.tensor(queries.0.rows, queries.width()),
        };
        let (saved, output) =
            (operation.forward(&mut self.recorder), Tensor(operation.output.clone()));
        self.on_backward(move |pass| {
            let Some(output) = pass.received(&operation.output) else { return };
            let gradients = Gradients {
                output,
                queries: pass.first_destination(&operation.queries),
                keys_and_values: pass.destination(&operation.keys_and_values),
                bias: None,
            };
            operation.backward(&mut pass.recorder, &saved, &gradients);
        });
        output
    }

    /// Copies each token's row to its place in the cache. Returns all that the cache holds.
    pub fn remember(&mut self, keys_and_values: &Tensor, tokens: &Tokens, cache: &Cache) -> Tensor {
        cache::store(&mut self.recorder, &keys_and_values.0, &tokens.cache_rows(), &cache.0);
        cache.contents()
    }
}
