//! Attention, and the key/value cache that lets a decoder attend to the tokens of earlier steps.

use std::mem::offset_of;

use crate::graph::packed::Row;
use crate::graph::{Graph, Mask, Tensor, Tokens};
use crate::kernels::attention::{self, Attention, Gradients};
use crate::kernels::{Matrix, cache};

/// One layer's key/value cache, `[rows, 2 · width]`.
#[derive(Clone)]
pub(crate) struct KvCache(Matrix);

impl KvCache {
    pub fn declare(rows: usize, width: usize) -> Self {
        Self(Matrix::declare(rows, 2 * width))
    }

    pub fn contents(&self) -> Tensor {
        Tensor(self.0.clone())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Heads {
    pub count: usize,
    pub scale: f32,
}

impl Graph<'_> {
    /// `softmax(Q · Kᵀ · scale + bias) · V` for each head, with the heads' outputs side by side.
    /// `bias` has a column for each head, and a row for each distance from a query to a key.
    pub fn attention(
        &mut self,
        queries: &Tensor,
        keys_and_values: &Tensor,
        heads: Heads,
        mask: &Mask,
        bias: Option<&Tensor>,
    ) -> Tensor {
        let operation = Attention {
            queries: queries.0.clone(),
            keys_and_values: keys_and_values.0.clone(),
            mask: mask.clone(),
            bias: bias.map(|bias| bias.0.clone()),
            heads: heads.count,
            scale: heads.scale,
            output: self.recorder.scratch_as(queries.0.format, queries.0.rows, queries.width()),
        };
        let (saved, output) =
            (operation.forward(&mut self.recorder), Tensor(operation.output.clone()));
        if let Some(kept) = self
            .cross_attention_weights
            .as_mut()
            .filter(|_| queries.0.rows != keys_and_values.0.rows)
        {
            kept.push(Tensor(saved.matrix.clone()));
        }
        self.on_backward(move |pass| {
            let Some(output) = pass.received(&operation.output) else { return };
            let bias = operation.bias.as_ref().filter(|bias| !pass.is_frozen(bias));
            let gradients = Gradients {
                output,
                queries: pass.first_destination(&operation.queries),
                keys_and_values: pass.destination(&operation.keys_and_values),
                adds_to_bias: bias.is_some_and(|bias| pass.received(bias).is_some()),
                bias: bias.map(|bias| pass.destination(bias)),
            };
            operation.backward(&mut pass.recorder, &saved, &gradients);
        });
        output
    }

    /// Records with the unfused variant, and returns the weights of each cross-attention, as
    /// `[queries · heads, longest]`.
    pub fn cross_attention_weights(&mut self, record: impl FnOnce(&mut Self)) -> Vec<Matrix> {
        let unfused = &attention::OPERATION.variants[0];
        self.recorder.device = self.recorder.device.with_variant(&attention::OPERATION, unfused);
        self.cross_attention_weights = Some(Vec::new());
        record(self);
        let weights = self.cross_attention_weights.take().unwrap_or_default();
        weights.iter().map(|weights| self.keep(weights)).collect()
    }

    /// Copies each token's row to its place in the cache. Returns all that the cache holds.
    pub fn append_to_kv_cache(
        &mut self,
        keys_and_values: &Tensor,
        tokens: &Tokens,
        cache: &KvCache,
    ) -> Tensor {
        let places = tokens.field(offset_of!(Row, cache_row));
        let first_launch = self.recorder.launches.len();
        cache::store(&mut self.recorder, &keys_and_values.0, &places, &cache.0);
        if let Some(fusions) = &mut self.fusions {
            let launches = first_launch..self.recorder.launches.len();
            fusions.note_cache_store(&keys_and_values.0, &places, &cache.0, launches);
        }
        cache.contents()
    }
}
