//! The cases of a norm with its projection.

use super::{Cached, NormLinear, Stream};
use crate::kernels::activation::Activation;
use crate::kernels::add_norm::{self, AddNorm};
use crate::kernels::checking::{Array, dot};
use crate::kernels::{
    Case, Dropout, Launch, Matrix, Shape, Side, WeightFormat, cache, feed_forward,
};

/// What a case varies besides its sizes.
#[derive(Clone, Copy, Debug)]
struct Setup {
    branch: bool,
    /// Layer norm, and not RMS norm.
    centred: bool,
    bias: bool,
    activation: Activation,
    /// Whether the last two thirds of the outputs go to a cache.
    cached: bool,
    stream: Stream,
    format: WeightFormat,
}

/// As at the start of T5's decoder.
const FIRST: Setup = Setup {
    branch: false,
    centred: false,
    bias: false,
    activation: Activation::None,
    cached: false,
    stream: Stream::Sum,
    format: WeightFormat::F32,
};
const SELF_ATTENTION: Setup =
    Setup { branch: true, centred: true, bias: true, cached: true, ..FIRST };
const FEED_FORWARD: Setup = Setup { activation: Activation::Gelu, cached: false, ..SELF_ATTENTION };

pub(super) fn all() -> Vec<Case> {
    vec![
        case([5, 36, 261], SELF_ATTENTION),
        case([1, 1, 1], FIRST),
        case([3, 17, 130], Setup { format: WeightFormat::F16, ..FIRST }),
        case(
            [8, 35, 7],
            Setup { stream: Stream::Normed, format: WeightFormat::Int8, ..FEED_FORWARD },
        ),
        // One row too many to be fused.
        case([9, 12, 20], Setup { stream: Stream::Normed, ..SELF_ATTENTION }),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    let [rows, outputs, width, _] = shape.sizes;
    case([rows, outputs, width], FEED_FORWARD)
}

pub(super) fn for_launch(launch: &Launch) -> Case {
    let setup = Setup {
        branch: launch.is_on("BRANCH"),
        centred: launch.is_on("CENTRED"),
        bias: launch.is_on("BIAS"),
        activation: Activation::of(launch),
        cached: launch.is_on("CACHE"),
        stream: if launch.is_on("STREAM_IS_NORMED") { Stream::Normed } else { Stream::Sum },
        format: launch.weight_format(),
    };
    case([5, 36, 261], setup)
}

fn case([length, outputs, width]: [usize; 3], setup: Setup) -> Case {
    let Setup { activation, stream, format, .. } = setup;
    let mut case = Case::new(format!("{length}x{outputs}x{width} {setup:?}"));
    let rows = case.live_rows(Side::Target, length);
    // A mean far from zero would expose a variance computed from the mean of squares.
    let residual = case.input_with(rows, width, |x| x + 10.0);
    let branch = case.input_with(rows, width, |x| if setup.branch { x } else { 0.0 });
    let vectors = case.input(3, outputs.max(width));
    let weight = case.weights(outputs, width, format);
    let vector = |row, columns| vectors.matrix.slice_rows(row, 1).slice_columns(0, columns);
    let vector_values = |row: usize, columns| {
        let is_absent = ![true, setup.centred, setup.bias][row];
        let value = |_, column| if is_absent { 0.0 } else { vectors.values[row][column] };
        Array::from_fn(1, columns, value)
    };

    let sum = residual.values.plus(&branch.values);
    let normed = add_norm::layer_norm(
        &sum,
        &vector_values(0, width),
        &vector_values(1, width),
        setup.centred,
    );
    let bias = vector_values(2, outputs);
    let expected = Array::from_fn(length, outputs, |row, column| {
        activation.reference(dot(&normed[row], &weight.values[column]) + bias[0][column])
    });

    let kept = case.output(rows, width);
    let unused = Matrix::declare(rows, width);
    let [sum_matrix, normed_matrix] = match stream {
        Stream::Sum => [kept.clone(), unused.clone()],
        Stream::Normed => [unused.clone(), kept.clone()],
    };
    let operation = NormLinear {
        norm: AddNorm {
            residual: residual.matrix,
            branch: setup.branch.then_some(branch.matrix),
            gain: vector(0, width),
            bias: setup.centred.then(|| vector(1, width)),
            epsilon: add_norm::EPSILON,
            dropout: Dropout::default(),
            sum: sum_matrix,
            normed: normed_matrix,
            normed_f16: None,
            moments: Matrix::declare(rows, 2),
        },
        weight: weight.matrix,
        bias: setup.bias.then(|| vector(2, outputs)),
        activation,
        output: case.output(rows, outputs),
        cached: setup.cached.then(|| cached(&mut case, &expected)),
    };
    case.expect("stream", &kept, if stream == Stream::Sum { sum } else { normed });
    case.expect("output", &operation.output, expected);
    case.program(move |recorder| {
        let NormLinear { norm, weight, bias, output, cached, .. } = &operation;
        recorder.scratch.extend([norm.moments.buffer.clone(), unused.buffer.clone()]);
        let first = recorder.launches.len();
        norm.forward(recorder);
        feed_forward::record(recorder, &norm.normed, weight, bias.as_ref(), activation, output);
        if let Some(Cached { first_column, places, cache }) = cached {
            cache::store(recorder, &output.slice_columns(*first_column, outputs), places, cache);
        }
        operation.fuse(recorder, first..recorder.launches.len(), stream);
    });
    case
}

/// A cache that must get the last two thirds of `outputs`, with their rows reversed.
fn cached(case: &mut Case, outputs: &Array) -> Cached {
    let first_column = outputs.columns / 3;
    let rows = case.live_rows(Side::Target, outputs.rows);
    let cache = case.input(outputs.rows + 2, outputs.columns - first_column);
    let entries: Vec<[u32; 1]> = (1..=outputs.rows as u32).rev().map(|place| [place]).collect();
    let mut expected = Array::clone(&cache.values);
    for (row, &[place]) in entries.iter().enumerate() {
        expected[place as usize].copy_from_slice(&outputs[row][first_column..]);
    }
    case.expect("cache", &cache.matrix, expected);
    Cached { first_column, places: case.table(rows, &entries), cache: cache.matrix }
}
