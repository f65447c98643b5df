//! A test case: one operation at one shape, with seeded inputs and expected results.
//!
//! Every operand is surrounded by NaNs: before it, in its padding, in its unused rows and after it.
//! Outputs and scratch start as NaN too. So a shader that reads too far, or leaves a result
//! unwritten, fails the comparison, and one that writes too far is caught by the changed guard.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::gpu::Buffer;
use crate::kernels::checking::Array;
use crate::kernels::{Count, Matrix, Recorder, Side, Step, WeightFormat};

/// A NaN as one f32, and as two f16s.
pub(in crate::kernels) const POISON: u32 = 0x7fc0_7ead;
const GUARD_ELEMENTS: usize = 8;
const DEAD_ROWS: usize = 3;

pub(crate) struct Case {
    pub shape: String,
    pub step: Step,
    pub random: ChaCha8Rng,
    /// Whether an operand is f16 in memory, as in mixed precision.
    pub stores_f16: bool,
    /// Whether a user's own shader must pass it. Those are only timed on plain f32 work.
    pub is_for_user_shaders: bool,
    /// How often it is run. Every run must give the same results, which a race would not.
    pub runs: usize,
    pub(in crate::kernels) program: Box<dyn Fn(&mut Recorder) + Send + Sync>,
    pub(in crate::kernels) contents: Vec<(Buffer, Vec<u32>)>,
    pub(in crate::kernels) expectations: Vec<Expectation>,
}

/// An input, on the device and on the host.
#[derive(Clone)]
pub(crate) struct Input {
    pub matrix: Matrix,
    pub values: Arc<Array>,
}

pub(in crate::kernels) struct Expectation {
    pub name: &'static str,
    pub matrix: Matrix,
    pub value_at: Box<dyn Fn(usize, usize) -> f64 + Send + Sync>,
    pub derivative: Option<Derivative>,
}

/// A gradient check: a result, minus what its matrix held before, must be the gradient of
/// `objective` at `point`.
pub(in crate::kernels) struct Derivative {
    pub point: Arc<Array>,
    pub before: Array,
    pub objective: Box<dyn Fn(&Array) -> f64 + Send + Sync>,
}

