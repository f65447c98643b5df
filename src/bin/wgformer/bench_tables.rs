//! The results of `bench`, as text.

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
    format!("{} {}\n{body}", first.operation, one_line(&first.shape))
}

fn ranking(rows: &[Measurement]) -> String {
    let rows = rows.iter().map(|row| {
        let marks = [row.half.then_some("f16"), row.chosen.then_some("chosen")];
        [
            row.variant.into(),
            fixed(row.milliseconds, 3),
            percent(row.spread),
            change(row),
            fixed(row.gflops, 2),
            fixed(row.gbps, 2),
            cell(row.error, |error| format!("{error:.1e}")),
            HumanBytes(row.device_bytes).to_string(),
            cell(row.speedup, |speedup| format!("{speedup:.2}x")),
            marks.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]
    });
    let titles =
        ["variant", "ms", "spread", "change", "GFLOP/s", "GB/s", "error", "memory", "vs naive", ""];
    Table::new(1, titles, rows).to_string()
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
    let totals = Table::new(1, titles, [totals]);
    if figures.kernels.is_empty() {
        return totals.to_string();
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

fn fixed(number: Option<f64>, decimals: usize) -> String {
    cell(number, |number| format!("{number:.decimals$}"))
}

fn percent(share: Option<f64>) -> String {
    cell(share, |share| format!("{:.1}%", 100.0 * share))
}

fn change(row: &Measurement) -> String {
    cell(row.change, |change| format!("{:+.1}%", 100.0 * change))
}
