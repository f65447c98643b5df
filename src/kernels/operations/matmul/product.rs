//! Turns one matrix product into the launches of a variant, as `matmul/contract.wgsl` specifies.

use super::variants::FULL_GPU;
use super::{Epilogue, Factor, declares};
use crate::gpu::{AdapterKind, MAX_DISPATCH_FLOPS};
use crate::kernels::activation::Activation;
use crate::kernels::{
    Choice, Count, Form, Launch, MAX_LOOP_ITERATIONS, Matrix, Recorder, Shape, Step,
};

#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub a: Factor<'a>,
    pub b: Factor<'a>,
    pub c: &'a Matrix,
    pub epilogue: Epilogue<'a>,
    /// `[1, m]`, to which the sum of each row of A is added.
    pub d_bias: Option<&'a Matrix>,
    pub batch: Option<ProductBatch>,
}

/// Further products of the same shape, whose operands follow the first one's.
#[derive(Clone, Copy)]
pub(super) struct ProductBatch {
    pub count: usize,
    /// The rows from one A to the next, from one B to the next, and from one C to the next.
    pub rows: [usize; 3],
}

impl<'a> Product<'a> {
    pub fn new(a: Factor<'a>, b: Factor<'a>, c: &'a Matrix, epilogue: Epilogue<'a>) -> Self {
        Self { a, b, c, epilogue, d_bias: None, batch: None }
    }

    fn depth(&self) -> Count {
        if self.a.transposed { self.a.matrix.rows } else { self.a.matrix.columns.into() }
    }

    pub fn shape(&self, rows: usize) -> Shape {
        let form = if self.a.transposed {
            Form::TransposedA
        } else if self.b.transposed {
            Form::TransposedB
        } else {
            Form::Plain
        };
        Shape::new(&[rows, self.c.columns, self.depth().capacity()], form)
    }

    /// The launches for up to the rows of `choice`'s shape. A product that is too much work for one
    /// dispatch is split by columns of C, which does not change any sum.
    pub fn launches(&self, recorder: &mut Recorder, choice: Choice) -> Vec<Launch> {
        let Self { b, c, epilogue, .. } = *self;
        let tile = Launch::new(choice, 0).number("TILE_COLUMNS").next_multiple_of(4);
        let flops_per_weight = 2 * choice.shape.sizes[0].max(1) as u64 * choice.variant.slowdown;
        let max_weights = (MAX_DISPATCH_FLOPS / flops_per_weight).min(1 << 31) as usize;
        // The sum is shortened only where one column of tiles would still be too much.
        let max_depth = (max_weights / tile / 128 * 128).clamp(128, MAX_LOOP_ITERATIONS);
        let depth = self.depth().capacity().clamp(1, max_depth);
        let max_columns = (max_weights / depth / tile).max(1) * tile;
        let columns = c.columns.div_ceil(c.columns.div_ceil(max_columns)).next_multiple_of(tile);

        let mut launches = Vec::new();
        for first in (0..c.columns).step_by(columns) {
            let slice = |matrix: &Matrix| matrix.slice_columns(first, columns);
            let b_slice =
                if b.transposed { b.matrix.slice_rows(first, columns) } else { slice(b.matrix) };
            let bias = epilogue.bias.map(slice);
            let slope_at = epilogue.slope_at.map(slice);
            let part = Product {
                b: Factor { matrix: &b_slice, ..b },
                c: &slice(c),
                epilogue: Epilogue { bias: bias.as_ref(), slope_at: slope_at.as_ref(), ..epilogue },
                d_bias: self.d_bias.filter(|_| first == 0),
                ..*self
            };
            launches.append(&mut part.launches_along_depth(recorder, choice, max_depth));
        }
        launches
    }

    /// Splits a sum of more than `max_depth` terms into slices, each added to the one before.
    fn launches_along_depth(
        &self,
        recorder: &mut Recorder,
        choice: Choice,
        max_depth: usize,
    ) -> Vec<Launch> {
        let Self { a, b, epilogue, .. } = *self;
        let depth = self.depth().capacity();
        let mut launches = Vec::new();
        for first in (0..depth).step_by(max_depth) {
            let slice = |matrix: &Matrix, by_rows: bool| {
                if by_rows {
                    matrix.slice_rows(first, max_depth)
                } else {
                    matrix.slice_columns(first, max_depth)
                }
            };
            // The slope multiplies every slice. The bias and the activation wait for the last.
            let is_last = first + max_depth >= depth;
            let epilogue = Epilogue {
                accumulate: epilogue.accumulate || first > 0,
                ..if is_last || epilogue.slope_at.is_some() {
                    epilogue
                } else {
                    Epilogue::default()
                }
            };
            let only_adds = epilogue.accumulate
                && epilogue.bias.is_none()
                && epilogue.activation == Activation::None;
            let part = Product {
                a: Factor { matrix: &slice(a.matrix, a.transposed), ..a },
                b: Factor { matrix: &slice(b.matrix, !b.transposed), ..b },
                epilogue,
                ..*self
            };
            // No shader handles k = 0. If k is the number of live rows, the launch is skipped when
            // that is zero.
            let may_be_empty = part.depth().live(&Step::default()) == 0;
            assert!(only_adds || !may_be_empty, "an empty product would leave C unwritten");
            for launch in part.launches_of_slice(recorder, choice) {
                launches.push(launch.only_when(part.depth(), 1..=usize::MAX));
            }
        }
        launches
    }

