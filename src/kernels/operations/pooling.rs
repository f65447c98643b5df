//! Pools each sentence's token vectors into one vector.

use serde::{Deserialize, Serialize};

use crate::kernels::checking::Array;
use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{
    Benchmark, Case, Cost, Launch, Matrix, Operation, Pass, Recorder, Side, Variant,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "pooling",
    variants: &Variant::by_quad(&[
        shader!("pooling/sentences.wgsl"),
        shader!("pooling/backward.wgsl"),
    ]),
    constants: &[],
    preferred: only_naive,
    cases: || {
        let first = POOLINGS.map(|pooling| case([33, 13], pooling, Some(Gradient::Write)));
        first.into_iter().chain([case([33, 13], Pooling::Max, Some(Gradient::Add))]).collect()
    },
    case_for_launch: Some(|launch| {
        let gradient = if launch.is_on("ACCUMULATE") { Gradient::Add } else { Gradient::Write };
        let gradient = (launch.shader_index == 1).then_some(gradient);
        case([33, 13], POOLINGS[launch.number("POOLING")], gradient)
    }),
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]], Pooling::Mean, None),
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

/// In the order of the shaders' `POOLING` constant.
const POOLINGS: [Pooling; 6] = {
    use Pooling::{Cls, Last, Max, Mean, MeanSqrt, WeightedMean};
    [Mean, Cls, Max, Last, MeanSqrt, WeightedMean]
};

/// What the backward pass does to the tokens' gradient.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gradient {
    Write,
    Add,
}

/// `spans[sentences, 3]` holds the first row of `tokens` to pool, the number of rows, and that first
/// row's position in its sentence.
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

/// Every live row of `tokens` must belong to exactly one sentence, as a pooled or a skipped row.
pub(crate) fn backward(
    recorder: &mut Recorder,
    pooling: Pooling,
    [tokens, spans]: [&Matrix; 2],
    d_pooled: &Matrix,
    d_tokens: &Matrix,
    gradient: Gradient,
) {
    let launch = Launch::new(recorder.choose_for(&OPERATION, tokens), 1)
        .constant("POOLING", pooling as usize)
        .switch("ACCUMULATE", gradient == Gradient::Add)
        .reads("spans", spans)
        .reads("d_pooled", d_pooled)
        .writes("d_tokens", d_tokens)
        .reads("tokens", (pooling == Pooling::Max).then_some(tokens))
        .set("rows", d_pooled.rows)
        .set("columns", d_pooled.columns);
    recorder.push(launch.thread_per_quad(d_pooled));
}

/// The weight of each pooled row of a sentence, in one column.
fn weights(pooling: Pooling, tokens: &Array, span: [u32; 3], column: usize) -> Vec<f64> {
    let [first, count, skipped] = span.map(|number| number as usize);
    let value = |index: usize| tokens[first + index][column];
    let largest = (0..count).max_by(|&a, &b| value(a).total_cmp(&value(b)).then(b.cmp(&a)));
    let positions: usize = (skipped + 1..=skipped + count).sum();
    let weight = |index: usize| match pooling {
        Pooling::Mean => 1.0 / count as f64,
        Pooling::Cls => f64::from(index == 0),
        Pooling::Max => f64::from(Some(index) == largest),
        Pooling::Last => f64::from(index + 1 == count),
        Pooling::MeanSqrt => 1.0 / (count as f64).sqrt(),
        Pooling::WeightedMean => (skipped + index + 1) as f64 / positions as f64,
    };
    (0..count).map(weight).collect()
}

fn reference(pooling: Pooling, tokens: &Array, spans: &[[u32; 3]]) -> Array {
    Array::from_fn(spans.len(), tokens.columns, |sentence, column| {
        let rows = spans[sentence][0] as usize..;
        let weighted = weights(pooling, tokens, spans[sentence], column).into_iter().zip(rows);
        weighted.map(|(weight, row)| weight * tokens[row][column]).sum()
    })
}

fn case([length, columns]: [usize; 2], pooling: Pooling, gradient: Option<Gradient>) -> Case {
    const SENTENCE: usize = 16;
    let mut case = Case::new(format!("{length}x{columns} {pooling:?}"));
    let span = |start: usize| {
        let count = (length - start).min(SENTENCE);
        let skipped = (start / 8 % 4).min(count - 1);
        [start + skipped, count - skipped, skipped].map(|number| number as u32)
    };
    let spans: Vec<_> = (0..length).step_by(SENTENCE).map(span).collect();
    let rows = case.live_rows(Side::Source, length);
    let sentences = case.live_rows(Side::Target, spans.len());
    let tokens = case.input(rows, columns);
    let table = case.table(sentences, &spans);
    let pooled = case.output(sentences, columns);
    let d_pooled = case.input(sentences, columns);
    let earlier = (gradient == Some(Gradient::Add)).then(|| case.input(rows, columns));
    let d_tokens =
        earlier.as_ref().map_or_else(|| case.output(rows, columns), |it| it.matrix.clone());

    case.expect("pooled", &pooled, reference(pooling, &tokens.values, &spans));
    if gradient.is_some() {
        let upstream = d_pooled.values;
        let expected = Array::from_fn(length, columns, |row, column| {
            let span = spans[row / SENTENCE];
            let weights = weights(pooling, &tokens.values, span, column);
            let weight = row.checked_sub(span[0] as usize).map_or(0.0, |index| weights[index]);
            let before = earlier.as_ref().map_or(0.0, |earlier| earlier.values[row][column]);
            before + weight * upstream[row / SENTENCE][column]
        });
        case.expect("d_tokens", &d_tokens, expected);
        let objective = move |tokens: &Array| reference(pooling, tokens, &spans).dot(&upstream);
        case.as_gradient(&tokens, earlier.as_ref(), objective);
    }
    case.program(move |recorder| {
        record(recorder, pooling, &tokens.matrix, &table, &pooled);
        if let Some(gradient) = gradient {
            let inputs = [&tokens.matrix, &table];
            recorder.in_pass(Pass::Backward, |recorder| {
                backward(recorder, pooling, inputs, &d_pooled.matrix, &d_tokens, gradient);
            });
        }
    });
    case
}
