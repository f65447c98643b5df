//! A weighted sum of two matrices and the identity.

use super::array::Array;
use super::operation::only_naive;
use super::shader::shader;
use super::{Benchmark, Case, Cost, Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "blend",
    variants: &Variant::by_quad(&[shader!("blend/in_place.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: || [[67, 67], [1, 1], [5, 1031], [9, 4]].map(case).into(),
    benchmark: Benchmark::of_rows(
        |shape| case([shape.sizes[0], shape.sizes[1]]),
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
        let launch = Launch::new(recorder.choose_for(&OPERATION, total), 0)
            .reads(addend)
            .writes(total)
            .word(total.rows)
            .word(total.columns);
        let launch = launch.word(self.keep).word(self.share).word(self.diagonal);
        recorder.push(launch.thread_per_quad(total));
    }
}

fn case([rows, columns]: [usize; 2]) -> Case {
    let mut case = Case::new(format!("{rows}x{columns}"));
    let (addend, total) = (case.input(rows, columns), case.input(rows, columns));
    let expected = Array::from_fn(rows, columns, |row, column| {
        0.75 * total.values[row][column] - 2.0 * addend.values[row][column]
            + if row == column { 3.0 } else { 0.0 }
    });
    case.expect("total", &total.matrix, expected);
    let blend = Blend { keep: 0.75, share: -2.0, diagonal: 3.0 };
    case.program(move |recorder| blend.record(recorder, &addend.matrix, &total.matrix));
    case
}
