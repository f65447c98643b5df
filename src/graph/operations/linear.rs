//! `y = activation(x · Wᵀ + bias)`, with a dispatch for each shard of `W[outputs, inputs]`.

use crate::graph::store::Shard;
use crate::graph::{Activation, Graph, Parameter, Tensor};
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
        project(
            &mut self.recorder,
            &x,
            &self.weights.shards(weight),
            bias_values.as_ref(),
            activation,
            &y,
        );

        let output = Tensor(y.clone());
        self.on_backward(move |pass| {
            let Some(mut d_y) = pass.received(&y) else { return };
            if activation != Activation::None {
                let d_sum = pass.recorder.scratch(y.rows, y.columns);
                Elementwise::from(activation).backward(&mut pass.recorder, &y, &d_y, &d_sum);
                d_y = d_sum;
            }
            if let Some(bias) = bias {
                column_sums::add(&mut pass.recorder, &d_y, &pass.gradients.vector(bias));
            }
            let accumulate = pass.received(&x).is_some();
            let d_x = pass.destination(&x);
            add_weight_gradient(&mut pass.recorder, &x, &d_y, &pass.gradients.shards(weight));
            input_gradient(
                &mut pass.recorder,
                &d_y,
                &pass.weights.shards(weight),
                &d_x,
                accumulate,
            );
        });
        output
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
