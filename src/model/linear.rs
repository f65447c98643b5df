//! A learned projection, `x · Wᵀ + b`.

use super::ModelConfig;
use crate::graph::{Activation, Graph, Init, Parameter, Scope, Tensor};

pub(super) struct Linear {
    weight: Parameter,
    bias: Option<Parameter>,
}

impl Linear {
    pub fn new(scope: Scope, config: &ModelConfig, inputs: usize, outputs: usize) -> Self {
        Self::part_of(scope, config, [outputs, inputs], outputs)
    }

    /// Some of the outputs of a larger projection, which start as small as they would in it.
    pub fn part_of(
        mut scope: Scope,
        config: &ModelConfig,
        [outputs, inputs]: [usize; 2],
        all_outputs: usize,
    ) -> Self {
        Self {
            weight: scope.declare(
                "weight",
                &[outputs, inputs],
                Init::Xavier { fans: inputs + all_outputs },
            ),
            bias: config.design.biases.then(|| scope.declare("bias", &[outputs], Init::Zeros)),
        }
    }

    pub fn forward(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        self.activated(graph, x, Activation::None)
    }

    /// For an output that joins the residual stream.
    pub fn onto_residual(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        graph.linear_to_residual(x, self.weight, self.bias)
    }

    pub fn activated(&self, graph: &mut Graph, x: &Tensor, activation: Activation) -> Tensor {
        graph.linear(x, self.weight, self.bias, activation)
    }
}
