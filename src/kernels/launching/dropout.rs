//! The host's side of `shaders/common/dropout.wgsl`.

use crate::kernels::checking::Array;
use crate::kernels::launching::Word;
use crate::kernels::{Count, Launch, Step};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dropout {
    pub rate: f32,
    /// Identifies this dropout layer in the model, so that each layer gets its own mask.
    pub site: usize,
}

impl Launch {
    /// Sets the four members of `Parameters` that `common/dropout.wgsl` reads.
    pub(in crate::kernels) fn dropout(self, dropout: Dropout, rows: Count) -> Self {
        self.switch("DROPOUT", dropout.rate > 0.0)
            .set("seed", Word::Seed)
            .set("site", dropout.site)
            .set("first_row", Word::FirstRow(rows))
            .set("dropout_rate", dropout.rate)
    }
}

/// The CPU version of the hash in `shaders/common/hash.wgsl`.
pub(in crate::kernels) fn scramble(bits: u32) -> u32 {
    let x = (bits ^ (bits >> 16)).wrapping_mul(0x7feb_352d);
    let x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

impl Dropout {
    /// The CPU reference, for rows of the target side.
    pub(in crate::kernels) fn apply(self, step: &Step, values: &Array) -> Array {
        let site_key = scramble(step.seed.wrapping_add(self.site as u32));
        Array::from_fn(values.rows, values.columns, |row, column| {
            let row_key = scramble(site_key ^ (step.first_row[1] + row) as u32);
            let draw = scramble(row_key.wrapping_add(column as u32)) >> 8;
            let kept = draw as f32 >= self.rate * 16_777_216.0;
            if kept { values[row][column] / (1.0 - f64::from(self.rate)) } else { 0.0 }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_keep_the_right_share_and_are_independent() {
        let ones = Array::from_fn(400, 128, |_, _| 1.0);
        let mask = |seed, site| {
            Dropout { rate: 0.25, site }.apply(&Step { seed, ..Step::default() }, &ones)
        };
        let mean_product = |a: &Array, b: &Array| a.dot(b) / ones.dot(&ones);
        let first = mask(1_000, 0);
        assert!((mean_product(&first, &ones) - 1.0).abs() < 0.01);
        // Two independent masks have a mean product of 1; equal ones would have 4/3.
        let next_row = Array::from_fn(400, 128, |row, column| first[(row + 1) % 400][column]);
        let next_column = Array::from_fn(400, 128, |row, column| first[row][(column + 1) % 128]);
        for other in [mask(1_000, 1), mask(2_000, 0), next_row, next_column] {
            assert!((mean_product(&first, &other) - 1.0).abs() < 0.02);
        }
    }
}
