//! An add-and-norm, the projection that reads it, and the store of that projection's keys and
//! values. In a decoding step of a few rows a GPU runs them as one dispatch.

mod cases;

use std::ops::Range;

use crate::kernels::activation::Activation;
use crate::kernels::add_norm::AddNorm;
use crate::kernels::launching::shader;
use crate::kernels::{
    Benchmark, Form, Launch, Matrix, Operation, Recorder, Shape, Variant, matmul,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "norm_linear",
    variants: &[
        // The dispatches of `add_norm`, `matmul` and `cache`, one after another.
        Variant::new("naive", &[], &[]),
        Variant::new(
            "fused",
            &[shader!("norm_linear/fused.wgsl")],
            &[("TILE_ROWS", 4), ("TILE_COLUMNS", 16), ("LANES", 32)],
        ),
    ],
    constants: &[],
    preferred: |_, traits| if traits.software { &["naive"] } else { &["fused", "naive"] },
    cases: cases::all,
    case_for_launch: Some(cases::for_launch),
    benchmark: Benchmark {
        dimensions: &[("ROWS", MAX_ROWS), ("OUTPUTS", 1 << 17), ("WIDTH", 1 << 14)],
        forms: &[],
        hardware_shapes: &["1x1536x512", "8x4096x1024"],
        software_shapes: &["4x1536x512"],
        case: cases::timed,
        mixed_case: None,
        cost: |shape| (matmul::OPERATION.benchmark.cost)(shape),
    },
};

/// Every workgroup repeats the norm, which with more rows costs more than a dispatch.
const MAX_ROWS: usize = 8;

/// `output = activation(norm.normed · weightᵀ + bias)`, in f32 and without dropout.
#[derive(Clone)]
pub(crate) struct NormLinear {
    pub norm: AddNorm,
    /// `[outputs, width]`
    pub weight: Matrix,
    pub bias: Option<Matrix>,
    pub activation: Activation,
    pub output: Matrix,
    pub cached: Option<Cached>,
}

/// The output's last columns, which are copied to a cache as `cache::store` does.
#[derive(Clone)]
pub(crate) struct Cached {
    /// A multiple of four.
    pub first_column: usize,
    pub places: Matrix,
    pub cache: Matrix,
}

/// Which of the norm's two results is the residual stream, and so is read again later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    /// In a pre-norm model.
    Sum,
    /// In a post-norm model.
    Normed,
}

impl NormLinear {
    /// The recorder's launches in `separate` compute this already. Where a fused variant is chosen,
    /// its launch is inserted before them, and takes their place in runs of few rows.
    pub fn fuse(&self, recorder: &mut Recorder, separate: Range<usize>, stream: Stream) {
        let Self { norm, weight, bias, activation, output, cached } = self;
        // The gain and both biases share one binding, which keeps the shader at eight bindings.
        let is_beside_gain = |vector: &Matrix| vector.buffer.id() == norm.gain.buffer.id();
        if !norm.bias.iter().chain(bias).all(is_beside_gain) {
            return;
        }
        let rows = output.rows;
        let sizes = [rows.capacity().min(MAX_ROWS), output.columns, weight.columns];
        let choice = recorder.choose(&OPERATION, Shape::new(&sizes, Form::Plain));
        if choice.variant.shaders.is_empty() {
            return;
        }

        let fused = Launch::new(choice, 0)
            .switch("BRANCH", norm.branch.is_some())
            .switch("CENTRED", norm.bias.is_some())
            .switch("BIAS", bias.is_some())
            .switch("CACHE", cached.is_some())
            .switch("STREAM_IS_NORMED", stream == Stream::Normed)
            .constant("ACTIVATION", *activation as usize)
            .constant("WEIGHT_FORMAT", weight.format as usize)
            .reads("residual", &norm.residual)
            .reads("branch", &norm.branch)
            .reads("gain", &norm.gain)
            .and_view("norm_bias", norm.bias.as_ref().unwrap_or(&norm.gain))
            .and_view("bias", bias.as_ref().unwrap_or(&norm.gain))
            .reads("matrix", weight)
            .writes("stream", if stream == Stream::Normed { &norm.normed } else { &norm.sum })
            .writes("output", output)
            .reads("places", cached.as_ref().map(|cached| &cached.places))
            .writes("cache", cached.as_ref().map(|cached| &cached.cache))
            .set("rows", rows)
            .set("width", weight.columns)
            .set("outputs", output.columns)
            .set("first_cached", cached.as_ref().map_or(0, |cached| cached.first_column))
            .set("epsilon", norm.epsilon)
            .flops(rows, weight.columns.into(), 2 * output.columns)
            .workgroups_per_tile(rows, output.columns.into(), 1.into())
            .only_when(rows, 1..=MAX_ROWS);
        let for_more_rows = recorder.launches[separate.clone()]
            .iter()
            .map(|launch| launch.clone().only_when(rows, MAX_ROWS + 1..=usize::MAX));
        let both: Vec<Launch> = std::iter::once(fused).chain(for_more_rows).collect();
        recorder.launches.splice(separate, both);
    }
}
