//! The likeliest class of each row of logits.

use super::array::{Array, log_sum_exp};
use super::operation::by_row;
use super::shader::shader;
use super::{Benchmark, Case, Cost, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "best_token",
    variants: &Variant::by_row(&[shader!("best_token/rows.wgsl")]),
    constants: &[],
    preferred: by_row,
    cases: || {
        vec![case([9, 1031], 20.0), case([1, 1], 9.0), case([17, 7], 2.0), case([5, 257], 1e4)]
    },
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]], 1e4),
        |shape| Cost::of_matrices(1, shape),
    ),
};

/// Fills `best[rows, 2]` with each row's likeliest class and its log-probability.
pub(crate) fn record(recorder: &mut Recorder, logits: &Matrix, best: &Matrix) {
    let launch = Launch::new(recorder.choose_for(&OPERATION, logits), 0)
        .reads(logits)
        .writes(best)
        .word(logits.rows)
        .word(logits.columns);
    recorder.push(launch.lanes_per_row(logits));
}

fn case([rows, classes]: [usize; 2], levels: f32) -> Case {
    let mut case = Case::new(format!("{rows}x{classes}"));
    let rows = case.live_rows(Side::Target, rows);
    // Few levels make ties.
    let logits = case.input_with(rows, classes, |x| (x * levels).round() / levels * 8.0 - 20.0);
    let best = case.output(rows, 2);
    let output = best.clone();
    case.program(move |recorder| record(recorder, &logits.matrix, &output));
    let logits = logits.values;
    let largest = |row: usize| logits[row].iter().copied().fold(f64::MIN, f64::max);
    let class = |row: usize| {
        let largest = largest(row);
        logits[row].iter().take_while(|&&logit| logit < largest).count()
    };
    case.expect(
        "class",
        &best.slice_columns(0, 1),
        Array::from_fn(logits.rows, 1, |row, _| class(row) as f64),
    );
    let log_probability = |row, _| largest(row) - log_sum_exp(&logits[row]);
    case.expect(
        "log-probability",
        &best.slice_columns(1, 1),
        Array::from_fn(logits.rows, 1, log_probability),
    );
    case
}
