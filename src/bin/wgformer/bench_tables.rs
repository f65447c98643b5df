//! The results of `bench`, as text.

use std::collections::BTreeSet;

use indicatif::HumanBytes;
use wgformer::lab::{Measurement, ModelFigures};

use crate::table::Table;
use crate::terminal::one_line;

/// An operation's variants at one shape, or a model's one row.
pub fn describe(rows: &[Measurement]) -> String {
    let first = &rows[0];
    let body = match &first.model {
        Some(figures) => model(first, figures),
        None => ranking(rows),
    };
    let mut text =
        format!("{}\n{body}", title(first.operation, &first.shape, first.includes_backward));
    if rows.iter().any(|row| row.tied) {
        text += "Variants of one rank tie: noise could explain their difference.\n";
    }
    for note in BTreeSet::from_iter(rows.iter().flat_map(|row| &row.change_note)) {
        text += &format!("Mind the changes: {}.\n", one_line(note));
    }
    text
}

pub fn title(operation: &str, shape: &str, includes_backward: bool) -> String {
    let passes = if includes_backward { ", forward and backward together" } else { "" };
    one_line(&format!("{operation} {shape}{passes}"))
}

pub fn rank(rank: Option<usize>, tied: bool) -> String {
    rank.map(|rank| format!("{rank}{}", if tied { " (tie)" } else { "" })).unwrap_or_default()
}

fn ranking(rows: &[Measurement]) -> String {
    let naive = rows.iter().find(|row| row.variant == "naive");
    let rows = rows.iter().map(|row| {
        let marks = [row.half.then_some("f16"), row.chosen.then_some("chosen")];
        let ties_with_naive = row.variant != "naive" && naive.is_some_and(|it| it.rank == row.rank);
        [
            rank(row.rank, row.tied),
            row.variant.into(),
            fixed(row.milliseconds, 3),
            fixed(row.forward_milliseconds, 3),
            fixed(row.backward_milliseconds, 3),
            percent(row.spread),
            change(row),
            fixed(row.gflops, 2),
            fixed(row.gbps, 2),
            cell(row.error, |error| format!("{error:.1e}")),
            HumanBytes(row.device_bytes).to_string(),
            if ties_with_naive { "tie".into() } else { ratio(row.speedup) },
            marks.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]
    });
    let titles = [
        "rank", "variant", "ms", "forward", "backward", "spread", "change", "GFLOP/s", "GB/s",
        "error", "memory", "vs naive", "",
    ];
    Table::new(2, titles, rows).to_string()
}

fn model(row: &Measurement, figures: &ModelFigures) -> String {
    let totals = [
        row.variant.into(),
        fixed(row.milliseconds, 3),
        percent(row.spread),
        change(row),
        fixed(figures.tokens_per_second, 0),
        fixed(row.gflops, 2),
        figures.dispatches.to_string(),
        fixed(figures.host_milliseconds, 3),
        HumanBytes(row.device_bytes).to_string(),
    ];
    let titles = [
        "precision",
        "ms",
        "spread",
        "change",
        "tokens/s",
        "GFLOP/s",
        "dispatches",
        "host ms",
        "memory",
    ];
    let totals = format!("{}\n{}", figures.description, Table::new(1, titles, [totals]));
    if figures.kernels.is_empty() {
        return totals;
    }
    let kernels = figures.kernels.iter().map(|kernel| {
        [
            kernel.shader.into(),
            kernel.variant.into(),
            kernel.form.into(),
            format!("{:.3}", kernel.milliseconds),
            percent(Some(kernel.share)),
            kernel.dispatches.to_string(),
        ]
    });
    let kernels =
        Table::new(3, ["shader", "variant", "form", "ms", "share", "dispatches"], kernels);
    format!("{totals}\n{kernels}")
}

fn cell(number: Option<f64>, show: impl FnOnce(f64) -> String) -> String {
    number.map(show).unwrap_or_default()
}

pub fn ratio(ratio: Option<f64>) -> String {
    cell(ratio, |ratio| format!("{ratio:.2}x"))
}

pub fn fixed(number: Option<f64>, decimals: usize) -> String {
    cell(number, |number| format!("{number:.decimals$}"))
}

fn percent(share: Option<f64>) -> String {
    cell(share, |share| format!("{:.1}%", 100.0 * share))
}

fn change(row: &Measurement) -> String {
    cell(row.change, |change| format!("{:+.1}%", 100.0 * change))
}
