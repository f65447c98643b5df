//! Matmul's cases: the three products of a linear layer `y = x · Wᵀ + bias`.

use std::convert::identity;

use super::product::{Product, ProductBatch};
use super::{
    Epilogue, Factor, OPERATION, add_parameter_gradients, plain, record, record_batch, transposed,
};
use crate::kernels::activation::Activation;
use crate::kernels::checking::{Array, dot};
use crate::kernels::{Case, Form, Launch, MAX_LOOP_ITERATIONS, Shape, Side, WeightFormat};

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
    let long = MAX_LOOP_ITERATIONS + 5;
    let shapes = SHAPES.iter().copied().chain([[2, 3, long], [2, long, 3], [long, 2, 3]]);
    let [first, mixed @ ..] = [
        (SHAPES[0], WeightFormat::F32),
        (SHAPES[0], WeightFormat::F16),
        ([45, 63, 70], WeightFormat::F16),
    ]
    .map(|(shape, format)| linear_layer(shape, format, Activation::Relu));
    let in_f32 = shapes.map(|shape| linear_layer(shape, WeightFormat::F32, Activation::None));
    let others = [packed_layer(), through_activation(), batch()];
    std::iter::once(first).chain(in_f32).chain(mixed).chain(others).collect()
}

/// One product with the launch's formats, transposes and epilogue.
pub(super) fn for_launch(launch: &Launch) -> Case {
    // Matrix units may race only when many workgroups run at once, and only sometimes.
    let is_large = launch.choice.variant.uses_matrix_units();
    let [m, n, k] = if is_large {
        [771, 515, 517]
    } else {
        let k = if launch.is_on("ALIGNED_K") { 132 } else { 133 };
        [launch.number("TILE_ROWS") + 3, launch.number("TILE_COLUMNS") + 7, k]
    };
    let mut case = Case::new(format!("{m}x{n}x{k} with {:?}", launch.constants));
    case.runs = if is_large { 5 } else { 1 };

    // The shader that sums split-K's slices has no constants for A and B.
    let form = launch.choice.shape.form;
    let flip_a = form == Form::TransposedA;
    let flip_b = form == Form::TransposedB || launch.is_on("TRANSPOSE_B");
    let b_format =
        if launch.shader_index == 0 { launch.weight_format() } else { WeightFormat::F32 };
    let c_format = launch.format("F16_OUTPUT");
    let [has_slope, has_bias, accumulate, has_d_bias, is_batched] =
        ["SLOPE", "BIAS", "ACCUMULATE", "D_BIAS", "BATCHED"].map(|name| launch.is_on(name));
    let activation = Activation::of(launch);
    let count = if is_batched { 2 } else { 1 };
    let [a_rows, a_columns] = if flip_a { [k, m] } else { [m, k] };
    let [b_rows, b_columns] = if flip_b { [n, k] } else { [k, n] };

    let a = case.input_as(launch.format("F16_INPUT"), count * a_rows, a_columns, identity);
    let b = case.weights(count * b_rows, b_columns, b_format);
    let c = case.input_as(c_format, count * m, n, |x| if accumulate { x } else { f32::NAN });
    let slope_at = has_slope.then(|| case.input_as(c_format, m, n, |x| 3.0 * x));
    let bias = has_bias.then(|| case.input(1, n));
    let d_bias = has_d_bias.then(|| case.input(1, m));
    if let Some(d_bias) = &d_bias {
        case.expect("d_bias", &d_bias.matrix, a.values.column_sums().plus(&d_bias.values));
    }

    let first_of_batch =
        [(&a, a_rows), (&b, b_rows), (&c, m)].map(|(all, rows)| all.matrix.slice_rows(0, rows));
    let optional = [&slope_at, &bias, &d_bias].map(|input| Some(input.as_ref()?.matrix.clone()));
    case.program(move |recorder| {
        let [a, b, c] = &first_of_batch;
        let [slope_at, bias, d_bias] = optional.each_ref().map(Option::as_ref);
        let product = Product {
            a: Factor { matrix: a, transposed: flip_a },
            b: Factor { matrix: b, transposed: flip_b },
            c,
            epilogue: Epilogue { slope_at, bias, accumulate, activation },
            d_bias,
            batch: is_batched.then_some(ProductBatch { count, rows: [a_rows, b_rows, m] }),
        };
        let choice = recorder.choose(&OPERATION, product.shape(count * m));
        let mut launches = product.launches(recorder, choice);
        recorder.launches.append(&mut launches);
    });

    case.expect_each("c", &c.matrix, move |row, column| {
        let [first_a, first_b] = [a_rows, b_rows].map(|rows| row / m * rows);
        let a_at =
            |i: usize| if flip_a { a.values[first_a + i][row % m] } else { a.values[row][i] };
        let b_at = |i: usize| {
            if flip_b { b.values[first_b + column][i] } else { b.values[first_b + i][column] }
        };
        let product: f64 = (0..k).map(|i| a_at(i) * b_at(i)).sum();
        let added = bias.as_ref().map_or(0.0, |bias| bias.values[0][column])
            + if accumulate { c.values[row][column] } else { 0.0 };
        match &slope_at {
            Some(at) => product * activation.reference_slope(at.values[row][column]) + added,
            None => activation.reference(product + added),
        }
    });
    case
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

/// Activations, their gradients and the weights are stored in `format`. With ReLU for `before`, `x`
/// stands for the output of one, and its gradient is taken back through that.
fn linear_layer(
    [rows, outputs, inputs]: [usize; 3],
    format: WeightFormat,
    before: Activation,
) -> Case {
    let mut case = Case::new(format!("{rows}x{outputs}x{inputs} in {format:?}"));
    let has_slope = before == Activation::Relu;
    case.is_for_user_shaders = !has_slope;
    let rows = case.live_rows(Side::Target, rows);
    let x = case.input_as(format, rows, inputs, identity);
    let weight = case.input_as(format, outputs, inputs, identity);
    let bias = case.input(1, outputs);
    let d_y = case.input_as(format, rows, outputs, identity);
    let d_weight = case.input(outputs, inputs);
    let d_bias = case.input(1, outputs);
    let y = case.output_as(format, rows, outputs);
    let d_x = case.output_as(format, rows, inputs);

    let inputs = [&x, &weight, &bias, &d_y, &d_weight, &d_bias].map(|input| input.matrix.clone());
    let outputs = [y.clone(), d_x.clone()];
    case.program(move |recorder| {
        let [x, weight, bias, d_y, d_weight, d_bias] = &inputs;
        let [y, d_x] = &outputs;
        let epilogue =
            Epilogue { bias: Some(bias), activation: Activation::Relu, ..Epilogue::default() };
        record(recorder, plain(x), transposed(weight), y, epilogue);
        let slope_at = has_slope.then_some(x);
        let epilogue = Epilogue { slope_at, activation: before, ..Epilogue::default() };
        record(recorder, plain(d_y), plain(weight), d_x, epilogue);
        add_parameter_gradients(recorder, x, d_y, d_weight, Some(d_bias));
    });

    let linear = product(&x.values, &weight.values);
    case.expect_each("y", &y, move |row, column| {
        (linear[row][column] + bias.values[0][column]).max(0.0)
    });
    case.expect("d_bias", &d_bias.matrix, d_y.values.column_sums().plus(&d_bias.values));
    let d_activated = product(&d_y.values, &weight.values.transposed());
    let through = |d: f64, x: f64| if has_slope && x <= 0.0 { 0.0 } else { d };
    case.expect("d_x", &d_x, d_activated.zip(&x.values, through));
    let (w, upstream) = (weight.values.clone(), d_y.values.clone());
    case.as_gradient(&x, None, move |x| {
        product(&x.map(|x| before.reference(x)), &w).dot(&upstream)
    });
    let added = product(&d_y.values.transposed(), &x.values.transposed());
    case.expect("d_weight", &d_weight.matrix, added.plus(&d_weight.values));
    case.as_gradient(&weight, Some(&d_weight), move |w| product(&x.values, w).dot(&d_y.values));
    case
}

/// The gradient of `x` in `gelu(x) · Wᵀ`, added to one that it has already.
fn through_activation() -> Case {
    let mut case = Case::new("37x70x45 through GELU".into());
    case.is_for_user_shaders = false;
    let rows = case.live_rows(Side::Target, 37);
    let x = case.input_with(rows, 70, |x| 3.0 * x);
    let weight = case.input(45, 70);
    let d_y = case.input(rows, 45);
    let d_x = case.input(rows, 70);
    let operands = [&x, &weight, &d_y, &d_x].map(|input| input.matrix.clone());
    case.program(move |recorder| {
        let [x, weight, d_y, d_x] = &operands;
        let epilogue = Epilogue {
            slope_at: Some(x),
            activation: Activation::Gelu,
            ..Epilogue::accumulate_if(true)
        };
        record(recorder, plain(d_y), plain(weight), d_x, epilogue);
    });

    let gelu = |x: f64| Activation::Gelu.reference(x);
    let d_activated = product(&d_y.values, &weight.values.transposed());
    let added = x.values.zip(&d_activated, |x, d| d * Activation::Gelu.reference_slope(x));
    case.expect("d_x", &d_x.matrix, added.plus(&d_x.values));
    case.as_gradient(&x, Some(&d_x), move |x| {
        product(&x.map(gelu), &weight.values).dot(&d_y.values)
    });
    case
}

/// Three products `Xᵀ · X` at once, as Muon takes them.
fn batch() -> Case {
    let mut case = Case::new("3 of 67x67x21".into());
    let x = case.input(3 * 21, 67);
    let gram = case.output(3 * 67, 67);
    case.expect_each("gram", &gram, move |row, column| {
        let own_rows = row / 67 * 21..(row / 67 + 1) * 21;
        own_rows.map(|k| x.values[k][row % 67] * x.values[k][column]).sum()
    });
    case.program(move |recorder| {
        record_batch(recorder, 3, transposed(&x.matrix), plain(&x.matrix), &gram)
    });
    case
}

/// One bare product `[m, k] · [k, n]`, to be timed. Its operands are in `format`, and so is its result
/// unless that is a weight's gradient.
pub(super) fn bare_product(shape: &Shape, format: WeightFormat) -> Case {
    let [m, n, k, _] = shape.sizes;
    let flip_a = shape.form == Form::TransposedA;
    let flip_b = shape.form == Form::TransposedB;
    let mut case = Case::new(shape.to_string());
    let mut input = |rows, columns| case.input_as(format, rows, columns, identity);
    let a = if flip_a { input(k, m) } else { input(m, k) };
    let b = if flip_b { input(n, k) } else { input(k, n) };
    let c = case.output_as(if flip_a { WeightFormat::F32 } else { format }, m, n);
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
