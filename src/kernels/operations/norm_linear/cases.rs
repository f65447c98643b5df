//! The cases of a norm with its projection.

use super::{Cached, NormLinear, Stream};
use crate::kernels::activation::Activation;
use crate::kernels::add_norm::{self, AddNorm};
use crate::kernels::checking::{Array, dot};
use crate::kernels::{Case, Dropout, Matrix, Shape, Side, WeightFormat, cache, feed_forward};

/// The sub-layers that start with a norm and a projection.
#[derive(Clone, Copy, Debug, PartialEq)]
enum SubLayer {
    /// Layer norm and biases after a branch, with the last two thirds of the outputs cached.
    SelfAttention,
    /// RMS norm with no branch and no bias, as at the start of T5's decoder.
    First,
    /// Layer norm and biases after a branch, and then GELU.
    FeedForward,
}

pub(super) fn all() -> Vec<Case> {
    use WeightFormat::{F16, F32, Int8};
    vec![
        case([5, 36, 261], SubLayer::SelfAttention, Stream::Sum, F32),
        case([1, 1, 1], SubLayer::First, Stream::Sum, F32),
        case([3, 17, 130], SubLayer::First, Stream::Sum, F16),
        case([8, 35, 7], SubLayer::FeedForward, Stream::Normed, Int8),
        // One row too many to be fused.
        case([9, 12, 20], SubLayer::SelfAttention, Stream::Normed, F32),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    let [rows, outputs, width, _] = shape.sizes;
    case([rows, outputs, width], SubLayer::FeedForward, Stream::Sum, WeightFormat::F32)
}

fn case(sizes: [usize; 3], sub_layer: SubLayer, stream: Stream, format: WeightFormat) -> Case {
    let [length, outputs, width] = sizes;
    let mut case = Case::new(format!("{length}x{outputs}x{width} {sub_layer:?} {stream:?}"));
    let rows = case.live_rows(Side::Target, length);
    let is_first = sub_layer == SubLayer::First;
    // A mean far from zero would expose a variance computed from the mean of squares.
    let residual = case.input_with(rows, width, |x| x + 10.0);
    let branch = case.input_with(rows, width, |x| if is_first { 0.0 } else { x });
    let vectors = case.input(3, outputs.max(width));
    let weight = case.weights(outputs, width, format);
    let vector = |row, columns| vectors.matrix.slice_rows(row, 1).slice_columns(0, columns);
    let vector_values = |row: usize, columns| {
        let is_absent = is_first && row > 0;
        let value = |_, column| if is_absent { 0.0 } else { vectors.values[row][column] };
        Array::from_fn(1, columns, value)
    };

    let sum = residual.values.plus(&branch.values);
    let normed =
        add_norm::layer_norm(&sum, &vector_values(0, width), &vector_values(1, width), !is_first);
    let bias = vector_values(2, outputs);
    let activation =
        if sub_layer == SubLayer::FeedForward { Activation::Gelu } else { Activation::None };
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
            branch: (!is_first).then_some(branch.matrix),
            gain: vector(0, width),
            bias: (!is_first).then(|| vector(1, width)),
            epsilon: add_norm::EPSILON,
            dropout: Dropout::default(),
            sum: sum_matrix,
            normed: normed_matrix,
            normed_f16: None,
            moments: Matrix::declare(rows, 2),
        },
        weight: weight.matrix,
        bias: (!is_first).then(|| vector(2, outputs)),
        activation,
        output: case.output(rows, outputs),
        cached: (sub_layer == SubLayer::SelfAttention).then(|| cached(&mut case, &expected)),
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
