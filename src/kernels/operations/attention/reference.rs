//! Attention and its gradients on the CPU.

use std::ops::Range;

use crate::kernels::checking::{Array, dot, log_sum_exp};

/// The queries, the keys and values side by side, and the bias.
pub(super) type Inputs<'a> = [&'a Array; 3];

#[derive(Clone)]
pub(super) struct Reference {
    pub spans: Vec<[u32; 3]>,
    /// The row of each key that the spans count.
    pub key_rows: Vec<usize>,
    pub heads: usize,
    pub scale: f64,
    pub causal: bool,
}

/// One query's attention to one key, in one head.
struct Link {
    query: usize,
    key: usize,
    head: usize,
    columns: Range<usize>,
    bias_row: usize,
    weight: f64,
}

impl Reference {
    fn for_each_link(&self, [queries, keys, bias]: Inputs, mut visit: impl FnMut(Link)) {
        let (head_width, max_distance) = (queries.columns / self.heads, bias.rows / 2);
        for (query, span) in self.spans.iter().enumerate() {
            let [first, count, position] = span.map(|number| number as usize);
            let seen = &self.key_rows[first..][..if self.causal { position + 1 } else { count }];
            let bias_row = |place: usize| {
                (place + max_distance).saturating_sub(position).min(2 * max_distance)
            };
            for head in 0..self.heads {
                let columns = head * head_width..(head + 1) * head_width;
                let score = |(place, &key): (usize, &usize)| {
                    dot(&queries[query][columns.clone()], &keys[key][columns.clone()]) * self.scale
                        + bias[bias_row(place)][head]
                };
                let scores: Vec<_> = seen.iter().enumerate().map(score).collect();
                let log_total = log_sum_exp(&scores);
                for (place, &key) in seen.iter().enumerate() {
                    let weight = (scores[place] - log_total).exp();
                    visit(Link {
                        query,
                        key,
                        head,
                        columns: columns.clone(),
                        bias_row: bias_row(place),
                        weight,
                    });
                }
            }
        }
    }

    pub fn forward(&self, inputs: Inputs) -> Array {
        let [queries, keys_and_values, _] = inputs;
        let mut output = Array::zeros(queries.rows, queries.columns);
        self.for_each_link(inputs, |Link { query, key, columns, weight, .. }| {
            let values = &keys_and_values[key][queries.columns..];
            columns.for_each(|column| output[query][column] += weight * values[column]);
        });
        output
    }

    pub fn backward(&self, inputs: Inputs, output: &Array, d_output: &Array) -> [Array; 3] {
        let ([queries, keys_and_values, _], width) = (inputs, output.columns);
        let [mut d_queries, mut d_keys_and_values, mut d_bias] =
            inputs.map(|input| input.map(|_| 0.0));
        self.for_each_link(inputs, |Link { query, key, head, columns, bias_row, weight }| {
            let (keys, values) = keys_and_values[key].split_at(width);
            let surplus =
                |column: usize| d_output[query][column] * (values[column] - output[query][column]);
            let d_score = weight * columns.clone().map(surplus).sum::<f64>();
            d_bias[bias_row][head] += d_score;
            for column in columns {
                d_queries[query][column] += d_score * self.scale * keys[column];
                d_keys_and_values[key][column] += d_score * self.scale * queries[query][column];
                d_keys_and_values[key][width + column] += weight * d_output[query][column];
            }
        });
        [d_queries, d_keys_and_values, d_bias]
    }
}
