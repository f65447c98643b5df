//! The contrastive loss with in-batch negatives (InfoNCE), which sentence-transformers calls
//! `MultipleNegativesRankingLoss`.
//!
//! The unit vectors of the whole batch stay in one table. Each pass stores its own rows there, and
//! takes the gradient for those rows alone, so a batch may be split into passes.

use crate::kernels::checking::{Array, dot, log_sum_exp};
use crate::kernels::launching::{Word, shader};
use crate::kernels::selection::only_naive;
use crate::kernels::{
    Benchmark, Case, Cost, Count, Launch, Matrix, Operation, Pass, Recorder, Side, Variant,
};

pub(crate) const OPERATION: Operation = Operation {
    name: "contrastive",
    variants: &Variant::by_quad(&[
        shader!("contrastive/normalize.wgsl"),
        shader!("contrastive/cosines.wgsl"),
        shader!("contrastive/log_totals.wgsl"),
        shader!("contrastive/gradient.wgsl"),
    ]),
    constants: &[],
    preferred: only_naive,
    cases: || vec![case([9, 13], 0), case([1, 4], 0), case([37, 66], 30)],
    case_for_launch: None,
    benchmark: Benchmark {
        dimensions: &[("PAIRS", MAX_PAIRS), ("WIDTH", 16_384)],
        hardware_shapes: &["512x768"],
        software_shapes: &["64x384"],
        ..Benchmark::of_rows(
            |shape| case([shape.sizes[0], shape.sizes[1]], 0),
            |shape| Cost {
                flops: 6.0 * (shape.sizes[0] * shape.sizes[0]) as f64 * shape.sizes[1] as f64,
                ..Cost::of_matrices(4, shape)
            },
        )
    },
};

/// The most pairs in a batch. Their cosines then take 64 MiB.
pub(crate) const MAX_PAIRS: usize = 4_096;
/// Cosines are multiplied by this to give logits. It is the inverse of the temperature.
pub(crate) const SCALE: f32 = 20.0;

/// The vectors of one batch.
#[derive(Clone)]
pub(crate) struct Contrastive {
    pairs: Count,
    /// `[2 · pairs, width]`: each pair's anchor and then its positive, with a length of 1.
    units: Matrix,
}

impl Contrastive {
    pub fn declare(max_pairs: usize, width: usize) -> Self {
        let pairs = Count::of(Side::Examples, max_pairs);
        Self { pairs, units: Matrix::declare(pairs.times(2), width) }
    }

    /// Normalises one pass's `vectors[rows, width]` into their rows of the batch's table.
    pub fn store(&self, recorder: &mut Recorder, vectors: &Matrix) {
        let launch = self
            .launch(recorder, 0)
            .reads("vectors", vectors)
            .writes("units", &self.units)
            .set("rows", vectors.rows)
            .set("width", vectors.columns)
            .set("first_row", Word::FirstRow(vectors.rows));
        recorder.push(launch.thread_per_quad(vectors));
    }

    /// Needs the whole batch to have been stored. `losses[rows, 2]` gets each anchor's loss, and
    /// `d_vectors` the gradient of the batch's total loss, times `loss_scale[1, 1]` and the step's
    /// token weight.
    pub fn loss_and_gradient(
        &self,
        recorder: &mut Recorder,
        vectors: &Matrix,
        loss_scale: &Matrix,
        losses: &Matrix,
        d_vectors: &Matrix,
    ) {
        let max_pairs = self.pairs.capacity();
        let cosines = recorder.scratch(self.pairs, max_pairs);
        let launch = self
            .launch(recorder, 1)
            .reads("units", &self.units)
            .writes("cosines", &cosines)
            .set("pairs", self.pairs)
            .set("max_pairs", max_pairs)
            .set("width", vectors.columns);
        recorder.push(launch.thread_per_item(self.pairs, max_pairs));

        let log_totals = recorder.scratch(self.pairs, 1);
        let launch = self
            .launch(recorder, 2)
            .reads("cosines", &cosines)
            .writes("log_totals", &log_totals)
            .set("pairs", self.pairs)
            .set("scale", SCALE);
        recorder.push(launch.thread_per_item(self.pairs, 1));

        let launch = self
            .launch(recorder, 3)
            .reads("vectors", vectors)
            .reads("units", &self.units)
            .reads("cosines", &cosines)
            .reads("log_totals", &log_totals)
            .reads("loss_scale", loss_scale)
            .writes("losses", losses)
            .writes("d_vectors", d_vectors)
            .set("rows", vectors.rows)
            .set("width", vectors.columns)
            .set("first_row", Word::FirstRow(vectors.rows))
            .set("pairs", self.pairs)
            .set("scale", SCALE)
            .set("token_weight", Word::TokenWeight);
        recorder.push(launch.thread_per_quad(vectors));
    }

