//! The residual connection and the norm around each sub-layer (3.1), with dropout on the
//! sub-layer's output (5.4):
//!
//! - post-norm, as in the paper: LayerNorm(x + Dropout(Sublayer(x)))
//! - pre-norm: x + Dropout(Sublayer(LayerNorm(x)))

use super::{NormKind, NormPlace, StackConfig};
use crate::graph::{Graph, Init, NormWeights, Role, Scope, Tensor};

/// The hidden states between two sub-layers, whose value is `x + Dropout(pending)`.
///
/// The residual sum and the norm are one fused operation. So under pre-norm, a sub-layer's output
/// is kept in `pending` until the next norm adds it.
pub(super) struct ResidualStream {
    x: Tensor,
    pending: Option<Tensor>,
}

impl From<Tensor> for ResidualStream {
    fn from(x: Tensor) -> Self {
        Self { x, pending: None }
    }
}

/// Declares the parameters of a layer norm or an RMS norm.
pub(super) fn declare_norm(mut scope: Scope, config: &StackConfig, width: usize) -> NormWeights {
    NormWeights {
        gain: scope.declare("weight", &[width], Role::NormGain, Init::Ones),
        bias: match config.norm_kind {
            NormKind::LayerNorm => Some(scope.declare("bias", &[width], Role::Bias, Init::Zeros)),
            NormKind::RmsNorm => None,
        },
        epsilon: config.norm_epsilon,
    }
}

pub(super) struct AddAndNorm {
    norm: NormWeights,
    place: NormPlace,
}

impl AddAndNorm {
    pub fn new(scope: Scope, config: &StackConfig, width: usize) -> Self {
        Self { norm: declare_norm(scope, config, width), place: config.norm_place }
    }

    /// Runs `sublayer` inside the residual connection and the norm.
    pub fn around(
        &self,
        graph: &mut Graph,
        stream: ResidualStream,
        sublayer: impl FnOnce(&mut Graph, &Tensor) -> Tensor,
    ) -> ResidualStream {
        match self.place {
            NormPlace::Post => {
                let output = sublayer(graph, &stream.x);
                let (_, normed) = graph.add_and_norm(&stream.x, Some(&output), self.norm);
                normed.into()
            }
            NormPlace::Pre => {
                let (x, normed) = graph.add_and_norm(&stream.x, stream.pending.as_ref(), self.norm);
                ResidualStream { x, pending: Some(sublayer(graph, &normed)) }
            }
        }
    }
}

/// The norm at the end of a pre-norm stack. A post-norm stack has none.
pub(super) struct FinalNorm(Option<NormWeights>);

impl FinalNorm {
    pub fn new(scope: Scope, config: &StackConfig, width: usize) -> Self {
        Self((config.norm_place == NormPlace::Pre).then(|| declare_norm(scope, config, width)))
    }

    pub fn forward(&self, graph: &mut Graph, stream: ResidualStream) -> Tensor {
        match self.0 {
            Some(norm) => graph.add_and_norm(&stream.x, stream.pending.as_ref(), norm).1,
            None => stream.x,
        }
    }
}
