//! The backward pass while it is recorded: which tensors have gradients so far, and where.

use std::collections::{HashMap, HashSet};

use super::norm_gradients::NormGradients;
use super::store::Shard;
use super::{Parameter, Store};
use crate::gpu::Buffer;
use crate::kernels::activation::Activation;
use crate::kernels::{Device, Matrix, Recorder, WeightFormat};

pub(super) struct Backward<'a> {
    pub recorder: Recorder,
    pub weights: &'a Store,
    gradients: &'a Store,
    pub loss_scale: Matrix,
    pub norm_gradients: NormGradients,
    /// The trained parameters that the pass adds a gradient to.
    pub with_gradient: HashSet<Parameter>,
    /// For each output of an activation function: that function, and the values at which to take
    /// its derivative.
    activations: HashMap<usize, (Activation, Matrix)>,
    /// The buffers of tensors that depend on nothing that is trained, and so need no gradient.
    frozen: HashSet<usize>,
    /// A tensor's gradient lies at the same place in a second buffer, found by the first one's id.
    gradient_buffers: HashMap<usize, Buffer>,
    /// The buffers of f32 tensors whose gradients are f16. Others are stored as their tensors are.
    with_f16_gradients: HashSet<usize>,
}

impl<'a> Backward<'a> {
    pub fn new(
        device: &Device,
        weights: &'a Store,
        gradients: &'a Store,
        loss_scale: Matrix,
    ) -> Self {
        Self {
            recorder: Recorder::new(device),
            weights,
            gradients,
            loss_scale,
            norm_gradients: NormGradients::default(),
            with_gradient: HashSet::new(),
            activations: HashMap::new(),
            frozen: HashSet::new(),
            gradient_buffers: HashMap::new(),
            with_f16_gradients: HashSet::new(),
        }
    }

    /// Whether the model's own parameters are trained, and not adapters in their place.
    pub fn trains_weights(&self) -> bool {
        self.weights.lora.is_none()
    }

    /// Where a parameter's gradient goes: nowhere, if it is frozen.
    pub fn gradient(&mut self, parameter: Parameter) -> Vec<Shard> {
        let trained = match &self.weights.lora {
            Some(lora) => lora.trainable_copy(parameter),
            None => Some(parameter),
        };
        trained.map_or_else(Vec::new, |trained| self.trained_gradient(trained))
    }

    /// Where the gradient of a trained parameter goes: a LoRA factor's, if there are any.
    pub fn trained_gradient(&mut self, parameter: Parameter) -> Vec<Shard> {
        self.with_gradient.insert(parameter);
        self.gradients.shards(parameter)
    }

    pub fn vector_gradient(&mut self, parameter: Parameter) -> Option<Matrix> {
        self.gradient(parameter).pop().map(|shard| shard.matrix)
    }

    pub fn freeze(&mut self, tensor: &Matrix) {
        self.frozen.insert(tensor.buffer.id());
    }

    pub fn is_frozen(&self, tensor: &Matrix) -> bool {
        self.frozen.contains(&tensor.buffer.id())
    }

    /// The gradient of `tensor` that later operations have accumulated, if any of them used it.
    pub fn received(&self, tensor: &Matrix) -> Option<Matrix> {
        let gradient = self.gradient_buffers.get(&tensor.buffer.id())?;
        Some(Matrix { format: self.gradient_format(tensor), ..tensor.in_buffer(gradient) })
    }

    pub fn store_gradient_as_f16(&mut self, tensor: &Matrix) {
        self.with_f16_gradients.insert(tensor.buffer.id());
    }

    fn gradient_format(&self, tensor: &Matrix) -> WeightFormat {
        let is_narrowed = self.with_f16_gradients.contains(&tensor.buffer.id());
        if is_narrowed { WeightFormat::F16 } else { tensor.format }
    }

    /// Records that `tensor` is an activation's output, with its derivative taken at `slope_at`.
    /// The matmuls that read `tensor` multiply by that derivative in their backward pass, so its
    /// gradient buffer holds the gradient of the activation's input.
    pub fn mark_activated(&mut self, tensor: &Matrix, activation: Activation, slope_at: &Matrix) {
        self.activations.insert(tensor.buffer.id(), (activation, slope_at.clone()));
    }

    /// What [`mark_activated`](Self::mark_activated) recorded for `tensor`.
    pub fn activation_of(&self, tensor: &Matrix) -> Option<(Activation, Matrix)> {
        self.activations.get(&tensor.buffer.id()).cloned()
    }

    /// Where the gradient of `tensor` goes. If it has [`received`](Self::received) one already,
    /// the caller must add to it.
    pub fn destination(&mut self, tensor: &Matrix) -> Matrix {
        let format = self.gradient_format(tensor);
        let words = tensor.buffer.words();
        let gradient = self.gradient_buffers.entry(tensor.buffer.id()).or_insert_with(|| {
            let gradient =
                Buffer::declare(if format == tensor.format { words } else { format.words(words) });
            self.recorder.scratch.push(gradient.clone());
            gradient
        });
        Matrix { format, ..tensor.in_buffer(gradient) }
    }

    /// [`destination`](Self::destination), for kernels that overwrite. Such an operation must be
    /// the last to use its input.
    pub fn first_destination(&mut self, tensor: &Matrix) -> Matrix {
        assert!(self.received(tensor).is_none(), "a gradient would be overwritten");
        assert!(self.activation_of(tensor).is_none(), "only a product applies a slope");
        self.destination(tensor)
    }
}
