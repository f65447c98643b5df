//! Sums down the columns of a matrix: the gradients of biases and gains, and the total loss.

use super::operation::only_naive;
use super::shader::shader;
use super::{Benchmark, Case, Cost, Launch, MAX_TRIPS, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "column_sums",
    variants: &Variant::by_quad(&[shader!("column_sums/blocks.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: || [[65, 1031], [1, 1], [63, 5], [64, 64], [1000, 2]].map(case).into(),
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]]),
        |shape| Cost::of_matrices(1, shape),
    ),
};

const BLOCK_ROWS: usize = 64;

/// A layer norm's input and its moments, from which the normalised input is rebuilt.
#[derive(Clone, Copy)]
pub(super) struct Normalised<'a> {
    pub sum: &'a Matrix,
    pub moments: &'a Matrix,
}

/// Adds the sum of the rows of `values` to `total[1, columns]`.
pub(crate) fn add(recorder: &mut Recorder, values: &Matrix, total: &Matrix) {
    record(recorder, values, None, total, true);
}

/// Without `accumulate`, the sum replaces what `total` holds.
pub(super) fn record(
    recorder: &mut Recorder,
    values: &Matrix,
    weights: Option<Normalised>,
    total: &Matrix,
    accumulate: bool,
) {
    let choice = recorder.choose_for(&OPERATION, values);
    let launch =
        |values: &Matrix, weights: Option<Normalised>, output: &Matrix, block_rows: usize| {
            Launch::new(choice, 0)
                .switch("NORMALISED", weights.is_some())
                .reads(values)
                .reads(weights.map(|weights| weights.sum))
                .reads(weights.map(|weights| weights.moments))
                .writes(output)
                .word(values.rows)
                .word(values.columns)
                .word(block_rows)
                .thread_per_quad(output)
        };
    let partials = recorder.scratch(values.rows.blocks(BLOCK_ROWS), values.columns);
    recorder.push(launch(values, weights, &partials, BLOCK_ROWS).switch("ACCUMULATE", false));
    recorder.push(launch(&partials, None, total, MAX_TRIPS).switch("ACCUMULATE", accumulate));
}

fn case([rows, columns]: [usize; 2]) -> Case {
    let mut case = Case::new(format!("{rows}x{columns}"));
    let rows = case.live_rows(Side::Target, rows);
    let (values, total) = (case.input(rows, columns), case.input(1, columns));
    case.expect("total", &total.matrix, values.values.column_sums().plus(&total.values));
    case.program(move |recorder| add(recorder, &values.matrix, &total.matrix));
    case
}
