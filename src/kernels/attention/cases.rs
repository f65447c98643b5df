//! Attention's cases.

use rand::seq::SliceRandom;

use super::reference::Reference;
use super::{Attention, Gradients, Mask, SentenceLengths};
use crate::kernels::{Case, Shape, Side, WeightFormat};

/// The relative bias's, which most of these sentences outrun.
const REACH: usize = 5;

pub(super) fn all() -> Vec<Case> {
    // Each sentence is (queries, keys).
    vec![
        case(&[(70, 70), (2, 2), (9, 9)], [2, 16], "causal"),
        case(&[(1, 1)], [1, 1], ""),
        case(&[(3, 3), (1, 1), (17, 17)], [3, 5], "causal"),
        case(&[(5, 2), (1, 33), (9, 1)], [2, 16], ""),
        case(&[(7, 70), (66, 8)], [1, 64], ""),
        case(&[(13, 13), (1, 1), (4, 4)], [3, 16], "biased"),
        case(&[(1, 9), (1, 1), (1, 40)], [2, 16], "cached"),
        case_as(WeightFormat::F16, &[(13, 13), (1, 1), (4, 4)], [2, 16], "biased"),
        case_as(WeightFormat::F16, &[(5, 2), (1, 33), (9, 1)], [3, 5], ""),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    let [sentences, length, heads, head_width] = shape.sizes;
    let queries = if shape.form == "cached" { 1 } else { length };
    case(&vec![(queries as u32, length as u32); sentences], [heads, head_width], shape.form)
}

/// For each row of the first lengths, the span of its sentence among the second. In a cache, the
/// rows are the last of their sentences.
fn spans(sentences: impl Iterator<Item = (u32, u32)>, cached: bool) -> Vec<[u32; 3]> {
    let (mut spans, mut first) = (Vec::new(), 0);
    for (own, other) in sentences {
        let earlier = if cached { other - own } else { 0 };
        spans.extend((0..own).map(|position| [first, other, earlier + position]));
        first += other;
    }
    spans
}

fn case(sentences: &[(u32, u32)], heads: [usize; 2], form: &str) -> Case {
    case_as(WeightFormat::F32, sentences, heads, form)
}

fn case_as(
    format: WeightFormat,
    sentences: &[(u32, u32)],
    [heads, head_width]: [usize; 2],
    form: &str,
) -> Case {
    let mut case = Case::new(format!("{:?}… {heads}x{head_width} {form} {format:?}", sentences[0]));
    let (width, cached) = (heads * head_width, form == "cached");
    let (causal, biased) = (cached || form == "causal", cached || form == "biased");
    let query_spans = spans(sentences.iter().copied(), cached);
    let key_spans = spans(sentences.iter().map(|&(queries, keys)| (keys, queries)), false);
    let query_rows = case.live_rows(Side::Target, query_spans.len());
    let key_rows = case.live_rows(Side::Source, key_spans.len());
    let mut places: Vec<_> = (0..key_spans.len()).collect();
    if cached {
        places.shuffle(&mut case.random);
    }
    let longest = sentences.iter().map(|&(_, keys)| keys as usize).max().unwrap_or(1);

    let queries = case.input_as(format, query_rows, width, |x| 6.0 * x);
    let keys_and_values = case.input_as(format, key_rows, 2 * width, |x| x);
    let bias = case.input_with(2 * REACH + 1, heads, |x| if biased { x } else { 0.0 });
    let attention = Attention {
        queries: queries.matrix.clone(),
        keys_and_values: keys_and_values.matrix.clone(),
        mask: Mask {
            query_spans: case.table(query_rows, &query_spans),
            key_spans: (!cached).then(|| case.table(key_rows, &key_spans)),
            key_rows: cached.then(|| case.list(places.iter().map(|&row| row as u32).collect())),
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
    if cached {
        case.program(move |recorder| drop(attention.forward(recorder)));
        return case;
    }

    let d_output = case.input_as(format, query_rows, width, |x| x);
    let d_bias = case.input(2 * REACH + 1, heads);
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
        attention.backward(recorder, &saved, &d);
    });
    case
}
