//! Softmax cross-entropy with label smoothing, and its gradient.

mod cases;

use crate::kernels::launching::Word;
use crate::kernels::launching::shader;
use crate::kernels::selection::by_row;
use crate::kernels::{Benchmark, Cost, Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "cross_entropy",
    variants: &Variant::by_row(&[shader!("cross_entropy/rows.wgsl")]),
    constants: &[],
    preferred: by_row,
    cases: cases::all,
    case_for_launch: Some(cases::for_launch),
    benchmark: Benchmark {
        hardware_shapes: &["1536x10000", "512x32000"],
        software_shapes: &["256x10000"],
        ..Benchmark::of_rows(cases::timed, |shape| Cost::of_matrices(2, shape))
    },
};

pub(crate) struct CrossEntropy<'a> {
    /// `[rows, classes]`
    pub logits: &'a Matrix,
    /// `[rows, 1]` integers.
    pub labels: &'a Matrix,
    /// `[rows, 2]`: the smoothed loss, and the negative log-likelihood.
    pub losses: &'a Matrix,
    pub smoothing: f32,
    /// `[1, 1]`: the loss scale. With it, the logits are overwritten by the smoothed loss's
    /// gradient, times that and the step's token weight.
    pub loss_scale: Option<&'a Matrix>,
    /// `[rows, classes]` in f16. With it the gradient goes here, and the logits stay.
    pub d_logits_f16: Option<&'a Matrix>,
}

impl CrossEntropy<'_> {
    pub fn record(&self, recorder: &mut Recorder) {
        let Matrix { rows, columns, .. } = *self.logits;
        let launch = Launch::new(recorder.choose_for(&OPERATION, self.logits), 0)
            .switch("GRADIENT", self.loss_scale.is_some())
            .output_format(self.d_logits_f16.unwrap_or(self.logits))
            .writes("logits", self.logits)
            .reads("labels", self.labels)
            .writes("losses", self.losses)
            .reads("loss_scale", self.loss_scale)
            .writes("d_logits", self.d_logits_f16)
            .set("rows", rows)
            .set("classes", columns)
            .set("smoothing", self.smoothing)
            .set("token_weight", Word::TokenWeight);
        recorder.push(launch.lanes_per_row(self.logits));
    }
}
