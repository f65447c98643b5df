//! The ends of a model: the loss in training and scoring, and the choice of a token in decoding.

use super::linear::{add_weight_gradient, input_gradient, project};
use crate::graph::{Activation, Graph, Parameter, Tensor, Tokens};
use crate::kernels::cross_entropy::CrossEntropy;
use crate::kernels::{Matrix, best_token, column_sums};

/// The most logits that exist at once: 64 MiB.
const CHUNK_WORDS: usize = 1 << 24;

impl Graph<'_> {
    /// The cross-entropy of `softmax(hidden · projectionᵀ)` against each token's label, as
    /// `[tokens, 2]`: with smoothing, and without.
    ///
    /// It works through chunks of rows, so `[tokens, vocabulary]` never exists whole. In training
    /// each chunk yields its gradients straight away, and its logits are never computed again.
    pub fn projected_cross_entropy(
        &mut self,
        hidden: &Tensor,
        projection: Parameter,
        tokens: &Tokens,
        smoothing: f32,
    ) -> Tensor {
        let (hidden, classes) = (&hidden.0, self.weights.rows(projection));
        let weight = self.weights.shards(projection);
        let losses = self.tensor(hidden.rows, 2);
        let gradients = self
            .backward
            .as_mut()
            .map(|pass| (pass.first_destination(hidden), pass.gradients.shards(projection)));

        let chunk_words = CHUNK_WORDS.min(self.recorder.device.gpu().max_buffer_words);
        let chunk_rows = (chunk_words / Matrix::padded(classes)).max(1);
        // Whole tiles, where there is room for some.
        let chunk_rows = if chunk_rows > 128 { chunk_rows / 128 * 128 } else { chunk_rows };
        for first in (0..hidden.rows.capacity()).step_by(chunk_rows) {
            let chunk = |matrix: &Matrix| matrix.slice_rows(first, chunk_rows);
            let (recorder, hidden) = (&mut self.recorder, chunk(hidden));
            let logits = recorder.scratch(hidden.rows, classes);
            project(recorder, &hidden, &weight, None, Activation::None, &logits);
            let (labels, losses) = (&chunk(&tokens.labels()), &chunk(&losses));
            CrossEntropy {
                logits: &logits,
                labels,
                losses,
                smoothing,
                loss_scale: self.backward.as_ref().map(|pass| &pass.loss_scale),
            }
            .record(recorder);
            if let Some((d_hidden, d_weight)) = &gradients {
                input_gradient(recorder, &logits, &weight, &chunk(d_hidden), false);
                add_weight_gradient(recorder, &hidden, &logits, d_weight);
            }
        }
        Tensor(losses)
    }

    /// Adds the rows of `values` to a running `total`, which stays on the device.
    pub fn add_to_total(&mut self, values: &Tensor, total: &Matrix) {
        column_sums::add(&mut self.recorder, &values.0, total);
    }

    /// `[tokens, 2]`: each row's likeliest token, and its log-probability.
    pub fn best_token(&mut self, logits: &Tensor) -> Tensor {
        let best = self.tensor(logits.0.rows, 2);
        best_token::record(&mut self.recorder, &logits.0, &best);
        Tensor(best)
    }
}
