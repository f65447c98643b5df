//! Sums down the columns of a matrix: the total loss, and the gradients of biases and gains.

use crate::kernels::WeightFormat::{self, F16, F32};
use crate::kernels::checking::Array;
use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{
    Benchmark, Case, Cost, Launch, MAX_LOOP_ITERATIONS, Matrix, Operation, Recorder, Side, Variant,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "column_sums",
    variants: &Variant::by_quad(&[
        shader!("column_sums/blocks.wgsl"),
        shader!("column_sums/to_vectors.wgsl"),
    ]),
    constants: &[],
    preferred: only_naive,
    cases,
    case_for_launch: None,
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]], F32),
        |shape| Cost::of_matrices(1, shape),
    ),
};

const BLOCK_ROWS: usize = 64;
/// How many groups of four columns a workgroup of `to_vectors.wgsl` sums: one cache line.
const ACROSS: usize = 8;
/// The most vectors whose offsets fit in one dispatch's uniform.
const MOST_VECTORS: usize = 56;

/// Adds the sum of the rows of `values` to `total[1, columns]`.
pub(crate) fn add(recorder: &mut Recorder, values: &Matrix, total: &Matrix) {
    record(recorder, values, total, true);
}

/// Without `accumulate`, the sum replaces what `total` holds.
pub(super) fn record(recorder: &mut Recorder, values: &Matrix, total: &Matrix, accumulate: bool) {
    let choice = recorder.choose_for(&OPERATION, values);
    let launch = |values: &Matrix, output: &Matrix, block_rows: usize| {
        Launch::new(choice, 0)
            .input_format(values)
            .reads("values", values)
            .writes("output", output)
            .set("rows", values.rows)
            .set("columns", values.columns)
            .set("block_rows", block_rows)
            .thread_per_quad(output)
    };
    let partials = recorder.scratch(values.rows.blocks(BLOCK_ROWS), values.columns);
    recorder.push(launch(values, &partials, BLOCK_ROWS).switch("ACCUMULATE", false));
    recorder.push(launch(&partials, total, MAX_LOOP_ITERATIONS).switch("ACCUMULATE", accumulate));
}

/// [`add`] for many `totals` of one width, whose values lie side by side, each padded to whole
/// vec4s. Neighbours that share a buffer share a dispatch.
pub(crate) fn add_to_vectors(recorder: &mut Recorder, values: &Matrix, totals: &[Matrix]) {
    let choice = recorder.choose_for(&OPERATION, values);
    let mut done = 0;
    while let Some(first) = totals.get(done) {
        // A vector that comes twice needs a second dispatch, or two threads would write it at once.
        let mut starts = Vec::new();
        for total in totals[done..].iter().take(MOST_VECTORS) {
            if total.buffer.id() != first.buffer.id() || starts.contains(&total.offset) {
                break;
            }
            starts.push(total.offset);
        }
        let stride = Matrix::padded(first.columns);
        let values = values.slice_columns(done * stride, starts.len() * stride);
        let launch = Launch::new(choice, 1)
            .constant("ACROSS", ACROSS)
            .constant("MOST_VECTORS", MOST_VECTORS)
            .reads("values", &values)
            .writes("totals", first)
            .set("rows", values.rows)
            .set("width", first.columns)
            .set("vectors", starts.len())
            .set_quads("starts", &starts);
        let workgroups = (starts.len() * stride / 4).div_ceil(ACROSS);
        recorder.push(launch.workgroup_per_item(1.into(), workgroups));
        done += starts.len();
    }
}

fn cases() -> Vec<Case> {
    let in_f32 = [[1, 1], [63, 5], [64, 64], [1000, 2]].map(|shape| case(shape, F32));
    let mut first = case([65, 1031], F32);
    add_vectors_to(&mut first);
    [first].into_iter().chain(in_f32).chain([case([70, 9], F16)]).collect()
}

fn case([rows, columns]: [usize; 2], format: WeightFormat) -> Case {
    let mut case = Case::new(format!("{rows}x{columns} in {format:?}"));
    let rows = case.live_rows(Side::Target, rows);
    let values = case.input_as(format, rows, columns, |x| x);
    let total = case.input(1, columns);
    case.expect("total", &total.matrix, values.values.column_sums().plus(&total.values));
    case.program(move |recorder| add(recorder, &values.matrix, &total.matrix));
    case
}

/// Makes the case also sum to more vectors than one dispatch takes, out of order and some twice.
fn add_vectors_to(case: &mut Case) {
    const WIDTH: usize = 10;
    const VECTORS: usize = MOST_VECTORS + 3;
    let order: Vec<usize> = (0..VECTORS).rev().chain([2, 7]).collect();
    let rows = case.live_rows(Side::Source, 67);
    let values = case.input(rows, order.len() * Matrix::padded(WIDTH));
    let totals = case.input(VECTORS, WIDTH);
    let sums = values.values.column_sums();
    let mut expected = Array::clone(&totals.values);
    for (&vector, sums) in order.iter().zip(sums[0].chunks(Matrix::padded(WIDTH))) {
        expected[vector].iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    }
    case.expect("vectors", &totals.matrix, expected);
    let vectors: Vec<Matrix> = order.iter().map(|&row| totals.matrix.slice_rows(row, 1)).collect();
    let earlier = std::mem::replace(&mut case.program, Box::new(|_| {}));
    case.program(move |recorder| {
        earlier(recorder);
        add_to_vectors(recorder, &values.matrix, &vectors);
    });
}
