//! Attention's reference and cases.

use std::ops::Range;

use super::{Attention, Gradients};
use crate::kernels::array::{Array, dot, log_sum_exp};
use crate::kernels::{Case, Device, Side};

pub(super) fn all(device: &Device) -> Vec<Case> {
    // Each sentence is (queries, keys).
    vec![
        case(device, &[(1, 1)], [1, 1], false),
        case(device, &[(3, 3), (1, 1), (17, 17)], [3, 5], true),
        case(device, &[(5, 2), (1, 33), (9, 1)], [2, 16], false),
        case(device, &[(65, 65), (2, 2)], [2, 16], true),
        case(device, &[(7, 70), (31, 8)], [1, 64], false),
    ]
}

#[derive(Clone)]
struct Reference {
    spans: Vec<[u32; 3]>,
    heads: usize,
    scale: f64,
    causal: bool,
}

impl Reference {
    /// Calls `visit` with each query row, head's columns, key row and softmax weight.
    fn for_each_weight(
        &self,
        queries: &Array,
        keys: &Array,
        mut visit: impl FnMut(usize, Range<usize>, usize, f64),
    ) {
        let head_width = queries.columns / self.heads;
        for (row, &[first, count, position]) in self.spans.iter().enumerate() {
            let seen =
                first as usize..(first + if self.causal { position + 1 } else { count }) as usize;
            for head in (0..self.heads).map(|head| head * head_width..(head + 1) * head_width) {
                let score = |key: usize| {
                    dot(&queries[row][head.clone()], &keys[key][head.clone()]) * self.scale
                };
                let log_total = log_sum_exp(&seen.clone().map(score).collect::<Vec<_>>());
                seen.clone()
                    .for_each(|key| visit(row, head.clone(), key, (score(key) - log_total).exp()));
            }
        }
    }

    fn forward(&self, [queries, keys, values]: [&Array; 3]) -> Array {
        let mut output = Array::zeros(queries.rows, queries.columns);
        self.for_each_weight(queries, keys, |row, head, key, weight| {
            head.for_each(|column| output[row][column] += weight * values[key][column]);
        });
        output
    }

    fn backward(&self, inputs: [&Array; 3], d_output: &Array) -> [Array; 3] {
        let ([queries, keys, values], output) = (inputs, self.forward(inputs));
        let [mut d_queries, mut d_keys, mut d_values] = inputs.map(|input| input.map(|_| 0.0));
        self.for_each_weight(queries, keys, |row, head, key, weight| {
            let d_weight =
                |column: usize| d_output[row][column] * (values[key][column] - output[row][column]);
            let d_score = weight * head.clone().map(d_weight).sum::<f64>() * self.scale;
            for column in head {
                d_queries[row][column] += d_score * keys[key][column];
                d_keys[key][column] += d_score * queries[row][column];
                d_values[key][column] += weight * d_output[row][column];
            }
        });
        [d_queries, d_keys, d_values]
    }
}

/// For each row of the first lengths, the span of its sentence among the second.
fn spans(sentences: impl Iterator<Item = (u32, u32)>) -> Vec<[u32; 3]> {
    let (mut spans, mut first) = (Vec::new(), 0);
    for (own, other) in sentences {
        spans.extend((0..own).map(|position| [first, other, position]));
        first += other;
    }
    spans
}

fn case(
    device: &Device,
    sentences: &[(u32, u32)],
    [heads, head_width]: [usize; 2],
    causal: bool,
) -> Case {
    let mask = if causal { " causal" } else { "" };
    let mut case = Case::new(device, format!("{sentences:?} {heads}x{head_width}{mask}"));
    let width = heads * head_width;
    let query_spans = spans(sentences.iter().copied());
    let key_spans = spans(sentences.iter().map(|&(queries, keys)| (keys, queries)));
    let query_rows = case.live_rows(Side::Target, query_spans.len());
    let key_rows = case.live_rows(Side::Source, key_spans.len());

    let queries = case.input_with(query_rows, width, |x| 6.0 * x);
    let (keys, values) = (case.input(key_rows, width), case.input(key_rows, width));
    let (d_output, d_keys_and_values) =
        (case.input(query_rows, width), case.output(key_rows, 2 * width));
    let scale = 1.0 / (head_width as f32).sqrt();
    let attention = Attention {
        queries: queries.matrix.clone(),
        keys: keys.matrix.clone(),
        values: values.matrix.clone(),
        query_spans: case.table(query_rows, &query_spans),
        heads,
        scale,
        causal,
        output: case.output(query_rows, width),
        statistics: case.recorder.scratch(query_rows, 2 * heads),
    };
    let gradients = Gradients {
        output: d_output.matrix.clone(),
        queries: case.output(query_rows, width),
        keys: d_keys_and_values.slice_columns(0, width),
        values: d_keys_and_values.slice_columns(width, width),
    };
    let key_spans = case.table(key_rows, &key_spans);
    attention.forward(&mut case.recorder);
    attention.backward(&mut case.recorder, &key_spans, &gradients);

    let reference = Reference { spans: query_spans, heads, scale: scale.into(), causal };
    let inputs = [queries, keys, values];
    let arrays = inputs.each_ref().map(|input| &*input.values);
    case.expect("output", &attention.output, reference.forward(arrays));
    let results = [
        ("d_queries", gradients.queries),
        ("d_keys", gradients.keys),
        ("d_values", gradients.values),
    ];
    for (index, expected) in reference.backward(arrays, &d_output.values).into_iter().enumerate() {
        case.expect(results[index].0, &results[index].1, expected);
        let (reference, all, d_output) =
            (reference.clone(), inputs.clone(), d_output.values.clone());
        case.as_gradient(&inputs[index], None, move |moved| {
            reference
                .forward([0, 1, 2].map(|i| if i == index { moved } else { &all[i].values }))
                .dot(&d_output)
        });
    }
    case
}
