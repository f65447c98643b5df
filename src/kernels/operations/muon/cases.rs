//! Muon's reference and cases.

use super::{ADAM_UPDATE_RMS, COEFFICIENTS, ITERATIONS, MOMENTUM, Muon};
use crate::kernels::checking::{Array, Input, dot};
use crate::kernels::optimizer::State;
use crate::kernels::{Case, Launch};

pub(super) fn all() -> Vec<Case> {
    vec![
        case([3, 33, 9], false),
        case([1, 5, 263], false),
        case([1, 1, 1], false),
        case([2, 6, 7], true),
        case([18, 5, 10], false),
        case([2, 301, 3], false),
    ]
}

/// The first shader's threads follow a matrix's columns, and the second one's its rows.
pub(super) fn for_launch(launch: &Launch) -> Case {
    match launch.shader_index {
        0 => case([2, 5, launch.columns_for_same_threads()], false),
        1 => case([2, launch.columns_for_same_threads(), 5], false),
        _ => case([3, 33, 9], false),
    }
}

fn product(a: &Array, b: &Array) -> Array {
    let b = b.transposed();
    Array::from_fn(a.rows, b.rows, |row, column| dot(&a[row], &b[column]))
}

fn orthogonalised(direction: &Array) -> Array {
    if direction.rows > direction.columns {
        return orthogonalised(&direction.transposed()).transposed();
    }
    let (norm, [a, b, c]) = (direction.dot(direction).sqrt() + 1e-7, COEFFICIENTS.map(f64::from));
    (0..ITERATIONS).fold(direction.map(|value| value / norm), |x, _| {
        let gram = product(&x, &x.transposed());
        let polynomial = gram.zip(&product(&gram, &gram), |once, twice| b * once + c * twice);
        x.zip(&product(&polynomial, &x), |x, rest| a * x + rest)
    })
}

/// `count` matrices, with rows between them that must not change. A `skipped` update must leave the
/// weights and the momentum as they were.
pub(super) fn case([count, rows, columns]: [usize; 3], skipped: bool) -> Case {
    const GRADIENT_SCALE: f64 = 0.25;
    const WEIGHT_DECAY: f32 = 0.5;
    let mut case = Case::new(format!("{count} of {rows}x{columns} skipped {skipped}"));
    let first_rows: Vec<_> = (0..count).map(|member| member * rows + member.div_ceil(2)).collect();
    let slab_rows = first_rows[count - 1] + rows;
    let [weights, momentum] = [(); 2].map(|()| case.input(slab_rows, columns));
    let gradients =
        case.input_with(slab_rows, columns, |value| if skipped { f32::NAN } else { value });
    let state = [1.0, 0.0, 0.1, 0.1, GRADIENT_SCALE, 1.0, f64::from(u8::from(skipped)), 1.0];
    let state = case.input_from(1, Array::from_fn(1, State::WORDS, |_, column| state[column]));

    for &first in &first_rows {
        let [weights, gradients, momentum] = [&weights, &gradients, &momentum].map(|slab| Input {
            matrix: slab.matrix.slice_rows(first, rows),
            values: Array::from_fn(rows, columns, |row, column| slab.values[first + row][column])
                .into(),
        });
        case.expect("gradients", &gradients.matrix, Array::zeros(rows, columns));
        if skipped {
            continue;
        }
        let (decay, rate) = (f64::from(MOMENTUM), f64::from(case.step.learning_rate));
        let follow = |m: &Array| m.zip(&gradients.values, |m, g| decay * m + GRADIENT_SCALE * g);
        let moving = follow(&momentum.values);
        let scale = f64::from(ADAM_UPDATE_RMS) * (rows.max(columns) as f64).sqrt();
        let moved = weights.values.zip(&orthogonalised(&follow(&moving)), |w, direction| {
            w - rate * (scale * direction + f64::from(WEIGHT_DECAY) * w)
        });
        case.expect("momentum", &momentum.matrix, moving);
        case.expect("weights", &weights.matrix, moved);
    }
    let offsets: Vec<_> =
        first_rows.iter().map(|first| [(first * weights.matrix.stride) as u32]).collect();
    let offsets = case.table(count.into(), &offsets);
    let [weights, gradients, momentum] =
        [weights, gradients, momentum].map(|slab| slab.matrix.slice_rows(0, rows));
    let muon = Muon { weights, gradients, momentum, offsets, weight_decay: WEIGHT_DECAY };
    case.program(move |recorder| muon.record(recorder, &state.matrix));
    case
}
