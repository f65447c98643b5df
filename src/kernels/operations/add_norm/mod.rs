//! Dropout, the residual sum and layer norm, in one pass.

mod cases;

pub(super) use cases::{EPSILON, layer_norm};

use crate::kernels::launching::shader;
use crate::kernels::selection::by_row;
use crate::kernels::{
    Benchmark, Cost, Dropout, Launch, MAX_LOOP_ITERATIONS, Matrix, Operation, Recorder, Variant,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "add_norm",
    variants: &{
        let [naive, workgroup, subgroup] =
            Variant::by_row(&[shader!("add_norm/forward.wgsl"), shader!("add_norm/backward.wgsl")]);
        // In the backward pass one thread loops twice over each row of a block, four columns at a
        // time.
        [
            naive.taking(|shape| BLOCK_ROWS * shape.sizes[1] <= 4 * MAX_LOOP_ITERATIONS),
            workgroup,
            subgroup,
        ]
    },
    constants: &[],
    preferred: by_row,
    cases: cases::all,
    case_for_launch: Some(cases::for_launch),
    benchmark: Benchmark::of_rows(cases::timed, |shape| Cost::of_matrices(8, shape)),
};

/// The rows over which the backward pass sums the gradients of the gain and the bias.
pub(crate) const BLOCK_ROWS: usize = 16;

/// `sum = residual + dropout(branch)`, and `normed = layer_norm(sum)`. All are `[rows, width]`.
#[derive(Clone)]
pub(crate) struct AddNorm {
    pub residual: Matrix,
    pub branch: Option<Matrix>,
    pub gain: Matrix,
    /// Without a bias this is RMS norm, which does not subtract the mean either.
    pub bias: Option<Matrix>,
    pub epsilon: f32,
    pub dropout: Dropout,
    pub sum: Matrix,
    pub normed: Matrix,
    /// A copy of `normed`, for matmul to read in mixed precision.
    pub normed_f16: Option<Matrix>,
    /// `[rows, 2]`: each row's mean and reciprocal standard deviation, saved for the backward pass.
    pub moments: Matrix,
}

/// The gradients of an [`AddNorm`]. The backward pass reads the first two, and writes the rest.
#[derive(Clone)]
pub(crate) struct Gradients {
    pub normed: Matrix,
    pub sum: Option<Matrix>,
    pub residual: Matrix,
    /// In f32 or f16.
    pub branch: Option<Matrix>,
    /// `[blocks of rows, width]`: each block's share of the gradient, unless the gain is frozen.
    pub gain: Option<Matrix>,
    /// The same for the bias, in the same buffer.
    pub bias: Option<Matrix>,
}

impl AddNorm {
    pub fn forward(&self, recorder: &mut Recorder) {
        let is_f16 = self.residual.is_f16() || self.branch.as_ref().is_some_and(Matrix::is_f16);
        assert!(!is_f16, "the residual stream stays f32");
        let Matrix { rows, columns, .. } = self.sum;
        let launch = Launch::new(recorder.choose_for(&OPERATION, &self.sum), 0)
            .switch("CENTRED", self.bias.is_some())
            .switch("BRANCH", self.branch.is_some())
            .output_format(self.normed_f16.as_ref().unwrap_or(&self.normed))
            .reads("residual", &self.residual)
            .reads("branch", &self.branch)
            .reads("gain", &self.gain)
            .reads("bias", &self.bias)
            .writes("sum", &self.sum)
            .writes("normed", &self.normed)
            .writes("moments", &self.moments)
            .writes("normed_f16", &self.normed_f16)
            .set("rows", rows)
            .set("width", columns)
            .set("epsilon", self.epsilon);
        recorder.push(launch.dropout(self.dropout, rows).lanes_per_row(&self.sum));
    }

    pub fn backward(&self, recorder: &mut Recorder, d: &Gradients) {
        let Matrix { rows, columns, .. } = self.sum;
        let block_rows = if d.gain.is_some() { BLOCK_ROWS } else { 1 };
        let launch = Launch::new(recorder.choose_for(&OPERATION, &self.sum), 1)
            .switch("CENTRED", self.bias.is_some())
            .switch("D_SUM", d.sum.is_some())
            .switch("BRANCH", d.branch.is_some())
            .switch("D_PARAMETERS", d.gain.is_some())
            .constant("BLOCK_ROWS", block_rows)
            .output_format(d.branch.as_ref().unwrap_or(&d.residual))
            .reads("sum", &self.sum)
            .reads("moments", &self.moments)
            .reads("gain", &self.gain)
            .reads("d_normed", &d.normed)
            .reads("d_sum", &d.sum)
            .writes("d_residual", &d.residual)
            .writes("d_branch", &d.branch)
            .writes("d_gain", &d.gain)
            .and_view("d_bias", &d.bias);
        let blocks = Matrix { rows: rows.blocks(block_rows), ..self.sum.clone() };
        let launch = launch.set("rows", rows).set("width", columns).dropout(self.dropout, rows);
        let launch = launch.lanes_per_row(&blocks);
        let quads = columns.div_ceil(4 * launch.number("LANES"));
        recorder.push(launch.constant("QUADS", quads));
    }
}
