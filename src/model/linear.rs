//! A linear layer, `x · Wᵀ + b`, with `W` of shape `[outputs, inputs]`.

use super::StackConfig;
use crate::graph::{Activation, Graph, Init, Parameter, Role, Scope, Tensor};

pub(super) struct Linear {
    weight: Parameter,
    bias: Option<Parameter>,
}

impl Linear {
    pub fn new(scope: Scope, config: &StackConfig, inputs: usize, outputs: usize) -> Self {
        Self::with_fan_out(scope, config, inputs, outputs, outputs)
    }

    /// A layer whose Xavier initialization counts `fan_out` outputs, whatever it really has.
    pub fn with_fan_out(
        mut scope: Scope,
        config: &StackConfig,
        inputs: usize,
        outputs: usize,
        fan_out: usize,
    ) -> Self {
        let init = Init::Xavier { fans: inputs + fan_out };
        Self {
            weight: scope.declare("weight", &[outputs, inputs], Role::Projection, init),
            bias: config.biases.then(|| scope.declare("bias", &[outputs], Role::Bias, Init::Zeros)),
        }
    }

    /// A layer of a task head.
    pub fn in_head(mut scope: Scope, inputs: usize, outputs: usize, has_bias: bool) -> Self {
        let init = Init::Xavier { fans: inputs + outputs };
        Self {
            weight: scope.declare("weight", &[outputs, inputs], Role::Head, init),
            bias: has_bias.then(|| scope.declare("bias", &[outputs], Role::Bias, Init::Zeros)),
        }
    }

    /// The weight and the bias, for an operation that fuses this layer with the next.
    pub fn parameters(&self) -> (Parameter, Option<Parameter>) {
        (self.weight, self.bias)
    }

    pub fn forward(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        self.forward_with_activation(graph, x, Activation::None)
    }

    /// For an output that is added to the residual stream, and so stays f32 in mixed precision.
    pub fn forward_to_residual(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        graph.linear_to_residual(x, self.weight, self.bias)
    }

    pub fn forward_with_activation(
        &self,
        graph: &mut Graph,
        x: &Tensor,
        activation: Activation,
    ) -> Tensor {
        graph.linear(x, self.weight, self.bias, activation)
    }
}
