//! Elementwise operations.

use crate::graph::{Activation, Graph, Tensor};
use crate::kernels::activation::Elementwise;

impl Graph<'_> {
    /// `activation(x₁) · x₂`, of the two halves of `x`.
    pub fn gate(&mut self, x: &Tensor, activation: Activation) -> Tensor {
        self.elementwise(x, x.width() / 2, activation.into())
    }

    /// An activation as a pass of its own. Unlike that of [`linear`](Self::linear), its output may
    /// go to any operation in training.
    pub fn activate(&mut self, x: &Tensor, activation: Activation) -> Tensor {
        match activation {
            Activation::None => x.clone(),
            _ => self.elementwise(x, x.width(), activation.into()),
        }
    }

    pub fn scale(&mut self, x: &Tensor, scale: f32) -> Tensor {
        self.elementwise(x, x.width(), Elementwise { scale, ..Activation::None.into() })
    }

    pub fn dropout(&mut self, x: &Tensor) -> Tensor {
        match self.next_dropout() {
            dropout if dropout.rate > 0.0 => {
                self.elementwise(x, x.width(), Elementwise { dropout, ..Activation::None.into() })
            }
            _ => x.clone(),
        }
    }

    fn elementwise(&mut self, x: &Tensor, width: usize, operation: Elementwise) -> Tensor {
        let x = x.0.clone();
        let y = self.recorder.scratch_as(x.format, x.rows, width);
        operation.forward(&mut self.recorder, &x, None, &y);
        let output = Tensor(y.clone());
        self.on_backward(move |pass| {
            let Some(d_y) = pass.received(&y) else { return };
            let d_x = pass.first_destination(&x);
            operation.backward(&mut pass.recorder, &x, &d_y, &d_x);
        });
        output
    }
}
