//! Launches unfused attention: scores, a masked softmax, and a weighted sum. Its
//! memory grows with the square of a sentence's length, and in return its weights can be read.

use super::{Attention, Gradients, Saved, halves};
use crate::kernels::softmax::Softmax;
use crate::kernels::{Choice, Launch, Matrix, Recorder};

/// Returns the weights.
pub(super) fn forward(attention: &Attention, recorder: &mut Recorder, choice: Choice) -> Matrix {
    let (steps, [keys, values]) = (Steps { attention, choice }, halves(&attention.keys_and_values));
    let scores = steps.scores(recorder, &attention.queries, &keys, attention.scale);
    let weights = recorder.scratch(scores.rows, scores.columns);
    steps.softmax(&weights).forward(recorder, &scores);
    attention.push(recorder, steps.weighted_sum(None, &weights, &values, 1.0, &attention.output));
    weights
}

pub(super) fn backward(
    attention: &Attention,
    recorder: &mut Recorder,
    saved: &Saved,
    key_spans: &Matrix,
    d: &Gradients,
) {
    let (steps, weights) = (Steps { attention, choice: saved.choice }, &saved.matrix);
    let ([keys, values], [d_keys, d_values]) =
        (halves(&attention.keys_and_values), halves(&d.keys_and_values));
    let d_weights = steps.scores(recorder, &d.output, &values, 1.0);
    let d_scores = recorder.scratch(weights.rows, weights.columns);
    steps.softmax(weights).backward(recorder, &d_weights, &d_scores);
    let (by_key, scale) = (Some(key_spans), attention.scale);
    attention.push(recorder, steps.weighted_sum(None, &d_scores, &keys, scale, &d.queries));
    attention
        .push(recorder, steps.weighted_sum(by_key, &d_scores, &attention.queries, scale, &d_keys));
    attention.push(recorder, steps.weighted_sum(by_key, weights, &d.output, 1.0, &d_values));
}

struct Steps<'a> {
    attention: &'a Attention,
    choice: Choice,
}

impl Steps<'_> {
    fn scores(&self, recorder: &mut Recorder, left: &Matrix, right: &Matrix, scale: f32) -> Matrix {
        let Attention { mask, heads, .. } = self.attention;
        let scores = recorder.scratch(left.rows.times(*heads), mask.lengths.longest);
        let launch = self
            .launch(0, &mask.query_spans)
            .reads("left", left)
            .reads("right", right)
            .writes("scores", &scores);
        let launch = launch
            .set("rows", left.rows)
            .set("heads", *heads)
            .set("scale", scale)
            .set("columns", scores.columns);
        self.attention.push(recorder, launch.thread_per_item(scores.rows, scores.columns));
        scores
    }

    fn softmax(&self, weights: &Matrix) -> Softmax {
        let Attention { mask, heads, .. } = self.attention;
        Softmax {
            spans: mask.query_spans.clone(),
            rows_per_span: *heads,
            causal: mask.causal,
            weights: weights.clone(),
        }
    }

    /// With `key_spans`, a sum for each key over its queries.
    fn weighted_sum(
        &self,
        key_spans: Option<&Matrix>,
        weights: &Matrix,
        terms: &Matrix,
        scale: f32,
        output: &Matrix,
    ) -> Launch {
        self.launch(1, key_spans.unwrap_or(&self.attention.mask.query_spans))
            .switch("TRANSPOSE", key_spans.is_some())
            .reads("weights", weights)
            .reads("terms", terms)
            .writes("output", output)
            .set("rows", output.rows)
            .set("heads", self.attention.heads)
            .set("scale", scale)
            .thread_per_item(output.rows, output.columns)
    }

    fn launch(&self, shader: usize, spans: &Matrix) -> Launch {
        Launch::new(self.choice, shader)
            .constant("HEAD_WIDTH", self.attention.head_width())
            .input_format(&self.attention.queries)
            .output_format(&self.attention.output)
            .reads("spans", spans)
    }
}
