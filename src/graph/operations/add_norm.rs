//! The residual connection and layer norm.

use crate::graph::{Graph, Parameter, Tensor};
use crate::kernels::add_norm::{AddNorm, Gradients};

#[derive(Clone, Copy)]
pub(crate) struct NormWeights {
    pub gain: Parameter,
    pub bias: Parameter,
    pub epsilon: f32,
}

impl Graph<'_> {
    /// Returns `sum = residual + dropout(branch)` and `layer_norm(sum)`.
    pub fn add_and_norm(
        &mut self,
        residual: &Tensor,
        branch: Option<&Tensor>,
        norm: NormWeights,
    ) -> (Tensor, Tensor) {
        let (rows, width) = (residual.0.rows, residual.width());
        let operation = AddNorm {
            residual: residual.0.clone(),
            branch: branch.map(|branch| branch.0.clone()),
            gain: self.weights.vector(norm.gain),
            bias: Some(self.weights.vector(norm.bias)),
            epsilon: norm.epsilon,
            dropout: self.next_dropout(),
            sum: self.tensor(rows, width),
            normed: self.tensor(rows, width),
            moments: self.tensor(rows, 2),
        };
        operation.forward(&mut self.recorder);

        let outputs = (Tensor(operation.sum.clone()), Tensor(operation.normed.clone()));
        self.on_backward(move |pass| {
            let Some(normed) = pass.received(&operation.normed) else { return };
            let gradients = Gradients {
                normed,
                sum: pass.received(&operation.sum),
                residual: pass.first_destination(&operation.residual),
                branch: operation.branch.as_ref().map(|branch| pass.first_destination(branch)),
                gain: pass.gradients.vector(norm.gain),
                bias: Some(pass.gradients.vector(norm.bias)),
            };
            operation.backward(&mut pass.recorder, &gradients);
        });
        outputs
    }
}
