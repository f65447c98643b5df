//! `C = activation(A · B + bias + C)`, with either operand transposed.

mod batch;
mod cases;
mod variants;

use std::ops::RangeInclusive;

pub(crate) use batch::record_batch;
use variants::{FEW_ROWS, FULL_GPU};

use super::activation::Activation;
use super::{
    Benchmark, Choice, Cost, Count, Launch, MAX_TRIPS, Matrix, Operation, Recorder, Shape,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "matmul",
    variants: variants::ALL,
    constants: variants::DEFAULT_CONSTANTS,
    preferred: variants::preferred,
    cases: cases::all,
    benchmark: Benchmark {
        dimensions: &[("M", 1 << 17), ("N", 1 << 19), ("K", 1 << 19)],
        // The second operand lies transposed in a layer's forward pass, and the first in its
        // weight gradient.
        forms: &["nt", "tn"],
        hardware_shapes: &[
            "4096",
            "4096x2048x512:nt",
            "4096x512x2048",
            "2048x512x4096:tn",
            "4x2048x512:nt",
        ],
        software_shapes: &["512"],
        case: cases::bare_product,
        cost: |shape| {
            let [m, n, k, _] = shape.sizes.map(|size| size as f64);
            Cost { flops: 2.0 * m * n * k, floats_moved: m * k + k * n + m * n }
        },
    },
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
    pub activation: Activation,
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
    let product = Product { a, b, c, epilogue };
    let shape = product.shape(c.rows.capacity());
    let choice = recorder.choose(&OPERATION, shape);
    let mut least_rows = 1;
    if recorder.may_have_few_rows && shape.sizes[0] > FEW_ROWS {
        // Both are built, and each run's live rows pick one.
        let for_few = recorder.choose(&OPERATION, product.shape(FEW_ROWS));
        if for_few.variant.name != choice.variant.name {
            product.record(recorder, for_few, 1..=FEW_ROWS);
            least_rows = FEW_ROWS + 1;
        }
    }
    product.record(recorder, choice, least_rows..=usize::MAX);
}

#[derive(Clone, Copy)]
struct Product<'a> {
    a: Factor<'a>,
    b: Factor<'a>,
    c: &'a Matrix,
    epilogue: Epilogue<'a>,
}

impl Product<'_> {
    fn depth(&self) -> Count {
        if self.a.transposed { self.a.matrix.rows } else { self.a.matrix.columns.into() }
    }

    fn shape(&self, rows: usize) -> Shape {
        let form = if self.a.transposed {
            "tn"
        } else if self.b.transposed {
            "nt"
        } else {
            ""
        };
        Shape::new(&[rows, self.c.columns, self.depth().capacity()], form)
    }

    /// A long sum goes in slices, each added to the one before.
    fn record(&self, recorder: &mut Recorder, choice: Choice, live_rows: RangeInclusive<usize>) {
        let Self { a, b, c, epilogue } = *self;
        let depth = self.depth().capacity();
        for first in (0..depth).step_by(MAX_TRIPS) {
            let slice = |matrix: &Matrix, by_rows: bool| {
                if by_rows {
                    matrix.slice_rows(first, MAX_TRIPS)
                } else {
                    matrix.slice_columns(first, MAX_TRIPS)
                }
            };
            let accumulate = epilogue.accumulate || first > 0;
            let is_last = first + MAX_TRIPS >= depth;
            let part = Product {
                a: Factor { matrix: &slice(a.matrix, a.transposed), ..a },
                b: Factor { matrix: &slice(b.matrix, !b.transposed), ..b },
                c,
                epilogue: Epilogue {
                    accumulate,
                    ..if is_last { epilogue } else { Epilogue::default() }
                },
            };
            let only_adds = accumulate
                && part.epilogue.bias.is_none()
                && part.epilogue.activation == Activation::None;
            for launch in part.launches(recorder, choice) {
                let launch = launch.only_when(part.depth(), usize::from(only_adds)..=usize::MAX);
                recorder.push(launch.only_when(c.rows, live_rows.clone()));
            }
        }
    }

    fn launches(&self, recorder: &mut Recorder, choice: Choice) -> Vec<Launch> {
        let (m, n, k) = (self.c.rows, self.c.columns, self.depth());
        let adapter = recorder.device.adapter();
        // wgpu reports a range for all of Metal, but Apple's own GPUs have subgroups of 32.
        let largest_subgroup =
            if adapter.name.starts_with("Apple") { 32 } else { adapter.subgroup_sizes[1] };
        let multiply = Launch::new(choice, 0)
            .constant("LARGEST_SUBGROUP", largest_subgroup as usize)
            .constant("WEIGHT_FORMAT", self.b.matrix.format as usize)
            .switch("TRANSPOSE_A", self.a.transposed)
            .switch("TRANSPOSE_B", self.b.transposed)
            .reads(self.a.matrix)
            .reads(self.b.matrix)
            .flops(m, k, 2 * n);
        if multiply.number("SPLIT_K") == 0 {
            let multiply = self.finish(multiply, self.c, self.epilogue);
            return vec![multiply.workgroups_per_tile(m, n.into(), 1.into())];
        }

        // Slices are whole rounds of any variant, and as many as fill the GPU twice over.
        let tiles = m.capacity().div_ceil(multiply.number("TILE_ROWS"))
            * n.div_ceil(multiply.number("TILE_COLUMNS"));
        let split_depth =
            k.capacity().div_ceil((2 * FULL_GPU).div_ceil(tiles)).next_multiple_of(128);
        let splits = k.blocks(split_depth);
        let products = recorder.scratch(splits.capacity() * m.capacity(), n);
        let multiply = self.finish(multiply, &products, Epilogue::default());
        let add_up = Launch::new(choice, 1).constant("SPLIT_K", 0).constant("THREADS", 256);
        let add_up = self.finish(add_up.reads(&products).reads(None), self.c, self.epilogue);
        let launches =
            [multiply.workgroups_per_tile(m, n.into(), splits), add_up.thread_per_quad(self.c)];
        launches.map(|launch| launch.word(split_depth).word(m.capacity())).into()
    }

    /// What follows A and B in the contract.
    fn finish(&self, launch: Launch, output: &Matrix, epilogue: Epilogue) -> Launch {
        launch
            .switch("BIAS", epilogue.bias.is_some())
            .switch("ACCUMULATE", epilogue.accumulate)
            .constant("ACTIVATION", epilogue.activation as usize)
            .writes(output)
            .reads(epilogue.bias)
            .word(self.c.rows)
            .word(self.c.columns)
            .word(self.depth())
    }
}
