//! The position-wise feed-forward network (3.3): FFN(x) = max(0, x·W₁ + b₁)·W₂ + b₂.

use super::StackConfig;
use super::linear::Linear;
use crate::graph::{Activation, Graph, Scope, Tensor};

pub(super) struct FeedForward {
    inner: Linear,
    activation: Activation,
    /// Whether this is a gated linear unit. `inner` then has twice the outputs, and the activation
    /// of the first half is multiplied by the second half.
    gated: bool,
    output: Linear,
}

impl FeedForward {
    pub fn new(mut scope: Scope, config: &StackConfig, width: usize) -> Self {
        let hidden = config.feed_forward;
        let inner_outputs = if config.gated { 2 * hidden } else { hidden };
        Self {
            inner: Linear::new(scope.within("inner"), config, width, inner_outputs),
            activation: config.activation,
            gated: config.gated,
            output: Linear::new(scope.within("output"), config, hidden, width),
        }
    }

    pub fn forward(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        let hidden = if self.gated {
            let halves = self.inner.forward(graph, x);
            graph.gate(&halves, self.activation)
        } else {
            self.inner.forward_with_activation(graph, x, self.activation)
        };
        self.output.forward_to_residual(graph, &hidden)
    }
}
