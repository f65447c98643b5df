//! Muon (Jordan et al., 2024): each weight matrix is updated by its momentum, after that is
//! approximately orthogonalised. Updates are scaled to the size of Adam's (Liu et al., 2025), so
//! that one learning rate serves both.

mod cases;

use crate::kernels::blend::Blend;
use crate::kernels::launching::Word;
use crate::kernels::launching::shader;
use crate::kernels::matmul::{self, plain, transposed};
use crate::kernels::selection::by_row;
use crate::kernels::{Benchmark, Cost, Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "muon",
    variants: &Variant::by_row(&[
        shader!("muon/momentum.wgsl"),
        shader!("muon/norms.wgsl"),
        shader!("muon/normalise.wgsl"),
        shader!("muon/apply.wgsl"),
    ]),
    constants: &[],
    preferred: by_row,
    cases: cases::all,
    case_for_launch: Some(cases::for_launch),
    benchmark: Benchmark {
        dimensions: &[("ROWS", 4_096), ("COLUMNS", 4_096)],
        forms: &[],
        hardware_shapes: &["1024x256"],
        software_shapes: &["256x128"],
        case: |shape| cases::case([1, shape.sizes[0], shape.sizes[1]], false),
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
const ADAM_UPDATE_RMS: f32 = 0.2;

/// The most floats in a stack of directions, unless one matrix has more. An update holds about four
/// such stacks at once.
const STACK_WORDS: usize = 1 << 22;

/// Sorts matrices into the groups that share dispatches: those of one shape in one buffer, as many as
/// a stack holds. Each group lists indices into `matrices`, in the order of their memory.
pub(crate) fn groups(matrices: &[Matrix], max_buffer_words: usize) -> Vec<Vec<usize>> {
    let kind_of = |index: usize| {
        let matrix = &matrices[index];
        (matrix.buffer.id(), matrix.rows.capacity(), matrix.columns)
    };
    let mut kinds: Vec<Vec<usize>> = Vec::new();
    for index in 0..matrices.len() {
        match kinds.iter_mut().find(|members| kind_of(members[0]) == kind_of(index)) {
            Some(members) => members.push(index),
            None => kinds.push(vec![index]),
        }
    }
    let mut groups = Vec::new();
    for mut members in kinds {
        members.sort_by_key(|&index| matrices[index].offset);
        let first = &matrices[members[0]];
        let words = first.rows.capacity() * first.stride;
        let most = (STACK_WORDS.min(max_buffer_words) / words).max(1);
        // Groups of even size take less scratch, in as many dispatches.
        let size = members.len().div_ceil(members.len().div_ceil(most));
        groups.extend(members.chunks(size).map(<[usize]>::to_vec));
    }
    groups
}

/// A group of matrices of one shape, which are updated together.
pub(crate) struct Muon {
    /// The group's first matrix, as are the gradients and the momentum.
    pub weights: Matrix,
    pub gradients: Matrix,
    pub momentum: Matrix,
    /// `[matrices, 1]` integers: how many elements after the first each matrix lies, in all three.
    pub offsets: Matrix,
    pub weight_decay: f32,
}

impl Muon {
    /// Records one update, which leaves the gradients zero. It must come after Adam's launches,
    /// which decide in `state` how far to clip the gradients, or to skip the update.
    pub fn record(&self, recorder: &mut Recorder, state: &Matrix) {
        let count = self.offsets.rows.capacity();
        let rows = self.weights.rows.capacity();
        let columns = self.weights.columns;
        let choice = recorder.choose_for(&OPERATION, &self.weights);
        let by_quad = |shader| Launch::new(choice, shader).constant("THREADS", 256);
        let with_sizes = |launch: Launch| {
            launch.set("matrices", count).set("rows", rows).set("columns", columns)
        };

        let mut direction = recorder.scratch(count * rows, columns);
        let squares = recorder.scratch(count, rows);
        let launch = Launch::new(choice, 0)
            .writes("gradients", &self.gradients)
            .writes("momentum", &self.momentum)
            .writes("direction", &direction)
            .writes("squares", &squares)
            .reads("offsets", &self.offsets)
            .reads("state", state);
        recorder.push(with_sizes(launch).set("decay", MOMENTUM).lanes_per_row(&direction));

        let norms = recorder.scratch(count, 1);
        let launch = Launch::new(choice, 1).reads("squares", &squares).writes("norms", &norms);
        recorder.push(launch.set("matrices", count).set("rows", rows).lanes_per_row(&squares));
        let launch = by_quad(2).reads("norms", &norms).writes("direction", &direction);
        recorder.push(with_sizes(launch).thread_per_quad(&direction));

        for _ in 0..ITERATIONS {
            direction = newton_schulz(recorder, count, &direction);
        }

        // An orthogonal matrix has a root mean square of 1 / √(its longer side).
        let scale = ADAM_UPDATE_RMS * (rows.max(columns) as f32).sqrt();
        let launch = by_quad(3)
            .reads("direction", &direction)
            .writes("weights", &self.weights)
            .reads("offsets", &self.offsets)
            .reads("state", state);
        let launch = with_sizes(launch).set("scale", scale).set("weight_decay", self.weight_decay);
        recorder.push(launch.set("learning_rate", Word::LearningRate).thread_per_quad(&direction));
    }
}

/// `(a·I + b·G + c·G²) · X` with `G = X · Xᵀ`, or the same from the right where that `G` is smaller,
/// for each of the `count` matrices stacked in `x`.
fn newton_schulz(recorder: &mut Recorder, count: usize, x: &Matrix) -> Matrix {
    let [a, b, c] = COEFFICIENTS;
    let rows = x.rows.capacity() / count;
    let is_wide = rows <= x.columns;
    let side = rows.min(x.columns);
    let product =
        |recorder: &mut Recorder, [left, right]: [matmul::Factor; 2], size: [usize; 2]| {
            let result = recorder.scratch(count * size[0], size[1]);
            matmul::record_batch(recorder, count, left, right, &result);
            result
        };
    let factors = if is_wide { [plain(x), transposed(x)] } else { [transposed(x), plain(x)] };
    let gram = product(recorder, factors, [side; 2]);
    let polynomial = product(recorder, [plain(&gram); 2], [side; 2]);
    Blend { keep: c, share: b, diagonal: a }.record_batch(recorder, count, &gram, &polynomial);
    let factors = if is_wide { [&polynomial, x] } else { [x, &polynomial] };
    product(recorder, factors.map(plain), [rows, x.columns])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_has_one_shape_and_one_buffer_and_fits_a_stack() {
        let [slab, other] = [(); 2].map(|()| Matrix::declare(100, 8));
        let mut matrices: Vec<_> =
            (0..4).rev().map(|index| slab.slice_rows(index * 4, 4)).collect();
        matrices.extend([slab.slice_rows(20, 5), other.slice_rows(0, 4)]);
        assert_eq!(groups(&matrices, 1000), [&[3, 2, 1, 0][..], &[4], &[5]]);
        assert_eq!(groups(&matrices, 3 * 32), [&[3, 2][..], &[1, 0], &[4], &[5]]);
        assert_eq!(groups(&matrices, 1).len(), matrices.len());
    }
}
