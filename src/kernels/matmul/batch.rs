//! Many products of one shape.

use super::{Epilogue, Factor, record};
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
    for index in 0..count {
        let part = |stack: &Matrix| {
            let rows = stack.rows.capacity() / count;
            stack.slice_rows(index * rows, rows)
        };
        let left = Factor { matrix: &part(a.matrix), ..a };
        let right = Factor { matrix: &part(b.matrix), ..b };
        record(recorder, left, right, &part(c), Epilogue::default());
    }
}
