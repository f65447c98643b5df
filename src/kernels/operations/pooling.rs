//! Pools each sentence's token vectors into one vector.

use serde::{Deserialize, Serialize};

use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{Benchmark, Case, Cost, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "pooling",
    variants: &Variant::by_quad(&[shader!("pooling/sentences.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: || {
        use Pooling::{Cls, Last, Max, Mean, MeanSqrt, WeightedMean};
        [Mean, Cls, Max, Last, MeanSqrt, WeightedMean].map(|pooling| case([33, 13], pooling)).into()
    },
    case_for_launch: None,
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]], Pooling::Mean),
        |shape| Cost::of_matrices(1, shape),
    ),
};

/// How the vectors of a text's tokens, special tokens included, are pooled into one embedding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pooling {
    /// Their mean.
    #[default]
    Mean,
    /// The first token's.
    Cls,
    /// The largest value in each place.
    Max,
    /// The last token's.
    Last,
    /// Their sum, over the square root of their count.
    MeanSqrt,
    /// Their mean, with weights of 1, 2, 3 and so on.
    WeightedMean,
}

/// `spans[sentences, 2]` holds each sentence's first row of `tokens`, and its length.
pub(crate) fn record(
    recorder: &mut Recorder,
    pooling: Pooling,
    tokens: &Matrix,
    spans: &Matrix,
    pooled: &Matrix,
) {
    let launch = Launch::new(recorder.choose_for(&OPERATION, tokens), 0)
        .constant("POOLING", pooling as usize);
    let launch = launch
        .reads("tokens", tokens)
        .reads("spans", spans)
        .writes("pooled", pooled)
        .set("rows", pooled.rows)
        .set("columns", pooled.columns);
    recorder.push(launch.thread_per_quad(pooled));
}

fn case([length, columns]: [usize; 2], pooling: Pooling) -> Case {
    let mut case = Case::new(format!("{length}x{columns} {pooling:?}"));
    let spans: Vec<_> = (0..length)
        .step_by(16)
        .map(|first| [first as u32, (length - first).min(16) as u32])
        .collect();
    let (rows, sentences) =
        (case.live_rows(Side::Source, length), case.live_rows(Side::Target, spans.len()));
    let (tokens, table, pooled) =
        (case.input(rows, columns), case.table(sentences, &spans), case.output(sentences, columns));
    case.expect_each("pooled", &pooled, move |sentence, column| {
        let [first, count] = spans[sentence].map(|number| number as usize);
        let values: Vec<_> = (first..first + count).map(|row| tokens.values[row][column]).collect();
        let (sum, count) = (values.iter().sum::<f64>(), count as f64);
        match pooling {
            Pooling::Mean => sum / count,
            Pooling::Cls => values[0],
            Pooling::Max => values.into_iter().fold(f64::MIN, f64::max),
            Pooling::Last => values[values.len() - 1],
            Pooling::MeanSqrt => sum / count.sqrt(),
            Pooling::WeightedMean => {
                values.iter().zip(1..).map(|(value, weight)| value * f64::from(weight)).sum::<f64>()
                    / (count * (count + 1.0) / 2.0)
            }
        }
    });
    case.program(move |recorder| record(recorder, pooling, &tokens.matrix, &table, &pooled));
    case
}
