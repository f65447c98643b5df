//! One operation at one shape, with seeded inputs and the results that it must give.
//!
//! Every operand lies among NaNs: before it, in its padding, in its dead rows and after it.
//! Outputs and scratch start as NaN too. So a shader that reads too far, or leaves a result
//! unwritten, fails the comparison, and one that writes too far is caught by the changed guard.

use std::rc::Rc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::array::Array;
use super::{Count, Device, Executable, Matrix, Recorder, Side, Step};
use crate::error::{Error, Result};
use crate::gpu::{Buffer, Reader};

/// The largest relative error that f32 arithmetic explains.
const TOLERANCE: f64 = 2e-5;
/// Results below this root mean square are held to an absolute error instead.
const SMALLEST_SCALE: f64 = 1e-2;
/// Larger results are compared at this many places, since the reference is slow.
const MOST_COMPARED: usize = 20_000;

const POISON: u32 = 0x7fc0_dead;
const GUARD_WORDS: usize = 8;
const DEAD_ROWS: usize = 3;

pub(crate) struct Case {
    pub shape: String,
    pub recorder: Recorder,
    pub step: Step,
    pub random: ChaCha8Rng,
    contents: Vec<(Buffer, Vec<u32>)>,
    expectations: Vec<Expectation>,
}

/// An input, on the device and on the host.
#[derive(Clone)]
pub(crate) struct Input {
    pub matrix: Matrix,
    pub values: Rc<Array>,
}

struct Expectation {
    name: &'static str,
    matrix: Matrix,
    value_at: Box<dyn Fn(usize, usize) -> f64>,
    derivative: Option<Derivative>,
}

/// Says that a result, less what its matrix held before, is the gradient of `objective` at `point`.
struct Derivative {
    point: Rc<Array>,
    before: Array,
    objective: Box<dyn Fn(&Array) -> f64>,
}

impl Case {
    pub fn new(device: &Device, shape: String) -> Self {
        Self {
            shape,
            recorder: Recorder::new(device),
            step: Step {
                rows: [0, 0],
                first_row: [0, 7],
                seed: 42,
                loss_scale: 0.5,
                learning_rate: 0.1,
            },
            random: ChaCha8Rng::seed_from_u64(1),
            contents: Vec::new(),
            expectations: Vec::new(),
        }
    }

    /// Sets a side's live rows. The capacity is larger, as it usually is in training.
    pub fn live_rows(&mut self, side: Side, rows: usize) -> Count {
        self.step.rows[side as usize] = rows;
        Count::of(side, rows + DEAD_ROWS)
    }

    /// Uniform between −1 and 1.
    pub fn input(&mut self, rows: impl Into<Count>, columns: usize) -> Input {
        self.input_with(rows, columns, |value| value)
    }

    /// Uniform between −1 and 1, and then reshaped.
    pub fn input_with(
        &mut self,
        rows: impl Into<Count>,
        columns: usize,
        shape: impl Fn(f32) -> f32,
    ) -> Input {
        let rows = rows.into();
        let values =
            self.random_array(rows.live(&self.step), columns).map(|x| shape(x as f32).into());
        self.given(rows, values)
    }

    pub fn given(&mut self, rows: impl Into<Count>, values: Array) -> Input {
        let bits = values.values.iter().map(|&value| (value as f32).to_bits());
        Input {
            matrix: self.place(rows.into(), values.columns, &bits.collect::<Vec<_>>()),
            values: values.into(),
        }
    }

    /// A table of integers.
    pub fn table<const N: usize>(&mut self, rows: Count, entries: &[[u32; N]]) -> Matrix {
        self.place(rows, N, entries.as_flattened())
    }

    pub fn output(&mut self, rows: impl Into<Count>, columns: usize) -> Matrix {
        self.place(rows.into(), columns, &[])
    }

    fn random_array(&mut self, rows: usize, columns: usize) -> Array {
        Array::from_fn(rows, columns, |_, _| self.random.random_range(-1.0f32..1.0).into())
    }

    fn place(&mut self, rows: Count, columns: usize, words: &[u32]) -> Matrix {
        let stride = Matrix::padded(columns);
        let buffer = Buffer::declare(rows.capacity() * stride + 2 * GUARD_WORDS);
        let mut contents = vec![POISON; buffer.words()];
        for (to, from) in contents[GUARD_WORDS..].chunks_mut(stride).zip(words.chunks(columns)) {
            to[..columns].copy_from_slice(from);
        }
        self.contents.push((buffer.clone(), contents));
        Matrix { buffer, offset: GUARD_WORDS, stride, rows, columns }
    }

    pub fn expect(&mut self, name: &'static str, matrix: &Matrix, values: Array) {
        self.expect_each(name, matrix, move |row, column| values[row][column]);
    }

    pub fn expect_each(
        &mut self,
        name: &'static str,
        matrix: &Matrix,
        value_at: impl Fn(usize, usize) -> f64 + 'static,
    ) {
        let (matrix, value_at) = (matrix.clone(), Box::new(value_at));
        self.expectations.push(Expectation { name, matrix, value_at, derivative: None });
    }

