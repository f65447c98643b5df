//! Batched matmul: many products of one shape.

use super::product::{Product, ProductBatch};
use super::{Epilogue, Factor, OPERATION, declares, record};
use crate::kernels::{Matrix, Recorder};

/// Records `c[i] = a[i] · b[i]`. Each of the three is `count` matrices of one shape, stacked by
/// rows before any transpose.
pub(crate) fn record_batch(
    recorder: &mut Recorder,
    count: usize,
    a: Factor,
    b: Factor,
    c: &Matrix,
) {
    let rows_of = |stack: &Matrix| stack.rows.capacity() / count;
    let parts = |index: usize| {
        [a.matrix, b.matrix, c]
            .map(|stack| stack.slice_rows(index * rows_of(stack), rows_of(stack)))
    };
    let [first_a, first_b, first_c] = parts(0);
    let left = Factor { matrix: &first_a, ..a };
    let right = Factor { matrix: &first_b, ..b };
    let first = Product::new(left, right, &first_c, Epilogue::default());
    // Together they fill a GPU as one product of all their rows would.
    let choice = recorder.choose(&OPERATION, first.shape(c.rows.capacity()));
    if count > 1 && declares(choice, "TAKES_BATCHES") {
        let batch = Some(ProductBatch { count, rows: [a.matrix, b.matrix, c].map(rows_of) });
        let mut launches = Product { batch, ..first }.launches(recorder, choice);
        return recorder.launches.append(&mut launches);
    }
    for [part_a, part_b, part_c] in (0..count).map(parts) {
        let left = Factor { matrix: &part_a, ..a };
        let right = Factor { matrix: &part_b, ..b };
        record(recorder, left, right, &part_c, Epilogue::default());
    }
}
