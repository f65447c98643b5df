//! Dropout, the residual sum and layer norm, in one pass.

mod cases;

use super::column_sums::{self, Normalised};
use super::operation::by_row;
use super::shader::shader;
use super::{Benchmark, Cost, Dropout, Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "add_norm",
    variants: &Variant::by_row(&[
        shader!("add_norm/forward.wgsl"),
        shader!("add_norm/backward.wgsl"),
    ]),
    constants: &[],
    preferred: by_row,
    cases: cases::all,
    benchmark: Benchmark::of_rows(cases::timed, |shape| Cost::of_matrices(8, shape)),
};

/// `sum = residual + dropout(branch)`, and `normed = layer_norm(sum)`. All are `[rows, width]`.
#[derive(Clone)]
pub(crate) struct AddNorm {
    pub residual: Matrix,
    pub branch: Option<Matrix>,
    pub gain: Matrix,
    /// Without one this is RMS norm, which does not take the mean away either.
    pub bias: Option<Matrix>,
    pub epsilon: f32,
    pub dropout: Dropout,
    pub sum: Matrix,
    pub normed: Matrix,
    /// `[rows, 2]`, from the forward pass for the backward one.
    pub moments: Matrix,
}

/// The first two are read, the next two written, and the last two added to unless frozen.
#[derive(Clone)]
pub(crate) struct Gradients {
    pub normed: Matrix,
    pub sum: Option<Matrix>,
    pub residual: Matrix,
    pub branch: Option<Matrix>,
    pub gain: Option<Matrix>,
    pub bias: Option<Matrix>,
}

impl AddNorm {
    pub fn forward(&self, recorder: &mut Recorder) {
        let Matrix { rows, columns, .. } = self.sum;
        let launch = Launch::new(recorder.choose_for(&OPERATION, &self.sum), 0)
            .switch("CENTRED", self.bias.is_some())
            .switch("BRANCH", self.branch.is_some())
            .reads(&self.residual)
            .reads(&self.branch)
            .reads(&self.gain)
            .reads(&self.bias)
            .writes(&self.sum)
            .writes(&self.normed)
            .writes(&self.moments)
            .word(rows)
            .word(columns)
            .word(self.epsilon);
        recorder.push(launch.dropout(self.dropout, rows).lanes_per_row(&self.sum));
    }

    pub fn backward(&self, recorder: &mut Recorder, d: &Gradients) {
        let Matrix { rows, columns, .. } = self.sum;
        let launch = Launch::new(recorder.choose_for(&OPERATION, &self.sum), 1)
            .switch("CENTRED", self.bias.is_some())
            .switch("D_SUM", d.sum.is_some())
            .switch("BRANCH", d.branch.is_some())
            .reads(&self.sum)
            .reads(&self.moments)
            .reads(&self.gain)
            .reads(&d.normed)
            .reads(&d.sum)
            .writes(&d.residual)
            .writes(&d.branch)
            .word(rows)
            .word(columns);
        recorder.push(launch.dropout(self.dropout, rows).lanes_per_row(&self.sum));
        if let Some(d_gain) = &d.gain {
            let normalised = Normalised { sum: &self.sum, moments: &self.moments };
            column_sums::record(recorder, &d.normed, Some(normalised), d_gain, true);
        }
        if let Some(d_bias) = &d.bias {
            column_sums::add(recorder, &d.normed, d_bias);
        }
    }
}