    fn launch(&self, recorder: &mut Recorder, shader: usize) -> Launch {
        Launch::new(recorder.choose_for(&OPERATION, &self.units), shader)
    }
}

fn normalized(vectors: &Array) -> Array {
    let lengths =
        Vec::from_iter((0..vectors.rows).map(|row| dot(&vectors[row], &vectors[row]).sqrt()));
    Array::from_fn(vectors.rows, vectors.columns, |row, column| vectors[row][column] / lengths[row])
}

/// `[anchors, positives]`
fn logits(units: &Array) -> Array {
    Array::from_fn(units.rows / 2, units.rows / 2, |anchor, positive| {
        f64::from(SCALE) * dot(&units[2 * anchor], &units[2 * positive + 1])
    })
}

fn loss(logits: &Array, anchor: usize) -> f64 {
    log_sum_exp(&logits[anchor]) - logits[anchor][anchor]
}

/// The gradient of the sum of the losses, for the vectors before they are normalised.
fn gradient(vectors: &Array) -> Array {
    let units = normalized(vectors);
    let logits = logits(&units);
    let mut d_units = Array::zeros(units.rows, units.columns);
    for anchor in 0..logits.rows {
        let log_total = log_sum_exp(&logits[anchor]);
        for positive in 0..logits.rows {
            let d_logit =
                (logits[anchor][positive] - log_total).exp() - f64::from(anchor == positive);
            for [to, from] in [[2 * anchor, 2 * positive + 1], [2 * positive + 1, 2 * anchor]] {
                let terms = d_units[to].iter_mut().zip(&units[from]);
                terms.for_each(|(sum, unit)| *sum += f64::from(SCALE) * d_logit * unit);
            }
        }
    }
    let along = Vec::from_iter((0..units.rows).map(|row| dot(&d_units[row], &units[row])));
    let lengths = Vec::from_iter((0..units.rows).map(|row| dot(&vectors[row], &units[row])));
    Array::from_fn(units.rows, units.columns, |row, column| {
        (d_units[row][column] - along[row] * units[row][column]) / lengths[row]
    })
}

/// The last pass of a batch, whose first `earlier` pairs are already in the table.
fn case([pairs, width]: [usize; 2], earlier: usize) -> Case {
    let mut case = Case::new(format!("{pairs}x{width}"));
    let first_row = 2 * earlier;
    case.step.examples = pairs;
    case.step.first_row[Side::Target as usize] = first_row;
    let rows = case.live_rows(Side::Target, 2 * pairs - first_row);
    let vectors = case.input(rows, width);
    let others = case.input(2 * pairs, width).values;
    let whole_batch = move |own: &Array| {
        Array::from_fn(2 * pairs, width, |row, column| match row.checked_sub(first_row) {
            Some(row) => own[row][column],
            None => others[row][column],
        })
    };
    let batch = whole_batch(&vectors.values);
    let units = normalized(&batch);
    let stored = Array::from_fn(first_row, width, |row, column| units[row][column]);
    let live_pairs = Count::of(Side::Examples, pairs + 2);
    let table = case.input_from(live_pairs.times(2), stored).matrix;
    let losses = case.output(rows, 2);
    let d_vectors = case.output(rows, width);
    let loss_scale = case.input_from(1, Array::from_fn(1, 1, |_, _| 8.0)).matrix;

    let weight = 8.0 * f64::from(case.step.token_weight);
    let batch_logits = logits(&units);
    let batch_gradient = gradient(&batch);
    case.expect("units", &table, units);
    case.expect_each("losses", &losses, move |row, _| {
        if row % 2 == 0 { loss(&batch_logits, earlier + row / 2) } else { 0.0 }
    });
    case.expect_each("d_vectors", &d_vectors, move |row, column| {
        weight * batch_gradient[first_row + row][column]
    });
    case.as_gradient(&vectors, None, move |own| {
        let logits = logits(&normalized(&whole_batch(own)));
        weight * (0..pairs).map(|anchor| loss(&logits, anchor)).sum::<f64>()
    });
    let contrastive = Contrastive { pairs: live_pairs, units: table };
    case.program(move |recorder| {
        contrastive.store(recorder, &vectors.matrix);
        recorder.in_pass(Pass::Fused, |recorder| {
            contrastive.loss_and_gradient(
                recorder,
                &vectors.matrix,
                &loss_scale,
                &losses,
                &d_vectors,
            );
        });
    });
    case
}
