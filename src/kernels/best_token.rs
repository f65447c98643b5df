//! The likeliest class of each row of logits.

use super::array::{Array, log_sum_exp};
use super::shader::shader;
use super::{Case, Device, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation =
    Operation::by_row("best_token", &Variant::by_row(&[shader!("best_token/rows.wgsl")]), cases);

/// Fills `best[rows, 2]` with each row's likeliest class and its log-probability.
pub(crate) fn record(recorder: &mut Recorder, logits: &Matrix, best: &Matrix) {
    let launch = Launch::new(recorder.device.variant(&OPERATION, logits.columns), 0)
        .reads(logits)
        .writes(best)
        .word(logits.rows)
        .word(logits.columns);
    recorder.push(launch.lanes_per_row(logits.rows));
}

fn cases(device: &Device) -> Vec<Case> {
    let case = |(rows, classes, levels): (usize, usize, f32)| {
        let mut case = Case::new(device, format!("{rows}x{classes}"));
        let rows = case.live_rows(Side::Target, rows);
        // Few levels make ties.
        let logits = case.input_with(rows, classes, |x| (x * levels).round() / levels * 8.0 - 20.0);
        let best = case.output(rows, 2);
        record(&mut case.recorder, &logits.matrix, &best);
        let logits = logits.values;
        let largest = |row: usize| logits[row].iter().copied().fold(f64::MIN, f64::max);
        let class =
            |row: usize| logits[row].iter().take_while(|&&logit| logit < largest(row)).count();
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
    };
    [(1, 1, 9.0), (17, 7, 2.0), (5, 257, 1e4), (9, 1031, 20.0)].map(case).into()
}
