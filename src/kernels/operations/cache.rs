//! Writes keys and values into a decoder's KV cache.

use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{Benchmark, Case, Cost, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "cache",
    variants: &[Variant::new("naive", &[shader!("cache/store.wgsl")], &[("THREADS", 256)])],
    constants: &[],
    preferred: only_naive,
    cases: || [[3, 14], [1, 2], [5, 512]].map(case).into(),
    case_for_launch: None,
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]]),
        |shape| Cost::of_matrices(2, shape),
    ),
};

/// Copies each row of `fresh` to the row of `cache` that `places[rows, 1]` gives.
pub(crate) fn store(recorder: &mut Recorder, fresh: &Matrix, places: &Matrix, cache: &Matrix) {
    let launch = Launch::new(recorder.choose_for(&OPERATION, fresh), 0)
        .reads("fresh", fresh)
        .reads("places", places)
        .writes("cache", cache)
        .set("rows", fresh.rows)
        .set("columns", fresh.columns);
    recorder.push(launch.thread_per_item(fresh.rows, fresh.columns));
}

fn case([length, columns]: [usize; 2]) -> Case {
    let mut case = Case::new(format!("{length}x{columns}"));
    let rows = case.live_rows(Side::Target, length);
    let (fresh, cache) = (case.input(rows, 3 + columns), case.input(length + 2, columns));
    let entries: Vec<_> = (1..=length as u32).rev().map(|place| [place]).collect();
    let places = case.table(rows, &entries);
    let mut expected = cache.values.as_ref().clone();
    for (row, [place]) in entries.into_iter().enumerate() {
        expected[place as usize].copy_from_slice(&fresh.values[row][3..]);
    }
    case.expect("cache", &cache.matrix, expected);
    case.program(move |recorder| {
        store(recorder, &fresh.matrix.slice_columns(3, columns), &places, &cache.matrix)
    });
    case
}
