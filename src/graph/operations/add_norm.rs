//! The residual connection and layer norm.

use crate::graph::{Backward, Graph, Parameter, Tensor};
use crate::kernels::add_norm::{AddNorm, Gradients};
use crate::kernels::{Dropout, Matrix};

#[derive(Clone, Copy)]
pub(crate) struct NormWeights {
    pub gain: Parameter,
    /// Without one it is RMS norm.
    pub bias: Option<Parameter>,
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
        let normed = self.tensor(rows, width);
        let operation = AddNorm {
            residual: residual.0.clone(),
            branch: branch.map(|branch| branch.0.clone()),
            gain: self.weights.vector(norm.gain),
            bias: norm.bias.map(|bias| self.weights.vector(bias)),
            epsilon: norm.epsilon,
            dropout: self.next_dropout(),
            sum: self.tensor(rows, width),
            normed_f16: self.f16_copy_of(&normed),
            normed,
            moments: self.tensor(rows, 2),
        };
        let first_launch = self.recorder.launches.len();
        operation.forward(&mut self.recorder);
        if let Some(fusions) = &mut self.fusions {
            fusions.note_norm(&operation, first_launch..self.recorder.launches.len());
        }

        let outputs = (Tensor(operation.sum.clone()), Tensor(operation.normed.clone()));
        let is_frozen = |pass: &&mut Backward| branch.is_none() && pass.is_frozen(&residual.0);
        if let Some(pass) = self.backward.as_mut().filter(is_frozen) {
            [&operation.sum, &operation.normed].into_iter().for_each(|output| pass.freeze(output));
            return outputs;
        }
        if let Some(pass) = &mut self.backward {
            pass.norm_gradients.reserve(&operation.sum, 1 + usize::from(norm.bias.is_some()));
        }
        self.on_backward(move |pass| {
            let Some(normed) = pass.received(&operation.normed) else { return };
            let [gain, bias] = [Some(norm.gain), norm.bias].map(|vector| {
                let total = pass.vector_gradient(vector?)?;
                Some(pass.norm_gradients.partials_for(&mut pass.recorder, &operation.sum, total))
            });
            let gradients = Gradients {
                normed,
                sum: pass.received(&operation.sum),
                residual: pass.first_destination(&operation.residual),
                branch: operation.branch.as_ref().map(|branch| pass.first_destination(branch)),
                gain,
                bias,
            };
            operation.backward(&mut pass.recorder, &gradients);
        });
        outputs
    }

    /// L2-normalises each row. That is RMS norm with a gain of 1 / √width. It has no backward pass.
    pub fn unit_length(&mut self, x: &Tensor) -> Tensor {
        let (rows, width) = (x.0.rows, x.width());
        let gain = vec![(width as f32).sqrt().recip().to_bits(); Matrix::padded(width)];
        let operation = AddNorm {
            residual: x.0.clone(),
            branch: None,
            gain: self.recorder.constant(width, gain),
            bias: None,
            epsilon: 1e-30,
            dropout: Dropout::default(),
            sum: self.tensor(rows, width),
            normed: self.tensor(rows, width),
            normed_f16: None,
            moments: self.tensor(rows, 2),
        };
        operation.forward(&mut self.recorder);
        Tensor(operation.normed)
    }
}
