//! `y = activation(x · Wᵀ + bias)`, with a dispatch for each shard of `W[outputs, inputs]`.

use crate::graph::adapters::Adapter;
use crate::graph::store::Shard;
use crate::graph::{Activation, Backward, Graph, Parameter, Tensor};
use crate::kernels::activation::Elementwise;
use crate::kernels::matmul::{self, Epilogue, plain, transposed};
use crate::kernels::{Matrix, Recorder, column_sums, feed_forward};

impl Graph<'_> {
    pub fn linear(
        &mut self,
        x: &Tensor,
        weight: Parameter,
        bias: Option<Parameter>,
        activation: Activation,
    ) -> Tensor {
        // Only ReLU's slope can be told from its output. The others keep their input for training.
        if self.backward.is_some() && ![Activation::None, Activation::Relu].contains(&activation) {
            let sum = self.linear(x, weight, bias, Activation::None);
            return self.elementwise(&sum, sum.width(), activation.into());
        }
        let x = x.0.clone();
        let y = self.tensor(x.rows, self.weights.rows(weight));
        let bias_values = bias.map(|bias| self.weights.vector(bias));
        let weights = self.weights.shards(weight);
        let adapted =
            self.weights.adapter(weight).map(|adapter| (adapter, self.adapt(&x, adapter, &y)));
        if adapted.is_some() {
            for shard in &weights {
                let bias = bias_values.as_ref().map(|bias| shard.columns_of(bias));
                let epilogue = Epilogue { bias: bias.as_ref(), accumulate: true, activation };
                let y = shard.columns_of(&y);
                matmul::record(
                    &mut self.recorder,
                    plain(&x),
                    transposed(&shard.matrix),
                    &y,
                    epilogue,
                );
            }
        } else {
            project(&mut self.recorder, &x, &weights, bias_values.as_ref(), activation, &y);
        }

        let output = Tensor(y.clone());
        self.on_backward(move |pass| {
            let Some(mut d_y) = pass.received(&y) else { return };
            if activation != Activation::None {
                let d_sum = pass.recorder.scratch(y.rows, y.columns);
                Elementwise::from(activation).backward(&mut pass.recorder, &y, &d_y, &d_sum);
                d_y = d_sum;
            }
            if let Some(d_bias) = bias.and_then(|bias| pass.vector_gradient(bias)) {
                column_sums::add(&mut pass.recorder, &d_y, &d_bias);
            }
            let d_weights = pass.gradient(weight);
            pass.through_product(&x, &weights, &d_weights, &d_y);
            if let Some((Adapter { down, up }, narrow)) = adapted {
                let (weights, gradients) = (pass.weights.trained(), pass.gradients);
                pass.through_product(&narrow, &weights.shards(up), &gradients.shards(up), &d_y);
                let d_narrow = pass.destination(&narrow);
                pass.through_product(&x, &weights.shards(down), &gradients.shards(down), &d_narrow);
            }
        });
        output
    }

    /// `y = (x · downᵀ) · upᵀ`. Returns the first product, which the backward pass needs.
    fn adapt(&mut self, x: &Matrix, Adapter { down, up }: Adapter, y: &Matrix) -> Matrix {
        let weights = self.weights.trained();
        let narrow = self.tensor(x.rows, weights.rows(down));
        project(&mut self.recorder, x, &weights.shards(down), None, Activation::None, &narrow);
        project(&mut self.recorder, &narrow, &weights.shards(up), None, Activation::None, y);
        narrow
    }
}

impl Backward<'_> {
    /// Adds the gradients of `y = x · Wᵀ` to those of `W` and `x`, except where they are frozen.
    fn through_product(&mut self, x: &Matrix, weight: &[Shard], d_weight: &[Shard], d_y: &Matrix) {
        add_weight_gradient(&mut self.recorder, x, d_y, d_weight);
        if !self.is_frozen(x) {
            let accumulate = self.received(x).is_some();
            let d_x = self.destination(x);
            input_gradient(&mut self.recorder, d_y, weight, &d_x, accumulate);
        }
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

/// `d_x = d_y · W`
pub(super) fn input_gradient(
    recorder: &mut Recorder,
    d_y: &Matrix,
    weight: &[Shard],
    d_x: &Matrix,
    accumulate: bool,
) {
    for shard in weight {
        let epilogue = Epilogue::accumulate_if(accumulate || shard.first_row > 0);
        matmul::record(
            recorder,
            plain(&shard.columns_of(d_y)),
            plain(&shard.matrix),
            d_x,
            epilogue,
        );
    }
}

/// `d_W += d_yᵀ · x`
pub(super) fn add_weight_gradient(
    recorder: &mut Recorder,
    x: &Matrix,
    d_y: &Matrix,
    d_weight: &[Shard],
) {
    for shard in d_weight {
        let d_y = shard.columns_of(d_y);
        matmul::record(
            recorder,
            transposed(&d_y),
            plain(x),
            &shard.matrix,
            Epilogue::accumulate_if(true),
        );
    }
}
