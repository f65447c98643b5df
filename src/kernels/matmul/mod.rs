//! `C = activation(A · B + bias + C)`, with either operand transposed.

pub(crate) mod cases;

use super::shader::shader;
use super::{Count, Launch, MAX_TRIPS, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "matmul",
    variants: &[
        Variant::new(
            "naive",
            &[shader!("matmul/naive.wgsl")],
            &[("TILE_ROWS", 16), ("TILE_COLUMNS", 16)],
        ),
        Variant::new(
            "shared_tile",
            &[shader!("matmul/shared_tile.wgsl")],
            &[("TILE_ROWS", 32), ("TILE_COLUMNS", 32)],
        ),
        Variant::new(
            "register_tile",
            &[shader!("matmul/register_tile.wgsl")],
            &[("TILE_ROWS", 16), ("TILE_COLUMNS", 64), ("THREAD_COLUMNS", 8)],
        ),
        Variant::new(
            "shared_blocks",
            &[shader!("matmul/shared_blocks.wgsl")],
            &[
                ("TILE_ROWS", 64),
                ("TILE_COLUMNS", 64),
                ("DEPTH", 16),
                ("THREAD_ROWS", 8),
                ("THREAD_COLUMNS", 4),
            ],
        ),
    ],
    on_hardware: "shared_blocks",
    on_software: "register_tile",
    cases: cases::all,
};

/// A matrix as it enters a product.
#[derive(Clone, Copy)]
pub(crate) struct Factor<'a> {
    matrix: &'a Matrix,
    transposed: bool,
}

pub(crate) fn plain(matrix: &Matrix) -> Factor<'_> {
    Factor { matrix, transposed: false }
}

pub(crate) fn transposed(matrix: &Matrix) -> Factor<'_> {
    Factor { matrix, transposed: true }
}

/// What happens to a product before it is stored, in this order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Epilogue<'a> {
    /// `[1, n]`, added to every row.
    pub bias: Option<&'a Matrix>,
    /// Adds what `C` already holds.
    pub accumulate: bool,
    pub relu: bool,
}

impl Epilogue<'_> {
    pub fn accumulate_if(accumulate: bool) -> Self {
        Self { accumulate, ..Self::default() }
    }
}

/// Records `c[m, n] = epilogue(a[m, k] · b[k, n])`.
pub(crate) fn record(
    recorder: &mut Recorder,
    a: Factor,
    b: Factor,
    c: &Matrix,
    epilogue: Epilogue,
) {
    let variant = recorder.device.variant(&OPERATION, c.columns);
    let (m, n) = (c.rows, Count::from(c.columns));
    let depth = if a.transposed { a.matrix.rows } else { a.matrix.columns.into() };
    let slice = |matrix: &Matrix, by_rows: bool, first: usize| {
        if by_rows {
            matrix.slice_rows(first, MAX_TRIPS)
        } else {
            matrix.slice_columns(first, MAX_TRIPS)
        }
    };
    // A long sum goes in slices, each added to the one before.
    for first in (0..depth.capacity()).step_by(MAX_TRIPS) {
        let k = depth.slice(first, MAX_TRIPS);
        let is_last = first + MAX_TRIPS >= depth.capacity();
        let (bias, relu) = (epilogue.bias.filter(|_| is_last), epilogue.relu && is_last);
        let accumulate = epilogue.accumulate || first > 0;
        let launch = Launch::new(variant, 0)
            .switch("TRANSPOSE_A", a.transposed)
            .switch("TRANSPOSE_B", b.transposed)
            .switch("BIAS", bias.is_some())
            .switch("ACCUMULATE", accumulate)
            .switch("RELU", relu)
            .reads(&slice(a.matrix, a.transposed, first))
            .reads(&slice(b.matrix, !b.transposed, first))
            .writes(c)
            .reads(bias)
            .word(m)
            .word(n)
            .word(k)
            .workgroup_per_tile(m, n)
            .flops(m, k, 2 * c.columns);
        let only_adds = accumulate && bias.is_none() && !relu;
        recorder.push(if only_adds { launch.only_with(k) } else { launch });
    }
}