    fn launches_of_slice(&self, recorder: &mut Recorder, choice: Choice) -> Vec<Launch> {
        let m = self.c.rows;
        let n = self.c.columns;
        let k = self.depth();
        let adapter = recorder.device.adapter();
        // wgpu reports a range for all of Metal, but Apple's own GPUs have subgroups of 32. With
        // fewer than that, each thread would stage so much that the shader took minutes to compile.
        let largest_subgroup =
            if adapter.name.starts_with("Apple") { 32 } else { adapter.subgroup_sizes[1].max(32) };
        let multiply = Launch::new(choice, 0);
        // A software adapter takes many seconds to compile the inner loop over k if it is unrolled.
        let is_software = adapter.kind == AdapterKind::Software;
        let unrolled = if is_software { 1 } else { multiply.number("DEPTH") };
        // With a transposed A, k counts the live rows, which are not known yet.
        let is_aligned = !self.a.transposed && k.capacity().is_multiple_of(4);
        let multiply = multiply
            .constant("UNROLLED", unrolled)
            .switch("ALIGNED_K", is_aligned && declares(choice, "STOPS_AT_K"))
            .constant("LARGEST_SUBGROUP", largest_subgroup as usize)
            .constant("WEIGHT_FORMAT", self.b.matrix.format as usize)
            .switch("TRANSPOSE_A", self.a.transposed)
            .switch("TRANSPOSE_B", self.b.transposed)
            .input_format(self.a.matrix)
            .reads("a", self.a.matrix)
            .reads("b", self.b.matrix);
        // A batch fills the GPU with its products, and is never split.
        if multiply.number("SPLIT_K") == 0 || self.batch.is_some() {
            let count = self.batch.map_or(1, |batch| batch.count);
            let multiply = self.finish(multiply.constant("SPLIT_K", 0), Splits::default());
            let multiply = multiply.flops(m, k, 2 * n * count);
            return vec![multiply.workgroups_per_tile(m, n.into(), count.into())];
        }

        // Each slice is a multiple of 128, which suits every variant, and there are enough to fill
        // the GPU twice.
        let rows = choice.shape.sizes[0];
        let tiles = rows.div_ceil(multiply.number("TILE_ROWS"))
            * n.div_ceil(multiply.number("TILE_COLUMNS"));
        let depth = k.capacity().div_ceil((2 * FULL_GPU).div_ceil(tiles)).next_multiple_of(128);
        let splits = Splits { depth, rows };
        // Each slice leaves its sum of a row of A in one more vec4.
        let columns = Matrix::padded(n) + if self.d_bias.is_some() { 4 } else { 0 };
        let products = recorder.scratch(k.blocks(depth).capacity() * rows, columns);
        let slices = Product::new(self.a, self.b, &products, Epilogue::default());
        let multiply = slices.bind_results(multiply, [m, n.into(), k], splits);
        let multiply = multiply.switch("D_BIAS", self.d_bias.is_some()).flops(m, k, 2 * n);
        let add_up = Launch::new(choice, 1).constant("SPLIT_K", 0).constant("THREADS", 256);
        let add_up = self.finish(add_up.reads("a", &products).reads("b", None), splits);
        vec![
            multiply.workgroups_per_tile(m, n.into(), k.blocks(depth)),
            add_up.thread_per_item(m, columns / 4),
        ]
    }

    fn finish(&self, launch: Launch, splits: Splits) -> Launch {
        self.bind_results(launch, [self.c.rows, self.c.columns.into(), self.depth()], splits)
    }

    /// Sets the bindings and parameters that follow A and B in `matmul/contract.wgsl`.
    fn bind_results(&self, launch: Launch, [m, n, k]: [Count; 3], splits: Splits) -> Launch {
        let Epilogue { slope_at, bias, accumulate, activation } = self.epilogue;
        assert!(slope_at.is_none_or(|matrix| matrix.format == self.c.format && bias.is_none()));
        let [a_rows, b_rows, c_rows] = self.batch.map_or([0; 3], |batch| batch.rows);
        launch
            .switch("SLOPE", slope_at.is_some())
            .switch("BIAS", bias.is_some())
            .switch("ACCUMULATE", accumulate)
            .constant("ACTIVATION", activation as usize)
            .switch("D_BIAS", self.d_bias.is_some())
            .switch("BATCHED", self.batch.is_some())
            .output_format(self.c)
            .writes("c", self.c)
            .reads("bias", bias)
            .set("m", m)
            .set("n", n)
            .set("k", k)
            .set("split_depth", splits.depth)
            .set("split_rows", splits.rows)
            .set("a_batch_rows", a_rows)
            .set("b_batch_rows", b_rows)
            .set("c_batch_rows", c_rows)
            .reads("pre_activation", slope_at)
            .writes("d_bias", self.d_bias)
    }
}

/// How a split-K variant cuts k, and the rows that each slice's products take.
#[derive(Clone, Copy, Default)]
struct Splits {
    depth: usize,
    rows: usize,
}
