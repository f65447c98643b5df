//! A model's outputs: the cross-entropy loss, probabilities, and the choice of the next token.

use std::mem::offset_of;

use super::linear::{add_parameter_gradients, input_gradient, project};
use crate::graph::packed::Row;
use crate::graph::{Activation, Graph, Parameter, Tensor, Tokens};
use crate::kernels::cross_entropy::CrossEntropy;
use crate::kernels::matmul::Epilogue;
use crate::kernels::softmax::Softmax;
use crate::kernels::top_k::Strategies;
use crate::kernels::{Matrix, column_sums};

/// The most logits that exist at once: 64 MiB.
const CHUNK_WORDS: usize = 1 << 24;

impl Graph<'_> {
    /// The cross-entropy of `softmax(hidden · projectionᵀ + bias)` against each token's label, as
    /// `[tokens, 2]`: with smoothing, and without.
    ///
    /// It works through chunks of rows, so `[tokens, vocabulary]` never exists whole. In training
    /// each chunk yields its gradients straight away, and its logits are never computed again.
    pub fn projected_cross_entropy(
        &mut self,
        hidden: &Tensor,
        (projection, bias): (Parameter, Option<Parameter>),
        tokens: &Tokens,
        smoothing: f32,
    ) -> Tensor {
        let (hidden, classes) = (&hidden.0, self.weights.rows(projection));
        let weight = self.weight_operand(projection);
        let operand = self.operand(hidden);
        let bias_values = bias.map(|bias| self.weights.vector(bias));
        let d_bias =
            self.backward.as_mut().zip(bias).and_then(|(pass, bias)| pass.vector_gradient(bias));
        let losses = self.tensor(hidden.rows, 2);
        let gradients = self
            .backward
            .as_mut()
            .map(|pass| (pass.first_destination(hidden), pass.gradient(projection)));

        let chunk_words = CHUNK_WORDS.min(self.recorder.device.gpu().max_buffer_words);
        let chunk_rows = (chunk_words / Matrix::padded(classes)).max(1);
        // Round down to whole matmul tiles, if a chunk is larger than one.
        let chunk_rows = if chunk_rows > 128 { chunk_rows / 128 * 128 } else { chunk_rows };
        for first in (0..hidden.rows.capacity()).step_by(chunk_rows) {
            let chunk = |matrix: &Matrix| matrix.slice_rows(first, chunk_rows);
            let hidden = chunk(&operand);
            let d_logits_f16 = self.f16_tensor(hidden.rows, classes);
            let recorder = &mut self.recorder;
            let logits = recorder.scratch(hidden.rows, classes);
            project(recorder, &hidden, &weight, bias_values.as_ref(), Activation::None, &logits);
            let (labels, losses) = (&chunk(&tokens.field(offset_of!(Row, label))), &chunk(&losses));
            CrossEntropy {
                logits: &logits,
                labels,
                losses,
                smoothing,
                loss_scale: self.backward.as_ref().map(|pass| &pass.loss_scale),
                d_logits_f16: d_logits_f16.as_ref(),
            }
            .record(recorder);
            if let Some((d_hidden, d_weight)) = &gradients {
                let d_logits = d_logits_f16.unwrap_or(logits);
                input_gradient(recorder, &d_logits, &weight, &chunk(d_hidden), Epilogue::default());
                add_parameter_gradients(recorder, &hidden, &d_logits, d_weight, d_bias.as_ref());
            }
        }
        Tensor(losses)
    }

    /// Adds the rows of `values` to a running `total`, which stays on the device.
    pub fn add_to_total(&mut self, values: &Tensor, total: &Matrix) {
        column_sums::add(&mut self.recorder, &values.0, total);
    }

    /// `[tokens, 2 · candidates]`: tokens that may come next, each with its log-probability.
    pub fn choose_tokens(
        &mut self,
        logits: &Tensor,
        tokens: &Tokens,
        strategies: Strategies,
    ) -> Tensor {
        let choices = self.tensor(logits.0.rows, 2 * strategies.candidates());
        let edits = tokens.list.as_ref().expect("the batch is for decoding");
        let requests = tokens.field(offset_of!(Row, request));
        strategies.record(&mut self.recorder, &logits.0, [&requests, edits], &choices);
        Tensor(choices)
    }

    /// The softmax of each row. It has no backward pass.
    pub fn softmax(&mut self, logits: &Tensor) -> Tensor {
        let softmax = Softmax {
            // One span serves all rows, and lets every column through.
            spans: self.recorder.constant(3, vec![0, logits.width() as u32, 0, 0]),
            rows_per_span: logits.0.rows.capacity(),
            causal: false,
            weights: self.tensor(logits.0.rows, logits.width()),
        };
        softmax.forward(&mut self.recorder, &logits.0);
        Tensor(softmax.weights)
    }
}
