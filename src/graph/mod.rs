//! Records operations on tensors, derives their backward pass (autograd), and plans their memory.
//!
//! Recording computes nothing. It yields a [`Plan`], which knows its size before anything is
//! allocated and builds into a program that is replayed for every batch.

mod audio;
mod backward;
mod batch;
mod fusion;
mod lora;
mod mixed_precision;
mod norm_gradients;
mod operations;
mod packed;
mod parameters;
mod plan;
mod store;

use std::collections::HashSet;

pub(crate) use audio::{AudioWindow, HOP_LENGTH, N_FFT, SAMPLE_RATE};
use backward::Backward;
pub(crate) use batch::{Batch, Tokens};
use fusion::Fusions;
pub(crate) use lora::{Lora, LoraUpdate};
use mixed_precision::F16Copies;
pub(crate) use operations::{Heads, KvCache, NormWeights, TokenEmbedding};
pub(crate) use packed::{CachedToken, Packed, PooledInput, Span};
pub(crate) use parameters::{Description, Init, Parameter, Parameters, Role, Scope};
pub(crate) use plan::Plan;
pub(crate) use store::Store;

pub(crate) use crate::kernels::Pooling;
pub(crate) use crate::kernels::activation::Activation;
pub(crate) use crate::kernels::attention::{Mask, SentenceLengths};
pub(crate) use crate::kernels::contrastive::Contrastive;
pub(crate) use crate::kernels::embed::{START, Sinusoids};
use crate::kernels::{Count, Device, Dropout, Matrix, Recorder, Side, WeightFormat};

/// Activations, `[tokens, width]`.
#[derive(Clone)]
pub(crate) struct Tensor(Matrix);

impl Tensor {
    pub fn width(&self) -> usize {
        self.0.columns
    }

    /// A view of the first `count` columns. It has no backward pass.
    pub fn first_columns(&self, count: usize) -> Self {
        Self(self.0.slice_columns(0, count))
    }

    /// In decoding, the rows that need logits, of which there are at most `capacity`. The others
    /// only prefill a prompt.
    pub fn choosing_rows(&self, capacity: usize) -> Self {
        Self(Matrix { rows: Count::of(Side::Choosing, capacity), ..self.0.clone() })
    }

    /// The columns before `column`, and the rest. Nothing is copied.
    pub fn split_at(&self, column: usize) -> (Self, Self) {
        (Self(self.0.slice_columns(0, column)), Self(self.0.slice_columns(column, usize::MAX)))
    }
}

/// Records one operation's part of the backward pass.
type Derivative = Box<dyn FnOnce(&mut Backward)>;

pub(crate) struct Graph<'a> {
    recorder: Recorder,
    weights: &'a Store,
    /// Present in training.
    backward: Option<Backward<'a>>,
    tape: Vec<Derivative>,
    dropout: Dropout,
    recomputes: bool,
    /// Present in mixed-precision training.
    f16_copies: Option<F16Copies>,
    /// Present in decoding.
    fusions: Option<Fusions>,
    /// The weights of each cross-attention, if the caller asked for them.
    cross_attention_weights: Option<Vec<Tensor>>,
}

impl<'a> Graph<'a> {
    /// A forward pass alone, without dropout.
    pub fn inference(device: &Device, weights: &'a Store) -> Self {
        let recorder = Recorder::new(device);
        Self {
            recorder,
            weights,
            backward: None,
            tape: Vec::new(),
            dropout: Dropout::default(),
            recomputes: false,
            f16_copies: None,
            fusions: None,
            cross_attention_weights: None,
        }
    }

    /// A forward pass, and a backward pass that adds to `gradients`, times `loss_scale[1, 1]`.
    /// Those are laid out as `weights.trained()` is.
    pub fn training(
        device: &Device,
        weights: &'a Store,
        gradients: &'a Store,
        loss_scale: Matrix,
        dropout: f32,
    ) -> Self {
        let mut graph = Self {
            backward: Some(Backward::new(device, weights, gradients, loss_scale)),
            dropout: Dropout { rate: dropout, site: 0 },
            ..Self::inference(device, weights)
        };
        if device.activation_format == WeightFormat::F16 {
            graph.f16_copies = Some(F16Copies::new(&mut graph.recorder, weights));
        }
        graph
    }

    /// Also builds the kernels that suit a run with only a few live rows.
    pub fn for_few_rows(mut self) -> Self {
        self.recorder.may_have_few_rows = true;
        self.fusions = Some(Fusions::default());
        self
    }

    /// Turns on gradient checkpointing: the backward pass computes each [`layer`](Self::layer)
    /// again, instead of keeping its activations. That takes a third more time and far less memory.
    pub fn recomputing(self, recomputes: bool) -> Self {
        Self { recomputes, ..self }
    }

    /// Records one unit of gradient checkpointing. Its operations must write only to tensors that
    /// they create, so that they can run again.
    pub fn layer<T>(&mut self, record: impl FnOnce(&mut Self) -> T) -> T {
        let (first_launch, first_buffer) =
            (self.recorder.launches.len(), self.recorder.scratch.len());
        let output = record(self);
        if self.recomputes {
            let launches = self.recorder.launches[first_launch..].to_vec();
            let buffers = self.recorder.scratch[first_buffer..].to_vec();
            // The tape is read backwards, so this comes before the layer's derivatives.
            self.on_backward(move |Backward { recorder, .. }| {
                let now = recorder.launches.len();
                recorder.recomputed.extend(buffers.into_iter().map(|buffer| (buffer, now)));
                recorder.launches.extend(launches);
            });
        }
        output
    }

    /// Gives a tensor memory of its own, so that it can be read after a run.
    pub fn keep(&mut self, tensor: &Tensor) -> Matrix {
        self.recorder.scratch.retain(|buffer| buffer.id() != tensor.0.buffer.id());
        tensor.0.clone()
    }

    /// Appends the backward pass of a training graph. Returns the parameters that get a gradient.
    pub fn backward(&mut self) -> HashSet<Parameter> {
        let mut backward = self.backward.take().expect("the graph is for training");
        self.tape.drain(..).rev().for_each(|derivative| derivative(&mut backward));
        backward.norm_gradients.finish(&mut backward.recorder);
        self.recorder.append(backward.recorder);
        backward.with_gradient
    }

    /// Leaves a training graph as a forward pass alone, with the same dropout and precision.
    pub fn without_backward(self) -> Self {
        Self { backward: None, ..self }
    }

    /// Assigns buffers.
    pub fn plan(mut self, batch: &Batch) -> Plan {
        assert!(self.backward.is_none(), "the backward pass has not been recorded");
        if let Some(fusions) = self.fusions {
            fusions.apply(&mut self.recorder);
        }
        Plan::new(self.recorder, batch.upload_words())
    }

    fn tensor(&mut self, rows: Count, width: usize) -> Matrix {
        self.recorder.scratch(rows, width)
    }

    fn on_backward(&mut self, derivative: impl FnOnce(&mut Backward) + 'static) {
        self.tape.push(Box::new(derivative));
    }

    fn next_dropout(&mut self) -> Dropout {
        self.dropout.site += 1;
        self.dropout
    }
}
