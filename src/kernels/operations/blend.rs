//! A weighted sum of two matrices and the identity.

use crate::kernels::checking::Array;
use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{Benchmark, Case, Cost, Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "blend",
    variants: &Variant::by_quad(&[shader!("blend/in_place.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: || [[2, 67, 67], [1, 1, 1], [1, 5, 1031], [1, 9, 4], [7, 3, 3]].map(case).into(),
    case_for_launch: None,
    benchmark: Benchmark::of_rows(
        |shape| case([1, shape.sizes[0], shape.sizes[1]]),
        |shape| Cost::of_matrices(3, shape),
    ),
};

/// `total = keep · total + share · addend + diagonal · I`
#[derive(Clone, Copy)]
pub(crate) struct Blend {
    pub keep: f32,
    pub share: f32,
    pub diagonal: f32,
}

impl Blend {
    pub fn record(self, recorder: &mut Recorder, addend: &Matrix, total: &Matrix) {
        self.record_batch(recorder, 1, addend, total);
    }

    /// `addend` and `total` are each `count` matrices of one shape, stacked by rows.
    pub fn record_batch(
        self,
        recorder: &mut Recorder,
        count: usize,
        addend: &Matrix,
        total: &Matrix,
    ) {
        let launch = Launch::new(recorder.choose_for(&OPERATION, total), 0)
            .reads("addend", addend)
            .writes("total", total)
            .set("rows", total.rows)
            .set("columns", total.columns)
            .set("matrix_rows", total.rows.capacity() / count);
        let launch =
            launch.set("keep", self.keep).set("share", self.share).set("diagonal", self.diagonal);
        recorder.push(launch.thread_per_quad(total));
    }
}

fn case([count, matrix_rows, columns]: [usize; 3]) -> Case {
    let mut case = Case::new(format!("{count} of {matrix_rows}x{columns}"));
    let rows = count * matrix_rows;
    let (addend, total) = (case.input(rows, columns), case.input(rows, columns));
    let expected = Array::from_fn(rows, columns, |row, column| {
        0.75 * total.values[row][column] - 2.0 * addend.values[row][column]
            + if row % matrix_rows == column { 3.0 } else { 0.0 }
    });
    case.expect("total", &total.matrix, expected);
    let blend = Blend { keep: 0.75, share: -2.0, diagonal: 3.0 };
    case.program(move |recorder| {
        blend.record_batch(recorder, count, &addend.matrix, &total.matrix)
    });
    case
}
