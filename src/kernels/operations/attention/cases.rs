//! Attention's cases.

use rand::seq::SliceRandom;

use super::reference::Reference;
use super::{Attention, Gradients, Mask, SentenceLengths, is_unfused};
use crate::kernels::{Case, Form, Launch, Pass, Shape, Side, WeightFormat};

/// What a case varies besides its sizes.
#[derive(Clone, Copy)]
struct Setup {
    causal: bool,
    /// The largest distance in the relative position bias, or zero without one.
    max_distance: usize,
    keys: Keys,
    format: WeightFormat,
    /// Cached keys never have a backward pass.
    backward: bool,
}

/// Where the keys lie.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Keys {
    /// End to end, as in training.
    Packed,
    /// Scattered in a cache, as in a decoder's self-attention.
    Listed,
    /// In a cache, a sentence's side by side, as in a decoder's cross-attention.
    Cached,
}

const PLAIN: Setup = Setup {
    causal: false,
    max_distance: 0,
    keys: Keys::Packed,
    format: WeightFormat::F32,
    backward: true,
};
const CAUSAL: Setup = Setup { causal: true, ..PLAIN };
/// Most of these sentences are longer than the bias's largest distance.
const BIASED: Setup = Setup { max_distance: 5, ..PLAIN };
const DECODING: Setup = Setup { causal: true, keys: Keys::Listed, ..BIASED };
const CROSS_DECODING: Setup = Setup { keys: Keys::Cached, ..PLAIN };

pub(super) fn all() -> Vec<Case> {
    let in_f16 = |setup| Setup { format: WeightFormat::F16, ..setup };
    // Each sentence is (queries, keys).
    let mut cases = vec![
        // The usual head width compiles to other loops than narrow ones do.
        case(&[(37, 37), (2, 2), (9, 9)], [1, 64], Setup { max_distance: 5, ..CAUSAL }),
        case(&[(70, 70), (2, 2), (9, 9)], [2, 16], CAUSAL),
        case(&[(1, 1)], [1, 1], PLAIN),
        case(&[(3, 3), (1, 1), (17, 17)], [3, 5], CAUSAL),
        case(&[(5, 2), (1, 33), (9, 1)], [2, 16], PLAIN),
        case(&[(7, 70), (66, 8)], [1, 64], PLAIN),
        // Wide heads have other tiles, and 80 does not fill its lanes.
        case(&[(17, 65), (16, 3)], [2, 80], PLAIN),
        case(&[(9, 129), (8, 2)], [1, 256], PLAIN),
        case(&[(13, 13), (1, 1), (4, 4), (65, 65)], [3, 16], BIASED),
        // This bias has more rows than a workgroup has threads.
        case(&[(3, 3), (75, 75)], [2, 4], Setup { max_distance: 70, ..CAUSAL }),
        // These blocks have more rows than a tile, and more distances than it has threads.
        case(&[(150, 150), (3, 3)], [1, 130], Setup { max_distance: 140, ..PLAIN }),
        case(&[(1, 9), (1, 1), (1, 40), (3, 257)], [2, 16], DECODING),
        case(&[(1, 63), (1, 64), (1, 65), (1, 255), (1, 256)], [1, 16], DECODING),
        case(&[(2, 7), (1, 70)], [3, 42], CROSS_DECODING),
        case(&[(1, 5), (1, 66)], [1, 256], CROSS_DECODING),
        case(&[(13, 13), (1, 1), (4, 4)], [2, 16], in_f16(BIASED)),
        case(&[(5, 2), (1, 33), (9, 1)], [3, 5], in_f16(PLAIN)),
        case(&[(1, 9), (2, 70)], [2, 16], in_f16(DECODING)),
    ];
    // Tiles and blocks have 16, 32 or 64 rows.
    for edge in [16, 32, 64] {
        for length in [edge - 1, edge, edge + 1] {
            cases.push(case(&[(length, length)], [1, 16], CAUSAL));
            cases.push(case(&[(length, 2 * edge - length)], [1, 16], PLAIN));
        }
    }
    cases
}

pub(super) fn for_launch(launch: &Launch) -> Case {
    let form = launch.choice.shape.form;
    let format = launch.format("F16_INPUT");
    let sizes = [2, launch.number("HEAD_WIDTH")];
    let packed = [(70, 70), (2, 2), (9, 9)];
    if is_unfused(launch.choice) {
        let backward = launch.is_on("TRANSPOSE");
        return case(
            &packed,
            sizes,
            Setup { causal: form == Form::Causal, format, backward, ..PLAIN },
        );
    }
    let setup = Setup {
        causal: launch.is_on("CAUSAL"),
        max_distance: launch.number("MAX_DISTANCE"),
        keys: if launch.is_on("KEY_ROWS") { Keys::Listed } else { Keys::Cached },
        format,
        backward: launch.shader_index > 0,
    };
    if form == Form::Cached {
        // The last sentence has more keys than a workgroup has threads.
        case(&[(1, 9), (3, 3), (2, launch.number("THREADS") as u32 + 3)], sizes, setup)
    } else {
        case(&packed, sizes, Setup { keys: Keys::Packed, ..setup })
    }
}

