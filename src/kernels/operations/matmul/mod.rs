//! `C = activation(A · B + bias + C)`, with either operand transposed.

mod batch;
mod cases;
mod product;
mod variants;

pub(crate) use batch::record_batch;
use product::Product;
use variants::ROW_CLASSES;

use crate::kernels::activation::Activation;
use crate::kernels::{
    Benchmark, Choice, Cost, Form, Matrix, Operation, Recorder, WeightFormat, column_sums,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "matmul",
    variants: variants::ALL,
    constants: variants::DEFAULT_CONSTANTS,
    preferred: variants::preferred,
    cases: cases::all,
    case_for_launch: Some(cases::for_launch),
    benchmark: Benchmark {
        dimensions: &[("M", 1 << 17), ("N", 1 << 19), ("K", 1 << 19)],
        forms: &[Form::TransposedB, Form::TransposedA],
        hardware_shapes: &[
            "4096",
            "4096x2048x512:nt",
            "4096x512x2048",
            "2048x512x4096:tn",
            "4x2048x512:nt",
        ],
        software_shapes: &["512"],
        case: |shape| cases::bare_product(shape, WeightFormat::F32),
        mixed_case: Some(|shape| cases::bare_product(shape, WeightFormat::F16)),
        cost: |shape| {
            let [m, n, k, _] = shape.sizes.map(|size| size as f64);
            Cost { flops: 2.0 * m * n * k, floats_moved: m * k + k * n + m * n }
        },
    },
};

/// An operand of a matmul, which may be transposed.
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

/// The operations that are fused onto a product before it is stored, in this order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Epilogue<'a> {
    /// `[m, n]`, stored as `C` is. If present, the product is multiplied by the activation's
    /// derivative at these values, and is not activated. That is the activation's backward pass.
    pub slope_at: Option<&'a Matrix>,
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
    let product = Product::new(a, b, c, epilogue);
    // Where the live rows vary widely, a variant is built for each class of them, and each run
    // launches the one that suits it.
    let capacity = c.rows.capacity();
    let varies = recorder.may_have_few_rows;
    let limits = ROW_CLASSES.into_iter().filter(|&rows| varies && rows < capacity);
    let choices: Vec<Choice> = limits
        .chain([capacity])
        .map(|rows| recorder.choose(&OPERATION, product.shape(rows)))
        .collect();
    let mut min_rows = 1;
    for same in choices.chunk_by(|a, b| a.variant.name == b.variant.name) {
        let choice = same[same.len() - 1];
        let max_rows = choice.shape.sizes[0];
        for launch in product.launches(recorder, choice) {
            recorder.push(launch.only_when(c.rows, min_rows..=max_rows));
        }
        min_rows = max_rows + 1;
    }
}

/// Records the gradients of a linear layer's parameters: `d_weight += d_yᵀ · x`, and
/// `d_bias[1, outputs] +=` the sum of the rows of `d_y`.
pub(crate) fn add_parameter_gradients(
    recorder: &mut Recorder,
    x: &Matrix,
    d_y: &Matrix,
    d_weight: &Matrix,
    d_bias: Option<&Matrix>,
) {
    let product = Product::new(transposed(d_y), plain(x), d_weight, Epilogue::accumulate_if(true));
    let choice = recorder.choose(&OPERATION, product.shape(d_y.columns));
    // WebGPU forbids two writable bindings of one buffer.
    let fused = d_bias.filter(|d_bias| {
        declares(choice, "WRITES_D_BIAS") && d_bias.buffer.id() != d_weight.buffer.id()
    });
    let mut launches = Product { d_bias: fused, ..product }.launches(recorder, choice);
    recorder.launches.append(&mut launches);
    if let (Some(d_bias), None) = (d_bias, fused) {
        column_sums::add(recorder, d_y, d_bias);
    }
}

/// Whether the variant's shader implements an optional part of `matmul/contract.wgsl`.
fn declares(choice: Choice, constant: &str) -> bool {
    choice.variant.shaders[0].declared().any(|(name, _)| name == constant)
}
