//! The input of an encoder that reads audio (Whisper; Radford et al., 2022): a log-mel spectrogram,
//! two convolutions with GELU, the second of which halves the number of frames, and positions.

use super::{ModelConfig, StackConfig};
use crate::graph::{Activation, Graph, Init, Parameter, Role, Scope, Tensor, Tokens};

/// The frames of the spectrogram for each of the encoder's positions.
pub(crate) const FRAMES_PER_POSITION: usize = 2;
pub(crate) const KERNEL_SIZE: usize = 3;

struct Convolution {
    weight: Parameter,
    bias: Parameter,
    stride: usize,
}

impl Convolution {
    fn new(mut scope: Scope, inputs: usize, outputs: usize, stride: usize) -> Self {
        let shape = [outputs, KERNEL_SIZE * inputs];
        let init = Init::Xavier { fans: KERNEL_SIZE * (inputs + outputs) };
        Self {
            weight: scope.declare("weight", &shape, Role::Embedding, init),
            bias: scope.declare("bias", &[outputs], Role::Bias, Init::Zeros),
            stride,
        }
    }

    fn forward(&self, graph: &mut Graph, x: &Tensor) -> Tensor {
        graph.convolution(x, self.weight, self.bias, self.stride, Activation::Gelu)
    }
}

pub(super) struct AudioEmbedding {
    mel_bins: usize,
    first: Convolution,
    second: Convolution,
    /// Sinusoids, which checkpoints store as a table.
    positions: Parameter,
}

impl AudioEmbedding {
    pub fn new(
        scope: &mut Scope,
        model: &ModelConfig,
        config: &StackConfig,
        mel_bins: usize,
    ) -> Self {
        let width = model.width;
        let table = [config.max_positions.unwrap_or(0), width];
        Self {
            mel_bins,
            first: Convolution::new(scope.within("convolution_1"), mel_bins, width, 1),
            second: Convolution::new(
                scope.within("convolution_2"),
                width,
                width,
                FRAMES_PER_POSITION,
            ),
            positions: scope.declare("positions.weight", &table, Role::Embedding, Init::Normal),
        }
    }

    pub fn forward(&self, graph: &mut Graph, source: &Tokens) -> Tensor {
        let spectrogram = graph.log_mel_spectrogram(source, self.mel_bins);
        let x = self.first.forward(graph, &spectrogram);
        let x = self.second.forward(graph, &x);
        graph.add_positions(&x, source, self.positions, 0);
        x
    }
}
