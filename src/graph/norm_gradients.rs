//! The gradients of all norms' gains and biases. Each norm's backward pass leaves sums over blocks
//! of rows, side by side in one matrix, and one dispatch at the end finishes them all.

use crate::kernels::add_norm::BLOCK_ROWS;
use crate::kernels::{Count, Matrix, Recorder, column_sums};

#[derive(Default)]
pub(super) struct NormGradients(Vec<Group>);

/// The gains and biases of all norms whose inputs have the same shape.
struct Group {
    rows: Count,
    width: usize,
    reserved: usize,
    /// `[blocks of rows, reserved · padded width]`, declared when the backward pass first needs it.
    partials: Option<Matrix>,
    /// The gradients that have been given columns of it, in order.
    totals: Vec<Matrix>,
}

impl NormGradients {
    /// During the forward pass, reserves space for the gradients of a norm's gain and bias
    /// (`vectors` is 1 or 2).
    pub fn reserve(&mut self, input: &Matrix, vectors: usize) {
        self.group_of(input).reserved += vectors;
    }

    /// Where a norm over `input` writes the partial sums that will be added to `total`.
    pub fn partials_for(
        &mut self,
        recorder: &mut Recorder,
        input: &Matrix,
        total: Matrix,
    ) -> Matrix {
        let Group { rows, width, reserved, partials, totals } = self.group_of(input);
        let stride = Matrix::padded(*width);
        let partials = partials
            .get_or_insert_with(|| recorder.scratch(rows.blocks(BLOCK_ROWS), *reserved * stride));
        let own = partials.slice_columns(totals.len() * stride, *width);
        totals.push(total);
        own
    }

    pub fn finish(self, recorder: &mut Recorder) {
        for Group { partials, totals, .. } in self.0 {
            if let Some(partials) = partials {
                column_sums::add_to_vectors(recorder, &partials, &totals);
            }
        }
    }

    fn group_of(&mut self, input: &Matrix) -> &mut Group {
        let Matrix { rows, columns: width, .. } = *input;
        let known = self.0.iter().position(|group| group.rows == rows && group.width == width);
        let index = known.unwrap_or_else(|| {
            self.0.push(Group { rows, width, reserved: 0, partials: None, totals: Vec::new() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}
