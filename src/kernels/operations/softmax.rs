//! The masked softmax, as a pass of its own. Only unfused attention needs it.

use crate::kernels::checking::{Array, dot, log_sum_exp};
use crate::kernels::launching::shader;
use crate::kernels::selection::by_row;
use crate::kernels::{
    Benchmark, Case, Cost, Launch, Matrix, Operation, Pass, Recorder, Side, Variant,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "softmax",
    variants: &Variant::by_row(&[
        shader!("softmax/forward.wgsl"),
        shader!("softmax/backward.wgsl"),
    ]),
    constants: &[],
    preferred: by_row,
    cases: || {
        vec![
            case([19, 263], true, 1),
            case([1, 1], false, 1),
            case([70, 7], true, 5),
            case([3, 2054], false, 1),
        ]
    },
    case_for_launch: Some(|launch| {
        case([7, launch.columns_for_same_threads()], launch.is_on("CAUSAL"), 2)
    }),
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]], false, 1),
        |shape| Cost::of_matrices(5, shape),
    ),
};

/// A masked softmax. In each row only the first columns count, as many as its span has.
#[derive(Clone)]
pub(crate) struct Softmax {
    /// The same table as [`Mask::query_spans`](super::attention::Mask::query_spans).
    pub spans: Matrix,
    pub rows_per_span: usize,
    pub causal: bool,
    /// The result, `[rows, columns]`.
    pub weights: Matrix,
}

impl Softmax {
    pub fn forward(&self, recorder: &mut Recorder, scores: &Matrix) {
        self.record(recorder, 0, |launch| {
            launch.reads("scores", scores).writes("weights", &self.weights)
        });
    }

    pub fn backward(&self, recorder: &mut Recorder, d_weights: &Matrix, d_scores: &Matrix) {
        self.record(recorder, 1, |launch| {
            launch
                .reads("weights", &self.weights)
                .reads("d_weights", d_weights)
                .writes("d_scores", d_scores)
        });
    }

    fn record(&self, recorder: &mut Recorder, shader: usize, operands: impl Fn(Launch) -> Launch) {
        let launch = Launch::new(recorder.choose_for(&OPERATION, &self.weights), shader);
        let launch = operands(launch.switch("CAUSAL", self.causal).reads("spans", &self.spans));
        let launch = launch
            .set("rows", self.weights.rows)
            .set("columns", self.weights.columns)
            .set("rows_per_span", self.rows_per_span);
        recorder.push(launch.lanes_per_row(&self.weights));
    }
}

fn case([length, columns]: [usize; 2], causal: bool, rows_per_span: usize) -> Case {
    let mut case = Case::new(format!("{length}x{columns}"));
    let rows = case.live_rows(Side::Target, length);
    let span = |row: usize| [0, (columns - row % 3).max(1) as u32, (row * 17) as u32];
    let spans: Vec<_> = (0..length).map(|row| span(row % columns)).collect();
    // exp(100) overflows f32, so these need the largest score taken out first.
    let (scores, d_weights) =
        (case.input_with(rows, columns, |x| 5.0 * x + 95.0), case.input(rows, columns));
    let softmax = Softmax {
        spans: case.table(rows, &spans),
        rows_per_span,
        causal,
        weights: case.output(rows, columns),
    };
    let d_scores = case.output(rows, columns);

    let reference = move |scores: &Array| {
        let mut weights = Array::zeros(length, columns);
        for row in 0..length {
            let [_, count, position] = spans[row / rows_per_span];
            let seen =
                &scores[row][..if causal { count.min(position + 1) } else { count } as usize];
            let log_total = log_sum_exp(seen);
            weights[row]
                .iter_mut()
                .zip(seen)
                .for_each(|(weight, score)| *weight = (score - log_total).exp());
        }
        weights
    };
    let (weights, upstream) = (reference(&scores.values), d_weights.values);
    let expected: Vec<_> = (0..length).map(|row| dot(&weights[row], &upstream[row])).collect();
    let gradient = Array::from_fn(length, columns, |row, column| {
        weights[row][column] * (upstream[row][column] - expected[row])
    });
    case.expect("weights", &softmax.weights, weights);
    case.expect("d_scores", &d_scores, gradient);
    case.as_gradient(&scores, None, move |scores| reference(scores).dot(&upstream));
    case.program(move |recorder| {
        softmax.forward(recorder, &scores.matrix);
        recorder.in_pass(Pass::Backward, |recorder| {
            softmax.backward(recorder, &d_weights.matrix, &d_scores);
        });
    });
    case
}
