//! `y = activation(x · Wᵀ + bias)`, with a dispatch for each shard of `W[outputs, inputs]`.

use crate::graph::fusion::Projection;
use crate::graph::lora::LoraFactors;
use crate::graph::store::Shard;
use crate::graph::{Activation, Backward, Graph, Parameter, Tensor};
use crate::kernels::activation::Elementwise;
use crate::kernels::matmul::{self, Epilogue, plain, transposed};
use crate::kernels::{Matrix, Recorder, feed_forward};

impl Graph<'_> {
    pub fn linear(
        &mut self,
        x: &Tensor,
        weight: Parameter,
        bias: Option<Parameter>,
        activation: Activation,
    ) -> Tensor {
        let product = self.projected_tensor(x.0.rows, self.weights.rows(weight));
        self.linear_into(product, x, weight, bias, activation)
    }

    /// The projection that ends a sub-layer. Its output joins the residual stream, which can pass
    /// f16's range, so it is f32 in any precision.
    pub fn linear_to_residual(
        &mut self,
        x: &Tensor,
        weight: Parameter,
        bias: Option<Parameter>,
    ) -> Tensor {
        let product = self.tensor(x.0.rows, self.weights.rows(weight));
        if let Some(pass) = self.backward.as_mut().filter(|_| self.f16_copies.is_some()) {
            pass.store_gradient_as_f16(&product);
        }
        self.linear_into(product, x, weight, bias, Activation::None)
    }

    fn linear_into(
        &mut self,
        product: Matrix,
        x: &Tensor,
        weight: Parameter,
        bias: Option<Parameter>,
        activation: Activation,
    ) -> Tensor {
        // Only ReLU's derivative can be computed from its output. The others keep their input for
        // training.
        let keeps_input =
            self.backward.is_some() && ![Activation::None, Activation::Relu].contains(&activation);
        let fused = if keeps_input { Activation::None } else { activation };
        let x = x.0.clone();
        let operand = self.operand(&x);
        let bias_values = bias.map(|bias| self.weights.vector(bias));
        let weights = self.weight_operand(weight);
        let adapter = self.weights.lora_factors(weight);
        let adapted = adapter.map(|adapter| (adapter, self.adapt(&operand, adapter, &product)));
        let recorder = &mut self.recorder;
        if adapted.is_some() {
            for shard in &weights {
                let bias = bias_values.as_ref().map(|bias| shard.columns_of(bias));
                let epilogue = Epilogue {
                    bias: bias.as_ref(),
                    activation: fused,
                    ..Epilogue::accumulate_if(true)
                };
                let y = shard.columns_of(&product);
                matmul::record(recorder, plain(&operand), transposed(&shard.matrix), &y, epilogue);
            }
        } else {
            let first_launch = recorder.launches.len();
            let bias = bias_values.as_ref();
            project(recorder, &operand, &weights, bias, fused, &product);
            if let (Some(fusions), [whole]) = (&mut self.fusions, &weights[..]) {
                let weight = &whole.matrix;
                let projection = Projection { x: &x, weight, bias, activation, y: &product };
                fusions.note_projection(projection, first_launch..recorder.launches.len());
            }
        }
        let mut y = product.clone();
        if keeps_input {
            y = self.projected_tensor(product.rows, product.columns);
            Elementwise::from(activation).forward(&mut self.recorder, &product, None, &y);
        }
        if let Some(pass) = self.backward.as_mut().filter(|_| activation != Activation::None) {
            pass.mark_activated(&y, activation, &product);
        }

        let output = Tensor(y.clone());
        self.on_backward(move |pass| {
            // This gradient has already been multiplied by the activation's derivative.
            let Some(d_y) = pass.received(&y) else { return };
            let d_bias = bias.and_then(|bias| pass.vector_gradient(bias));
            let d_weights = pass.gradient(weight);
            add_parameter_gradients(
                &mut pass.recorder,
                &operand,
                &d_y,
                &d_weights,
                d_bias.as_ref(),
            );
            pass.add_input_gradient(&x, &weights, &d_y);
            if let Some((LoraFactors { down, up }, narrow)) = adapted {
                let weights = pass.weights.trained();
                let d_up = pass.trained_gradient(up);
                add_parameter_gradients(&mut pass.recorder, &narrow, &d_y, &d_up, None);
                pass.add_input_gradient(&narrow, &weights.shards(up), &d_y);
                let d_narrow = pass.destination(&narrow);
                let d_down = pass.trained_gradient(down);
                add_parameter_gradients(&mut pass.recorder, &operand, &d_narrow, &d_down, None);
                pass.add_input_gradient(&x, &weights.shards(down), &d_narrow);
            }
        });
        output
    }

    /// `y = (x · downᵀ) · upᵀ`. Returns the first product, which the backward pass needs.
    fn adapt(&mut self, x: &Matrix, LoraFactors { down, up }: LoraFactors, y: &Matrix) -> Matrix {
        let weights = self.weights.trained();
        let narrow = self.projected_tensor(x.rows, weights.rows(down));
        project(&mut self.recorder, x, &weights.shards(down), None, Activation::None, &narrow);
        project(&mut self.recorder, &narrow, &weights.shards(up), None, Activation::None, y);
        narrow
    }
}

impl Backward<'_> {
    /// Adds the gradient of `x` in `y = x · Wᵀ` to what it has, unless it is frozen.
    fn add_input_gradient(&mut self, x: &Matrix, weight: &[Shard], d_y: &Matrix) {
        if self.is_frozen(x) {
            return;
        }
        let mut epilogue = Epilogue::accumulate_if(self.received(x).is_some());
        let activated = self.activation_of(x);
        if let Some((activation, slope_at)) = &activated {
            epilogue = Epilogue { activation: *activation, slope_at: Some(slope_at), ..epilogue };
        }
        let d_x = self.destination(x);
        input_gradient(&mut self.recorder, d_y, weight, &d_x, epilogue);
    }
}

pub(super) fn project(
    recorder: &mut Recorder,
    x: &Matrix,
    weight: &[Shard],
    bias: Option<&Matrix>,
    activation: Activation,
    y: &Matrix,
) {
    for shard in weight {
        let bias = bias.map(|bias| shard.columns_of(bias));
        feed_forward::record(
            recorder,
            x,
            &shard.matrix,
            bias.as_ref(),
            activation,
            &shard.columns_of(y),
        );
    }
}

/// `d_x = epilogue(d_y · W)`, with no bias.
pub(super) fn input_gradient(
    recorder: &mut Recorder,
    d_y: &Matrix,
    weight: &[Shard],
    d_x: &Matrix,
    epilogue: Epilogue,
) {
    for shard in weight {
        let accumulate = epilogue.accumulate || shard.first_row > 0;
        let epilogue = Epilogue { accumulate, ..epilogue };
        matmul::record(
            recorder,
            plain(&shard.columns_of(d_y)),
            plain(&shard.matrix),
            d_x,
            epilogue,
        );
    }
}

/// `d_W += d_yᵀ · x`, and `d_bias +=` the sum of the rows of `d_y`. A frozen weight has no shards here.
pub(super) fn add_parameter_gradients(
    recorder: &mut Recorder,
    x: &Matrix,
    d_y: &Matrix,
    d_weight: &[Shard],
    d_bias: Option<&Matrix>,
) {
    for shard in d_weight {
        let d_y = shard.columns_of(d_y);
        let d_bias = d_bias.map(|d_bias| shard.columns_of(d_bias));
        matmul::add_parameter_gradients(recorder, x, &d_y, &shard.matrix, d_bias.as_ref());
    }
}
