//! The position-wise feed-forward network (3.3): FFN(x) = max(0, x·W₁ + b₁)·W₂ + b₂.

use super::ModelConfig;
use super::linear::Linear;
use crate::graph::{Activation, Graph, Scope, Tensor};

pub(super) struct FeedForward {
    inner: Linear,
    output: Linear,
}

impl FeedForward {
    pub fn new(mut scope: Scope, config: &ModelConfig) -> Self {
        Self {
            inner: Linear::new(scope.within("inner"), config.width, config.feed_forward),
            output: Linear::new(scope.within("output"), config.feed_forward, config.width),
        }
    }

    pub fn forward(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        let hidden = self.inner.activated(graph, x, Activation::Relu);
        self.output.forward(graph, &hidden)
    }
}
