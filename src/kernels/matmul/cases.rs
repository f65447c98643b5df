//! Matmul's cases: the three products of a linear layer `y = x · Wᵀ + bias`.

use super::{Epilogue, plain, record, transposed};
use crate::kernels::array::{Array, dot};
use crate::kernels::{Case, Device, MAX_TRIPS, Side};

/// `[rows, outputs, inputs]`: 1, primes, and each side of every tile's edge.
const SHAPES: &[[usize; 3]] =
    &[[1, 1, 1], [3, 5, 7], [16, 64, 32], [17, 63, 33], [65, 129, 15], [127, 31, 131]];

pub(super) fn all(device: &Device) -> Vec<Case> {
    // Each of the three products in turn gets a sum long enough to be sliced.
    let long = MAX_TRIPS + 5;
    let shapes = SHAPES.iter().copied().chain([[2, 3, long], [2, long, 3], [long, 2, 3]]);
    shapes.map(|shape| linear_layer(device, shape)).collect()
}

fn product(a: &Array, b_transposed: &Array) -> Array {
    Array::from_fn(a.rows, b_transposed.rows, |row, column| dot(&a[row], &b_transposed[column]))
}

fn linear_layer(device: &Device, [rows, outputs, inputs]: [usize; 3]) -> Case {
    let mut case = Case::new(device, format!("{rows}x{outputs}x{inputs}"));
    let rows = case.live_rows(Side::Target, rows);
    let (x, weight, bias) =
        (case.input(rows, inputs), case.input(outputs, inputs), case.input(1, outputs));
    let (d_y, d_weight) = (case.input(rows, outputs), case.input(outputs, inputs));
    let (y, d_x) = (case.output(rows, outputs), case.output(rows, inputs));

    let recorder = &mut case.recorder;
    let epilogue = Epilogue { bias: Some(&bias.matrix), accumulate: false, relu: true };
    record(recorder, plain(&x.matrix), transposed(&weight.matrix), &y, epilogue);
    record(recorder, plain(&d_y.matrix), plain(&weight.matrix), &d_x, Epilogue::default());
    record(
        recorder,
        transposed(&d_y.matrix),
        plain(&x.matrix),
        &d_weight.matrix,
        Epilogue::accumulate_if(true),
    );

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

/// One bare product `[m, k] · [k, n]`, to be timed. The flags say which operands lie transposed.
pub(crate) fn bare_product(
    device: &Device,
    [m, n, k]: [usize; 3],
    [flip_a, flip_b]: [bool; 2],
) -> Case {
    let mut case = Case::new(device, format!("{m}x{n}x{k}"));
    let a = if flip_a { case.input(k, m) } else { case.input(m, k) };
    let b = if flip_b { case.input(n, k) } else { case.input(k, n) };
    let c = case.output(m, n);
    let factor = |matrix, flip| if flip { transposed(matrix) } else { plain(matrix) };
    record(
        &mut case.recorder,
        factor(&a.matrix, flip_a),
        factor(&b.matrix, flip_b),
        &c,
        Epilogue::default(),
    );
    let a = if flip_a { a.values.transposed().into() } else { a.values };
    let b = if flip_b { b.values } else { b.values.transposed().into() };
    case.expect_each("c", &c, move |row, column| dot(&a[row], &b[column]));
    case
}
