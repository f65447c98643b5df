//! Softmax cross-entropy with label smoothing, and its gradient.

mod cases;

use super::launch::Word;
use super::shader::shader;
use super::{Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation::by_row(
    "cross_entropy",
    &Variant::by_row(&[shader!("cross_entropy/rows.wgsl")]),
    cases::all,
);

pub(crate) struct CrossEntropy<'a> {
    /// `[rows, classes]`
    pub logits: &'a Matrix,
    /// `[rows, 1]` integers.
    pub labels: &'a Matrix,
    /// `[rows, 2]`: the smoothed loss, and the negative log-likelihood.
    pub losses: &'a Matrix,
    pub smoothing: f32,
    /// Overwrites the logits with the smoothed loss's gradient, times the step's loss scale.
    pub gradient: bool,
}

impl CrossEntropy<'_> {
    pub fn record(&self, recorder: &mut Recorder) {
        let Matrix { rows, columns, .. } = *self.logits;
        let launch = Launch::new(recorder.device.variant(&OPERATION, columns), 0)
            .switch("GRADIENT", self.gradient)
            .writes(self.logits)
            .reads(self.labels)
            .writes(self.losses)
            .word(rows)
            .word(columns)
            .word(self.smoothing)
            .word(Word::LossScale);
        recorder.push(launch.lanes_per_row(rows));
    }
}