/// Decoding is f32 whatever `format` is.
pub(super) fn timed(shape: &Shape, format: WeightFormat) -> Case {
    let [sentences, length, heads, head_width] = shape.sizes;
    let (queries, setup) = match shape.form {
        Form::Cached => (1, DECODING),
        Form::Causal => (length, Setup { format, ..CAUSAL }),
        Form::Biased => (length, Setup { format, ..BIASED }),
        _ => (length, Setup { format, ..PLAIN }),
    };
    case(&vec![(queries as u32, length as u32); sentences], [heads, head_width], setup)
}

/// Each sentence is given as (its rows on this side, its rows on the other). Returns each row's
/// span on the other side. In a cache, the rows are the last of their sentences.
fn spans(sentences: impl Iterator<Item = (u32, u32)>, cached: bool) -> Vec<[u32; 3]> {
    let (mut spans, mut first) = (Vec::new(), 0);
    for (own, other) in sentences {
        let earlier = if cached { other - own } else { 0 };
        spans.extend((0..own).map(|position| [first, other, earlier + position]));
        first += other;
    }
    spans
}

fn case(sentences: &[(u32, u32)], [heads, head_width]: [usize; 2], setup: Setup) -> Case {
    let Setup { causal, max_distance, keys, format, backward } = setup;
    let mask = if causal { "causal" } else { "whole" };
    let mut case = Case::new(format!(
        "{:?}… {heads}x{head_width} ({mask}, max_distance {max_distance}, {keys:?}, {format:?})",
        sentences[0]
    ));
    let width = heads * head_width;
    let biased = max_distance > 0;
    let cached = keys != Keys::Packed;
    let listed = keys == Keys::Listed;
    let query_spans = spans(sentences.iter().copied(), cached);
    let key_spans = spans(sentences.iter().map(|&(queries, keys)| (keys, queries)), false);
    let query_rows = case.live_rows(Side::Target, query_spans.len());
    let key_rows = case.live_rows(Side::Source, key_spans.len());
    let mut places: Vec<_> = (0..key_spans.len()).collect();
    if listed {
        places.shuffle(&mut case.random);
    }
    let longest = sentences.iter().map(|&(_, keys)| keys as usize).max().unwrap_or(1);

    let queries = case.input_as(format, query_rows, width, |x| 6.0 * x);
    let keys_and_values = case.input_as(format, key_rows, 2 * width, |x| x);
    let bias = case.input_with(2 * max_distance + 1, heads, |x| if biased { x } else { 0.0 });
    let attention = Attention {
        queries: queries.matrix.clone(),
        keys_and_values: keys_and_values.matrix.clone(),
        mask: Mask {
            query_spans: case.table(query_rows, &query_spans),
            key_spans: (!cached).then(|| case.table(key_rows, &key_spans)),
            key_rows: listed.then(|| case.list(places.iter().map(|&row| row as u32).collect())),
            causal,
            lengths: SentenceLengths { typical: longest, longest },
        },
        bias: biased.then(|| bias.matrix.clone()),
        heads,
        scale: 1.0 / (head_width as f32).sqrt(),
        output: case.output_as(format, query_rows, width),
    };
    let reference = Reference {
        spans: query_spans,
        key_rows: places,
        heads,
        scale: attention.scale.into(),
        causal,
    };
    let inputs = [queries, keys_and_values, bias];
    let arrays = inputs.each_ref().map(|input| &*input.values);
    let output = reference.forward(arrays);
    case.expect("output", &attention.output, output.clone());
    if cached || !backward {
        case.program(move |recorder| drop(attention.forward(recorder)));
        return case;
    }

    let d_output = case.input_as(format, query_rows, width, |x| x);
    let d_bias = case.input(2 * max_distance + 1, heads);
    let d = Gradients {
        output: d_output.matrix,
        queries: case.output_as(format, query_rows, width),
        keys_and_values: case.output_as(format, key_rows, 2 * width),
        bias: biased.then(|| d_bias.matrix.clone()),
        adds_to_bias: true,
    };
    let results = [
        ("d_queries", &d.queries, None),
        ("d_keys_and_values", &d.keys_and_values, None),
        ("d_bias", &d_bias.matrix, Some(&d_bias)),
    ];
    let gradients = reference.backward(arrays, &output, &d_output.values);
    for (index, gradient) in gradients.into_iter().enumerate().take(if biased { 3 } else { 2 }) {
        let (name, matrix, onto) = results[index];
        case.expect(name, matrix, onto.iter().fold(gradient, |sum, onto| sum.plus(&onto.values)));
        let (reference, all, d_output) =
            (reference.clone(), inputs.clone(), d_output.values.clone());
        case.as_gradient(&inputs[index], onto, move |moved| {
            reference
                .forward([0, 1, 2].map(|i| if i == index { moved } else { &all[i].values }))
                .dot(&d_output)
        });
    }
    case.program(move |recorder| {
        let saved = attention.forward(recorder);
        recorder.in_pass(Pass::Backward, |recorder| {
            attention.backward(recorder, &saved, &d);
        });
    });
    case
}