impl Case {
    pub fn new(shape: String) -> Self {
        Self {
            shape,
            program: Box::new(|_| {}),
            step: Step {
                rows: [0, 0],
                choosing_rows: Default::default(),
                first_row: [0, 7],
                pooled_rows: 0,
                first_pooled_row: 0,
                examples: 0,
                seed: 42,
                token_weight: 0.5,
                learning_rate: 0.1,
            },
            random: ChaCha8Rng::seed_from_u64(1),
            stores_f16: false,
            is_for_user_shaders: true,
            runs: 1,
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

    /// A random input, uniform between −1 and 1 and then mapped by `shape`.
    pub fn input_with(
        &mut self,
        rows: impl Into<Count>,
        columns: usize,
        shape: impl Fn(f32) -> f32,
    ) -> Input {
        self.input_as(WeightFormat::F32, rows, columns, shape)
    }

    /// [`input_with`](Self::input_with), in f32 or f16. Its values are those after rounding.
    pub fn input_as(
        &mut self,
        format: WeightFormat,
        rows: impl Into<Count>,
        columns: usize,
        shape: impl Fn(f32) -> f32,
    ) -> Input {
        let rows = rows.into();
        let draw = |_| shape(self.random.random_range(-1.0..1.0));
        let drawn: Vec<f32> = (0..rows.live(&self.step) * columns).map(draw).collect();
        let values = format.rounded(&drawn).into_iter().map(f64::from).collect();
        Input {
            matrix: self.place_as(format, rows, columns, bytemuck::cast_slice(&drawn)),
            values: Array { rows: rows.live(&self.step), columns, values }.into(),
        }
    }

    pub fn input_from(&mut self, rows: impl Into<Count>, values: Array) -> Input {
        let bits = values.values.iter().map(|&value| (value as f32).to_bits());
        Input {
            matrix: self.place(rows.into(), values.columns, &bits.collect::<Vec<_>>()),
            values: values.into(),
        }
    }

    /// Random weights, stored as a loaded model's are. Their values are those after rounding.
    pub fn weights(&mut self, rows: usize, columns: usize, format: WeightFormat) -> Input {
        self.is_for_user_shaders &= format == WeightFormat::F32;
        let (stride, offset) = (Matrix::padded(columns), WeightFormat::BLOCK);
        let drawn: Vec<_> =
            (0..offset + rows * stride).map(|_| self.random.random_range(-1.0..1.0)).collect();
        let (mut words, rounded) = (format.pack(&drawn), format.rounded(&drawn));
        let buffer = Buffer::declare(words.len() + GUARD_ELEMENTS);
        words.resize(buffer.words(), POISON);
        self.contents.push((buffer.clone(), words));
        let values = Array::from_fn(rows, columns, |row, column| {
            rounded[offset + row * stride + column].into()
        });
        Input {
            matrix: Matrix { buffer, offset, stride, rows: rows.into(), columns, format },
            values: values.into(),
        }
    }

    /// A table of integers.
    pub fn table<const N: usize>(&mut self, rows: Count, entries: &[[u32; N]]) -> Matrix {
        self.place(rows, N, entries.as_flattened())
    }

    /// One row of integers.
    pub fn list(&mut self, entries: Vec<u32>) -> Matrix {
        self.place(1.into(), entries.len(), &entries)
    }

    pub fn output(&mut self, rows: impl Into<Count>, columns: usize) -> Matrix {
        self.place(rows.into(), columns, &[])
    }

    /// An output in f32 or f16.
    pub fn output_as(
        &mut self,
        format: WeightFormat,
        rows: impl Into<Count>,
        columns: usize,
    ) -> Matrix {
        self.place_as(format, rows.into(), columns, &[])
    }

    fn place(&mut self, rows: Count, columns: usize, words: &[u32]) -> Matrix {
        self.place_as(WeightFormat::F32, rows, columns, words)
    }

    /// For f16, `words` are the bits of the f32s to round.
    fn place_as(
        &mut self,
        format: WeightFormat,
        rows: Count,
        columns: usize,
        words: &[u32],
    ) -> Matrix {
        let stride = Matrix::padded(columns);
        let mut contents = vec![POISON; rows.capacity() * stride + 2 * GUARD_ELEMENTS];
        for (to, from) in contents[GUARD_ELEMENTS..].chunks_mut(stride).zip(words.chunks(columns)) {
            to[..columns].copy_from_slice(from);
        }
        if format == WeightFormat::F16 {
            contents = format.pack(bytemuck::cast_slice(&contents));
            self.stores_f16 = true;
            self.is_for_user_shaders = false;
        }
        let buffer = Buffer::declare(contents.len());
        contents.resize(buffer.words(), POISON);
        self.contents.push((buffer.clone(), contents));
        Matrix { buffer, offset: GUARD_ELEMENTS, stride, rows, columns, format }
    }

    pub fn expect(&mut self, name: &'static str, matrix: &Matrix, values: Array) {
        self.expect_each(name, matrix, move |row, column| values[row][column]);
    }

    pub fn expect_each(
        &mut self,
        name: &'static str,
        matrix: &Matrix,
        value_at: impl Fn(usize, usize) -> f64 + Send + Sync + 'static,
    ) {
        let (matrix, value_at) = (matrix.clone(), Box::new(value_at));
        self.expectations.push(Expectation { name, matrix, value_at, derivative: None });
    }

    /// Also checks the last expected result against finite differences: it must be the gradient of
    /// `objective` with respect to `input`, added to `onto` if it accumulates.
    pub fn as_gradient(
        &mut self,
        input: &Input,
        onto: Option<&Input>,
        objective: impl Fn(&Array) -> f64 + Send + Sync + 'static,
    ) {
        let point = input.values.clone();
        let before = onto.map_or(point.map(|_| 0.0), |onto| Array::clone(&onto.values));
        let last = self.expectations.last_mut().expect("a result was expected first");
        last.derivative = Some(Derivative { point, before, objective: Box::new(objective) });
    }

    /// Sets the code that records the case's launches. It is called again for each variant.
    pub fn program(&mut self, record: impl Fn(&mut Recorder) + Send + Sync + 'static) {
        self.program = Box::new(record);
    }

    /// Leaves out finite differences, which are too slow at the sizes worth timing.
    pub fn without_gradient_checks(mut self) -> Self {
        self.expectations.iter_mut().for_each(|expectation| expectation.derivative = None);
        self
    }
}
