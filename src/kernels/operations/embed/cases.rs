//! The embedding's reference and cases.

use rand::RngExt;

use super::{Embed, SEGMENT, START, Sinusoids, rank_by_id};
use crate::kernels::checking::Array;
use crate::kernels::{Case, Dropout, Launch, Matrix, Pass, Shape, Side, WeightFormat};

const M2M100: Sinusoids = Sinusoids { interleaved: false, first_position: 2, frequencies: 10.0 };

pub(super) fn all() -> Vec<Case> {
    vec![
        case([230, 66, 40], Ids::MostlyOne, 0.3),
        case([70, 66, 40], Ids::Uniform, 0.3),
        case([1, 2, 1], Ids::Uniform, 0.0),
        case([23, 5, 7], Ids::Uniform, 0.0),
        case([300, 18, 3], Ids::Uniform, 0.1),
        case([3000, 6, 50], Ids::MostlyOne, 0.0),
        case([500, 9, 200], Ids::Zipf, 0.1),
        case([6 * SEGMENT, 5, 3], Ids::InTurn, 0.0),
        look_up(WeightFormat::F16, Some(M2M100), false, 0.0),
        look_up(WeightFormat::F16, None, true, 0.0),
        look_up(WeightFormat::Int8, Some(M2M100), false, 0.0),
        look_up(WeightFormat::Int8, None, true, 0.0),
    ]
}

pub(super) fn timed(shape: &Shape) -> Case {
    let [rows, width, ..] = shape.sizes;
    case([rows, width, rows], Ids::Zipf, 0.1)
}

pub(super) fn for_launch(launch: &Launch) -> Case {
    let rate = if launch.is_on("DROPOUT") { 0.3 } else { 0.0 };
    if launch.shader_index > 0 {
        return case([230, 66, 40], Ids::MostlyOne, rate);
    }
    let sinusoids = Sinusoids { interleaved: launch.is_on("INTERLEAVED"), ..M2M100 };
    let sinusoids = launch.is_on("SINUSOIDS").then_some(sinusoids);
    look_up(launch.weight_format(), sinusoids, launch.is_on("ACCUMULATE"), rate)
}

/// How a case's tokens are drawn.
#[derive(Clone, Copy, Debug)]
enum Ids {
    Uniform,
    /// As in text, the n-th id has a frequency of about 1 / n.
    Zipf,
    /// Nine tokens in ten are the same.
    MostlyOne,
    /// Every id is equally frequent, so that a case can align the runs of ids with the segments.
    InTurn,
}

impl Ids {
    fn draw(self, random: &mut impl RngExt, row: usize, ids: u32) -> u32 {
        match self {
            Self::InTurn => row as u32 % ids,
            _ if row % 9 == 4 => START,
            Self::Zipf => (f64::from(ids + 1).powf(random.random()) as u32).min(ids) - 1,
            Self::MostlyOne if random.random_bool(0.9) => ids * 2 / 3,
            Self::Uniform | Self::MostlyOne => random.random_range(0..ids),
        }
    }
}

fn reference(table: &Array, tokens: &[[u32; 4]], scale: f32) -> Array {
    Array::from_fn(tokens.len(), table.columns, |row, column| {
        let [id, position, ..] = tokens[row];
        let angle =
            f64::from(position) / 10_000f64.powf((column / 2 * 2) as f64 / table.columns as f64);
        let embedding = if id == START { 0.0 } else { table[id as usize][column] };
        embedding * f64::from(scale) + if column % 2 == 0 { angle.sin() } else { angle.cos() }
    })
}

fn case([length, width, ids]: [usize; 3], kind: Ids, rate: f32) -> Case {
    let mut case = Case::new(format!("{length}x{width} of {ids} {kind:?}"));
    let rows = case.live_rows(Side::Target, length);
    let drawn: Vec<_> =
        (0..length).map(|row| kind.draw(&mut case.random, row, ids as u32)).collect();
    let ranked = rank_by_id(drawn.iter().copied());
    let tokens: Vec<_> = (0..length)
        .map(|row| [drawn[row], row as u32 % 101, ranked[row][0], ranked[row][1]])
        .collect();

    let (scale, dropout, step) = ((width as f32).sqrt(), Dropout { rate, site: 3 }, case.step);
    let embed = Embed {
        tokens: case.table(rows, &tokens),
        scale,
        sinusoids: Some(Sinusoids::of_the_paper(width)),
        dropout,
        accumulate: false,
    };
    let (table, d_table, d_output) =
        (case.input(ids, width), case.input(ids, width), case.input(rows, width));
    let output = case.output(rows, width);
    let operands = [&table.matrix, &output, &d_output.matrix, &d_table.matrix].map(Clone::clone);
    case.program(move |recorder| {
        let ([table, output, d_output, d_table], shard_ids) = (&operands, ids.div_ceil(2));
        for first in (0..ids).step_by(shard_ids) {
            let shard = |table: &Matrix| table.slice_rows(first, shard_ids);
            embed.forward(recorder, &shard(table), first, output);
            recorder.in_pass(Pass::Backward, |recorder| {
                embed.backward(recorder, d_output, &shard(d_table), first);
            });
        }
    });

    let upstream = dropout.apply(&step, &d_output.values);
    let mut expected = d_table.values.as_ref().clone();
    for (row, &id) in drawn.iter().enumerate().filter(|&(_, &id)| id != START) {
        for (total, gradient) in expected[id as usize].iter_mut().zip(&upstream[row]) {
            *total += gradient * f64::from(scale);
        }
    }
    let forward = move |table: &Array| dropout.apply(&step, &reference(table, &tokens, scale));
    case.expect("output", &output, forward(&table.values));
    case.expect("d_table", &d_table.matrix, expected);
    case.as_gradient(&table, Some(&d_table), move |table| forward(table).dot(&d_output.values));
    case
}

/// The forward pass alone, from a table in any format.
fn look_up(
    format: WeightFormat,
    sinusoids: Option<Sinusoids>,
    accumulate: bool,
    rate: f32,
) -> Case {
    const WIDTH: usize = 22;
    let mut case = Case::new(format!("9x{WIDTH} in {format:?} with {sinusoids:?}"));
    let rows = case.live_rows(Side::Target, 9);
    let tokens: Vec<_> = (0..9).map(|row| [row * 3 % 5, row * 4, 0]).collect();
    let table = case.weights(5, WIDTH, format);
    let before = case.input_with(rows, WIDTH, |x| if accumulate { x } else { f32::NAN });
    let dropout = Dropout { rate, site: 3 };
    let embed =
        Embed { tokens: case.table(rows, &tokens), scale: 1.5, sinusoids, dropout, accumulate };

    let embedded = Array::from_fn(9, WIDTH, |row, column| {
        let [id, position, _] = tokens[row];
        let wave =
            sinusoids.map_or(0.0, |Sinusoids { interleaved, first_position, frequencies }| {
                let (index, is_sine) = if interleaved {
                    (column / 2, column % 2 == 0)
                } else {
                    (column % (WIDTH / 2), column < WIDTH / 2)
                };
                let wavelength = 10_000f64.powf(index as f64 / f64::from(frequencies));
                let angle = (position as usize + first_position) as f64 / wavelength;
                if is_sine { angle.sin() } else { angle.cos() }
            });
        1.5 * table.values[id as usize][column] + wave
    });
    let sum = if accumulate { embedded.plus(&before.values) } else { embedded };
    case.expect("output", &before.matrix, dropout.apply(&case.step, &sum));
    case.program(move |recorder| embed.forward(recorder, &table.matrix, 0, &before.matrix));
    case
}
