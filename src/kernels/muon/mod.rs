//! Muon (Jordan et al., 2024): a matrix moves along its momentum, made nearly orthogonal. Updates
//! are scaled to the size of Adam's (Liu et al., 2025), so that one learning rate serves both.

mod cases;

use super::blend::Blend;
use super::launch::Word;
use super::matmul::{self, plain, transposed};
use super::operation::by_row;
use super::shader::shader;
use super::{Benchmark, Cost, Launch, Matrix, Operation, Recorder, Variant, column_sums};

pub(crate) const OPERATION: Operation = Operation {
    name: "muon",
    variants: &Variant::by_row(&[
        shader!("muon/momentum.wgsl"),
        shader!("muon/normalise.wgsl"),
        shader!("muon/apply.wgsl"),
    ]),
    constants: &[],
    preferred: by_row,
    cases: cases::all,
    benchmark: Benchmark {
        dimensions: &[("ROWS", 4_096), ("COLUMNS", 4_096)],
        forms: &[],
        hardware_shapes: &["1024x256"],
        software_shapes: &["256x128"],
        case: |shape| cases::case([shape.sizes[0], shape.sizes[1]], false),
        mixed_case: None,
        cost: |shape| {
            let [rows, columns, ..] = shape.sizes.map(|size| size as f64);
            let (short, long) = (rows.min(columns), rows.max(columns));
            let flops = ITERATIONS as f64 * 2.0 * short * short * (2.0 * long + short);
            Cost { flops, ..Cost::of_matrices(6, shape) }
        },
    },
};

const MOMENTUM: f32 = 0.95;
const ITERATIONS: usize = 5;
/// Each iteration takes every singular value s to a·s + b·s³ + c·s⁵, which draws it towards 1.
const COEFFICIENTS: [f32; 3] = [3.4445, -4.775, 2.0315];
/// The root mean square of a typical update by Adam.
const ADAMS_SIZE: f32 = 0.2;

/// Three matrices of one shape.
pub(crate) struct Muon {
    pub weights: Matrix,
    pub gradients: Matrix,
    pub momentum: Matrix,
    pub weight_decay: f32,
}

impl Muon {
    /// Records one update, which leaves the gradients zero. It follows the optimiser's own, which
    /// decides in `state` how far to clip the gradients, or to skip the update.
    pub fn record(&self, recorder: &mut Recorder, state: &Matrix) {
        let Matrix { rows, columns, .. } = self.weights;
        let choice = recorder.choose_for(&OPERATION, &self.weights);
        let by_quad = |shader| Launch::new(choice, shader).constant("THREADS", 256);

        let mut direction = recorder.scratch(rows, columns);
        let (squares, square) = (recorder.scratch(rows, 1), recorder.scratch(1, 1));
        let launch = Launch::new(choice, 0).writes(&self.gradients).writes(&self.momentum);
        let launch = launch.writes(&direction).writes(&squares).reads(state);
        recorder.push(launch.word(rows).word(columns).word(MOMENTUM).lanes_per_row(&direction));
        column_sums::record(recorder, &squares, &square, false);
        let launch = by_quad(1).reads(&square).writes(&direction);
        recorder.push(launch.word(rows).word(columns).thread_per_quad(&direction));

        for _ in 0..ITERATIONS {
            direction = newton_schulz(recorder, &direction);
        }

        // An orthogonal matrix has a root mean square of 1 / √(its longer side).
        let scale = ADAMS_SIZE * (rows.capacity().max(columns) as f32).sqrt();
        let launch = by_quad(2).reads(&direction).writes(&self.weights).reads(state);
        let launch = launch.word(rows).word(columns).word(scale).word(self.weight_decay);
        recorder.push(launch.word(Word::LearningRate).thread_per_quad(&direction));
    }
}

/// `(a·I + b·G + c·G²) · X` with `G = X · Xᵀ`, or the same from the right where that `G` is smaller.
fn newton_schulz(recorder: &mut Recorder, x: &Matrix) -> Matrix {
    let (is_wide, [a, b, c]) = (x.rows.capacity() <= x.columns, COEFFICIENTS);
    let side = x.rows.capacity().min(x.columns);
    let product =
        |recorder: &mut Recorder, [left, right]: [matmul::Factor; 2], size: [usize; 2]| {
            let result = recorder.scratch(size[0], size[1]);
            matmul::record_batch(recorder, 1, left, right, &result);
            result
        };
    let factors = if is_wide { [plain(x), transposed(x)] } else { [transposed(x), plain(x)] };
    let gram = product(recorder, factors, [side; 2]);
    let polynomial = product(recorder, [plain(&gram); 2], [side; 2]);
    Blend { keep: c, share: b, diagonal: a }.record(recorder, &gram, &polynomial);
    let factors = if is_wide { [&polynomial, x] } else { [x, &polynomial] };
    product(recorder, factors.map(plain), [x.rows.capacity(), x.columns])
}
