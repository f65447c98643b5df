//! What mixed-precision training keeps in f16: every matmul's operands, and so nearly all that the
//! backward pass reads again.
//!
//! Projections write f16, and attention and activations keep the format that they are given. The
//! residual stream stays f32, and so do the sub-layers' outputs that are added to it. The master
//! weights and the norms' outputs are f32 too, with f16 copies for matmul.

use std::collections::HashMap;

use super::store::Shard;
use super::{Graph, Parameter, Store};
use crate::kernels::activation::{Activation, Elementwise};
use crate::kernels::{Count, Matrix, Recorder, WeightFormat};

pub(super) struct F16Copies {
    /// An f16 copy of the weights. LoRA does without it, to save memory.
    weights: Option<Store>,
    /// The f16 copy of each f32 tensor that has one, by the id of the original's buffer.
    tensors: HashMap<usize, Matrix>,
}

impl F16Copies {
    /// Records the conversion of the weights to f16. Every pass repeats it, so that nothing which
    /// changes the weights needs to know of the copy.
    pub fn new(recorder: &mut Recorder, weights: &Store) -> Self {
        let copy = weights.lora.is_none().then(|| weights.same_layout_as(WeightFormat::F16));
        for (to, from) in copy.iter().flat_map(Store::slabs).zip(weights.slabs()) {
            recorder.scratch.push(to.buffer.clone());
            Elementwise::from(Activation::None).forward(recorder, from, None, to);
        }
        Self { weights: copy, tensors: HashMap::new() }
    }
}

impl Graph<'_> {
    /// Records operations that compute in f32, whatever the graph's precision.
    pub fn in_f32<T>(&mut self, record: impl FnOnce(&mut Self) -> T) -> T {
        let f16_copies = self.f16_copies.take();
        let output = record(self);
        self.f16_copies = f16_copies;
        output
    }

    /// A tensor for a projection to write.
    pub(super) fn projected_tensor(&mut self, rows: Count, width: usize) -> Matrix {
        self.f16_tensor(rows, width).unwrap_or_else(|| self.tensor(rows, width))
    }

    /// A new f16 tensor in mixed precision, and otherwise `None`.
    pub(super) fn f16_tensor(&mut self, rows: Count, width: usize) -> Option<Matrix> {
        self.f16_copies.is_some().then(|| self.recorder.scratch_as(WeightFormat::F16, rows, width))
    }

    /// Declares the copy that matmul will read in place of `original`. The caller must fill it.
    pub(super) fn f16_copy_of(&mut self, original: &Matrix) -> Option<Matrix> {
        let copy = self.f16_tensor(original.rows, original.columns)?;
        self.f16_copies.as_mut()?.tensors.insert(original.buffer.id(), copy.clone());
        Some(copy)
    }

    /// The matrix that matmul reads for `tensor`. In mixed precision that is its f16 copy. A tensor
    /// without one, such as an embedding, is converted by an extra dispatch.
    pub(super) fn operand(&mut self, tensor: &Matrix) -> Matrix {
        let Some(copies) = self.f16_copies.as_ref().filter(|_| !tensor.is_f16()) else {
            return tensor.clone();
        };
        if let Some(copy) = copies.tensors.get(&tensor.buffer.id()) {
            return Matrix { format: copy.format, ..tensor.in_buffer(&copy.buffer) };
        }
        let copy = self.projected_tensor(tensor.rows, tensor.columns);
        Elementwise::from(Activation::None).forward(&mut self.recorder, tensor, None, &copy);
        copy
    }

    /// The shards that matmul reads for `weight`: its f16 copy, if there is one.
    pub(super) fn weight_operand(&self, weight: Parameter) -> Vec<Shard> {
        let copy = self.f16_copies.as_ref().and_then(|all| all.weights.as_ref());
        copy.unwrap_or(self.weights).shards(weight)
    }
}
