//! Attention, and the caches that let a decoder attend to what it computed in earlier runs.

use crate::graph::{Graph, Mask, Tensor};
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
        let (rows, width) = (queries.0.rows, queries.width());
        let (keys, values) = keys_and_values.split_at(width);
        let operation = Attention {
            queries: queries.0.clone(),
            keys: keys.0,
            values: values.0,
            query_spans: mask.query_spans.clone(),
            heads,
            scale,
            causal: mask.causal,
            output: self.tensor(rows, width),
            statistics: self.tensor(rows, 2 * heads),
        };
        operation.forward(&mut self.recorder);

        let (output, key_spans) = (Tensor(operation.output.clone()), mask.key_spans.clone());
        self.on_backward(move |pass| {
            let Some(output) = pass.received(&operation.output) else { return };
            let gradients = Gradients {
                output,
                queries: pass.first_destination(&operation.queries),
                keys: pass.destination(&operation.keys),
                values: pass.destination(&operation.values),
            };
            operation.backward(&mut pass.recorder, &key_spans, &gradients);
        });
        output
    }

    /// Copies each row into the cache, to its position within the span that `mask` gives it.
    /// Returns all that the cache holds.
    pub fn remember(&mut self, keys_and_values: &Tensor, mask: &Mask, cache: &Cache) -> Tensor {
        cache::store(&mut self.recorder, &keys_and_values.0, &mask.query_spans, &cache.0);
        cache.contents()
    }
}
