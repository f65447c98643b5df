//! A plain f64 matrix, for the CPU references that shaders are checked against.

use std::ops::{Index, IndexMut};

#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<f64>,
}

impl Array {
    pub fn from_fn(
        rows: usize,
        columns: usize,
        mut value: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let values = (0..rows * columns).map(|index| value(index / columns, index % columns));
        Self { rows, columns, values: values.collect() }
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |_, _| 0.0)
    }

    pub fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(self.rows, self.columns, |row, column| {
            combine(self[row][column], other[row][column])
        })
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        self.zip(self, |value, _| change(value))
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a + b)
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[column][row])
    }

    pub fn column_sums(&self) -> Self {
        Self::from_fn(1, self.columns, |_, column| {
            (0..self.rows).map(|row| self[row][column]).sum()
        })
    }

    /// The sum of the products of all elements.
    pub fn dot(&self, other: &Self) -> f64 {
        dot(&self.values, &other.values)
    }
}

impl Index<usize> for Array {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }
}

impl IndexMut<usize> for Array {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.columns..][..self.columns]
    }
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(crate) fn log_sum_exp(values: &[f64]) -> f64 {
    let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    largest + values.iter().map(|value| (value - largest).exp()).sum::<f64>().ln()
}
