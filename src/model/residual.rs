//! The residual connection and layer norm around each sub-layer (3.1), with dropout on the
//! sub-layer's output (5.4):
//!
//! - post-norm, as in the paper: LayerNorm(x + Dropout(Sublayer(x)))
//! - pre-norm: x + Dropout(Sublayer(LayerNorm(x)))

use super::{ModelConfig, NormPlace};
use crate::graph::{Graph, Init, NormWeights, Scope, Tensor};

/// What flows from one sub-layer to the next: `x + Dropout(pending)`.
///
/// Adding and normalising are one operation. So under pre-norm a sub-layer's output waits here
/// until the next norm adds it.
pub(super) struct Stream {
    x: Tensor,
    pending: Option<Tensor>,
}

impl From<Tensor> for Stream {
    fn from(x: Tensor) -> Self {
        Self { x, pending: None }
    }
}

pub(super) fn layer_norm(mut scope: Scope, config: &ModelConfig, width: usize) -> NormWeights {
    NormWeights {
        gain: scope.declare("weight", &[width], Init::Ones),
        bias: config.design.biases.then(|| scope.declare("bias", &[width], Init::Zeros)),
        epsilon: config.design.norm_epsilon,
    }
}

pub(super) struct AddAndNorm {
    norm: NormWeights,
    place: NormPlace,
}

impl AddAndNorm {
    pub fn new(scope: Scope, config: &ModelConfig) -> Self {
        Self { norm: layer_norm(scope, config, config.width), place: config.norm }
    }

    pub fn around(
        &self,
        graph: &mut Graph,
        stream: Stream,
        sublayer: impl FnOnce(&mut Graph, &Tensor) -> Tensor,
    ) -> Stream {
        match self.place {
            NormPlace::Post => {
                let output = sublayer(graph, &stream.x);
                let (_, normed) = graph.add_and_norm(&stream.x, Some(&output), self.norm);
                normed.into()
            }
            NormPlace::Pre => {
                let (x, normed) = graph.add_and_norm(&stream.x, stream.pending.as_ref(), self.norm);
                Stream { x, pending: Some(sublayer(graph, &normed)) }
            }
        }
    }
}

/// The end of a stack. Only a pre-norm stack has a norm there.
pub(super) struct FinalNorm(Option<NormWeights>);

impl FinalNorm {
    pub fn new(scope: Scope, config: &ModelConfig) -> Self {
        Self((config.norm == NormPlace::Pre).then(|| layer_norm(scope, config, config.width)))
    }

    pub fn forward(&self, graph: &mut Graph, stream: Stream) -> Tensor {
        match self.0 {
            Some(norm) => graph.add_and_norm(&stream.x, stream.pending.as_ref(), norm).1,
            None => stream.x,
        }
    }
}
