//! Matmul's cases: the three products of a linear layer `y = x · Wᵀ + bias`.

use super::{Epilogue, plain, record, transposed};
use crate::kernels::activation::Activation;
use crate::kernels::array::{Array, dot};
use crate::kernels::{Case, MAX_TRIPS, Shape, Side, WeightFormat};

/// `[rows, outputs, inputs]`: 1, primes, and each side of every tile's edge.
const SHAPES: &[[usize; 3]] = &[
    [131, 129, 133],
    [17, 63, 33],
    [1, 1, 1],
    [3, 5, 7],
    [16, 64, 32],
    [65, 257, 15],
    [127, 31, 258],
];

pub(super) fn all() -> Vec<Case> {
    // Each of the three products in turn gets a sum long enough to be sliced.
    let long = MAX_TRIPS + 5;
    let shapes = SHAPES.iter().copied().chain([[2, 3, long], [2, long, 3], [long, 2, 3]]);
    shapes.map(linear_layer).chain([packed_layer()]).collect()
}

/// One input through weights in each of the smaller formats.
fn packed_layer() -> Case {
    let mut case = Case::new("19x70x45 with packed weights".into());
    let rows = case.live_rows(Side::Target, 19);
    let x = case.input(rows, 45);
    let layers = [WeightFormat::F16, WeightFormat::Int8].map(|format| {
        let (weight, y) = (case.weights(70, 45, format), case.output(rows, 70));
        case.expect("y", &y, product(&x.values, &weight.values));
        (weight.matrix, y)
    });
    case.program(move |recorder| {
        for (weight, y) in &layers {
            record(recorder, plain(&x.matrix), transposed(weight), y, Epilogue::default());
        }
    });
    case
}

fn product(a: &Array, b_transposed: &Array) -> Array {
    Array::from_fn(a.rows, b_transposed.rows, |row, column| dot(&a[row], &b_transposed[column]))
}

fn linear_layer([rows, outputs, inputs]: [usize; 3]) -> Case {
    let mut case = Case::new(format!("{rows}x{outputs}x{inputs}"));
    let rows = case.live_rows(Side::Target, rows);
    let (x, weight, bias) =
        (case.input(rows, inputs), case.input(outputs, inputs), case.input(1, outputs));
    let (d_y, d_weight) = (case.input(rows, outputs), case.input(outputs, inputs));
    let (y, d_x) = (case.output(rows, outputs), case.output(rows, inputs));

    let operands =
        [&x.matrix, &weight.matrix, &bias.matrix, &y, &d_y.matrix, &d_x, &d_weight.matrix]
            .map(Clone::clone);
    case.program(move |recorder| {
        let [x, weight, bias, y, d_y, d_x, d_weight] = &operands;
        let epilogue =
            Epilogue { bias: Some(bias), accumulate: false, activation: Activation::Relu };
        record(recorder, plain(x), transposed(weight), y, epilogue);
        record(recorder, plain(d_y), plain(weight), d_x, Epilogue::default());
        record(recorder, transposed(d_y), plain(x), d_weight, Epilogue::accumulate_if(true));
    });

    let linear = product(&x.values, &weight.values);
    case.expect_each("y", &y, move |row, column| {
        (linear[row][column] + bias.values[0][column]).max(0.0)
    });
    case.expect("d_x", &d_x, product(&d_y.values, &weight.values.transposed()));
    let (w, upstream) = (weight.values.clone(), d_y.values.clone());
    case.as_gradient(&x, None, move |x| product(x, &w).dot(&upstream));
    let added = product(&d_y.values.transposed(), &x.values.transposed());
    case.expect("d_weight", &d_weight.matrix, added.plus(&d_weight.values));
    case.as_gradient(&weight, Some(&d_weight), move |w| product(&x.values, w).dot(&d_y.values));
    case
}

/// One bare product `[m, k] · [k, n]`, to be timed.
pub(super) fn bare_product(shape: &Shape) -> Case {
    let ([m, n, k, _], flip_a, flip_b) = (shape.sizes, shape.form == "tn", shape.form == "nt");
    let mut case = Case::new(shape.to_string());
    let a = if flip_a { case.input(k, m) } else { case.input(m, k) };
    let b = if flip_b { case.input(n, k) } else { case.input(k, n) };
    let c = case.output(m, n);
    let a_rows = if flip_a { a.values.transposed().into() } else { a.values };
    let b_columns = if flip_b { b.values } else { b.values.transposed().into() };
    case.expect_each("c", &c, move |row, column| dot(&a_rows[row], &b_columns[column]));
    case.program(move |recorder| {
        let factor = |matrix, flip| if flip { transposed(matrix) } else { plain(matrix) };
        record(
            recorder,
            factor(&a.matrix, flip_a),
            factor(&b.matrix, flip_b),
            &c,
            Epilogue::default(),
        );
    });
    case
}
