//! The position-wise feed-forward network (3.3): FFN(x) = max(0, x·W₁ + b₁)·W₂ + b₂.

use super::ModelConfig;
use super::linear::Linear;
use crate::graph::{Activation, Graph, Scope, Tensor};

pub(super) struct FeedForward {
    inner: Linear,
    activation: Activation,
    /// Whether `inner` has a second half, which multiplies the activation of its first.
    gated: bool,
    output: Linear,
}

impl FeedForward {
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        let (width, hidden, gated) = (config.width, config.feed_forward, config.design.gated);
        Self {
            inner: Linear::new(
                scope.within("inner"),
                config,
                width,
                if gated { 2 * hidden } else { hidden },
            ),
            activation: config.design.activation,
            gated,
            output: Linear::new(scope.within("output"), config, hidden, width),
        }
    }

    pub fn forward(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        let hidden = if self.gated {
            let halves = self.inner.forward(graph, x);
            graph.gate(&halves, self.activation)
        } else {
            self.inner.activated(graph, x, self.activation)
        };
        self.output.onto_residual(graph, &hidden)
    }
}
