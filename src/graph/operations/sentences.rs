//! Operations on whole sentences: pooling, and the contrastive loss between pooled vectors.

use std::mem::offset_of;

use crate::graph::packed::Row;
use crate::graph::{Graph, Tensor, Tokens};
use crate::kernels::Matrix;
use crate::kernels::contrastive::Contrastive;
use crate::kernels::pooling::{self, Gradient, Pooling};

impl Graph<'_> {
    /// A vector for each row of `sentences`, from the rows of `x` that it is paired with. The
    /// results of several poolings lie side by side.
    pub fn pool(&mut self, x: &Tensor, sentences: &Tokens, poolings: &[Pooling]) -> Tensor {
        let x = x.0.clone();
        let width = x.columns;
        let pooled = self.tensor(sentences.rows(), poolings.len() * width);
        let spans = sentences.field(offset_of!(Row, other));
        let part = move |matrix: &Matrix, index: usize| matrix.slice_columns(index * width, width);
        for (index, &pooling) in poolings.iter().enumerate() {
            pooling::record(&mut self.recorder, pooling, &x, &spans, &part(&pooled, index));
        }

        let output = Tensor(pooled.clone());
        let poolings = poolings.to_vec();
        self.on_backward(move |pass| {
            let Some(d_pooled) = pass.received(&pooled) else { return };
            let d_x = pass.first_destination(&x);
            for (index, pooling) in poolings.into_iter().enumerate() {
                let gradient = if index == 0 { Gradient::Write } else { Gradient::Add };
                let d_part = part(&d_pooled, index);
                pooling::backward(
                    &mut pass.recorder,
                    pooling,
                    [&x, &spans],
                    &d_part,
                    &d_x,
                    gradient,
                );
            }
        });
        output
    }

    /// Stores this pass's `vectors`, an anchor and a positive for each pair, among those of its batch.
    pub fn store_in_batch(&mut self, vectors: &Tensor, batch: &Contrastive) {
        batch.store(&mut self.recorder, &vectors.0);
    }

    /// The contrastive loss of this pass's `vectors`, as `[rows, 2]`, in a training graph. The
    /// batch's other passes must have been [stored](Self::store_in_batch).
    pub fn contrastive_loss(&mut self, vectors: &Tensor, batch: &Contrastive) -> Tensor {
        self.store_in_batch(vectors, batch);
        let losses = self.tensor(vectors.0.rows, 2);
        let pass = self.backward.as_mut().expect("the graph is for training");
        let d_vectors = pass.first_destination(&vectors.0);
        batch.loss_and_gradient(
            &mut self.recorder,
            &vectors.0,
            &pass.loss_scale,
            &losses,
            &d_vectors,
        );
        Tensor(losses)
    }
}
