//! Writes keys and values into a decoder's cache.

use super::shader::shader;
use super::{Case, Device, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation::single(
    "cache",
    &[Variant::new("naive", &[shader!("cache/store.wgsl")], &[("THREADS", 256)])],
    cases,
);

/// Copies each row of `fresh` to the cache row that its span's start and its position give.
pub(crate) fn store(recorder: &mut Recorder, fresh: &Matrix, spans: &Matrix, cache: &Matrix) {
    let launch = Launch::new(recorder.device.variant(&OPERATION, fresh.columns), 0)
        .reads(fresh)
        .reads(spans)
        .writes(cache)
        .word(fresh.rows)
        .word(fresh.columns);
    recorder.push(launch.thread_per_item(fresh.rows, fresh.columns));
}

fn cases(device: &Device) -> Vec<Case> {
    let case = |columns| {
        let mut case = Case::new(device, format!("3x{columns}"));
        let rows = case.live_rows(Side::Target, 3);
        let (fresh, cache) = (case.input(rows, 3 + columns), case.input(12, columns));
        let entries = [[8, 4, 3], [0, 1, 0], [2, 5, 4]];
        let spans = case.table(rows, &entries);
        store(&mut case.recorder, &fresh.matrix.slice_columns(3, columns), &spans, &cache.matrix);
        let mut expected = cache.values.as_ref().clone();
        for (row, [first, _, position]) in entries.into_iter().enumerate() {
            expected[(first + position) as usize].copy_from_slice(&fresh.values[row][3..]);
        }
        case.expect("cache", &cache.matrix, expected);
        case
    };
    [2, 14, 512].map(case).into()
}