    /// Holds the last expected result to finite differences too: it must be the gradient of
    /// `objective` with respect to `input`, added to `onto` if it accumulates.
    pub fn as_gradient(
        &mut self,
        input: &Input,
        onto: Option<&Input>,
        objective: impl Fn(&Array) -> f64 + 'static,
    ) {
        let point = input.values.clone();
        let before = onto.map_or(point.map(|_| 0.0), |onto| Array::clone(&onto.values));
        let last = self.expectations.last_mut().expect("a result was expected first");
        last.derivative = Some(Derivative { point, before, objective: Box::new(objective) });
    }

    /// Runs the case once. Returns the largest relative error, and the program, for timing.
    ///
    /// # Errors
    /// [`Error::Device`] if a result is wrong.
    pub fn verify(mut self) -> Result<(f64, Executable)> {
        let device = self.recorder.device.clone();
        let gpu = device.gpu();
        let scratch =
            self.recorder.scratch.iter().map(|each| (each.clone(), vec![POISON; each.words()]));
        for (buffer, words) in self.contents.iter().chain(&scratch.collect::<Vec<_>>()) {
            gpu.allocate(std::slice::from_ref(buffer))?;
            gpu.write(buffer, 0, words)?;
        }
        let mut executable =
            Executable::new(&device, std::mem::take(&mut self.recorder.launches), 0)?;
        executable.run(&self.step, &[])?;

        let mut worst = 0.0f64;
        for expectation in std::mem::take(&mut self.expectations) {
            let Expectation { name, matrix, .. } = &expectation;
            let rows = matrix.rows.live(&self.step);
            let values = matrix.read(gpu, rows)?.into_iter().map(f64::from).collect();
            let found = Array { rows, columns: matrix.columns, values };
            let errors = [
                ("the reference", self.distance_from_reference(&found, &expectation)),
                ("finite differences", self.distance_from_slopes(&found, &expectation)),
            ];
            for (oracle, error) in errors {
                if error.is_nan() || error > TOLERANCE {
                    return Err(self.failure(&format!("{name} is {error:.1e} away from {oracle}")));
                }
            }
            worst = worst.max(errors[0].1);
            self.expectations.push(expectation);
        }
        self.check_guards()?;
        Ok((worst, executable))
    }

    fn failure(&self, problem: &str) -> Error {
        Error::Device(format!("{}: {problem}", self.shape))
    }

    fn distance_from_reference(&mut self, found: &Array, expectation: &Expectation) -> f64 {
        let cells = found.values.len();
        if found.values.iter().any(|value| !value.is_finite()) {
            return f64::NAN;
        }
        let compared = cells.min(MOST_COMPARED);
        let (mut difference, mut size) = (0.0, 0.0);
        for sample in 0..compared {
            let cell = if compared < cells { self.random.random_range(0..cells) } else { sample };
            let expected = (expectation.value_at)(cell / found.columns, cell % found.columns);
            difference += (found.values[cell] - expected).powi(2);
            size += expected * expected;
        }
        (difference / size.max(compared as f64 * SMALLEST_SCALE.powi(2))).sqrt()
    }

    /// Compares the slope that a gradient predicts along random directions with the measured one.
    fn distance_from_slopes(&mut self, found: &Array, expectation: &Expectation) -> f64 {
        const NUDGE: f64 = 1e-6;
        let Some(Derivative { point, before, objective }) = &expectation.derivative else {
            return 0.0;
        };
        let gradient = found.zip(before, |after, before| after - before);
        let scale =
            gradient.dot(&gradient).max(found.values.len() as f64 * SMALLEST_SCALE.powi(2)).sqrt();
        let errors = (0..3).map(|_| {
            let direction = self.random_array(point.rows, point.columns);
            let moved = |by: f64| objective(&point.zip(&direction, |x, d| x + by * d));
            let slope = (moved(NUDGE) - moved(-NUDGE)) / (2.0 * NUDGE);
            (slope - gradient.dot(&direction)).abs() / scale
        });
        errors.sum::<f64>() / 3.0
    }

    /// Only results, with their padding, may have changed.
    fn check_guards(&self) -> Result<()> {
        let gpu = self.recorder.device.gpu();
        let mut reader = Reader::new(gpu, 1 << 18)?;
        for (buffer, before) in &self.contents {
            let mut after: Vec<u32> = reader.read(gpu, buffer, 0, buffer.words())?;
            let results = self.expectations.iter().map(|each| &each.matrix);
            for result in results.filter(|result| result.buffer.id() == buffer.id()) {
                for row in 0..result.rows.live(&self.step) {
                    let start = result.offset + row * result.stride;
                    let written = start..Matrix::padded(start + result.columns);
                    after[written.clone()].copy_from_slice(&before[written]);
                }
            }
            if after != *before {
                return Err(self.failure("it wrote outside its results"));
            }
        }
        Ok(())
    }
}
