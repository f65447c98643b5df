//! wgformer's model in Burn, for batches whose sentences all have one length.
//!
//! Burn's own Transformer layers also drop attention weights and feed-forward activations, which
//! is work that wgformer does not do. Activations stay [tokens, width], so that each linear layer
//! and each weight gradient is one matmul.

use burn::module::{Initializer, Param};
use burn::nn::{
    Dropout, DropoutConfig, LayerNorm, LayerNormConfig, Linear, LinearConfig, generate_sinusoids,
};
use burn::prelude::*;
use burn::tensor::activation::{relu, softmax};
use burn::tensor::module::embedding;

pub struct Architecture {
    pub vocab_size: usize,
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    pub width: usize,
    pub feed_forward: usize,
    pub heads: usize,
    pub pre_norm: bool,
    pub dropout: f64,
    /// Tokens in each sentence.
    pub length: usize,
}

fn linear(inputs: usize, outputs: usize, device: &Device) -> Linear {
    LinearConfig::new(inputs, outputs).init(device)
}

#[derive(Module, Debug)]
struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: usize,
    length: usize,
}

impl Attention {
    fn new(sizes: &Architecture, device: &Device) -> Self {
        let [query, key, value, output] = [sizes.width; 4].map(|n| linear(n, n, device));
        Self { query, key, value, output, heads: sizes.heads, length: sizes.length }
    }

    /// `mask` is added to the scores. Under autodiff Burn's `attention` is these steps and more.
    fn forward(&self, x: Tensor<2>, memory: Tensor<2>, mask: Option<Tensor<4>>) -> Tensor<2> {
        let [tokens, width] = x.dims();
        let head_width = width / self.heads;
        let split = |x: Tensor<2>| {
            x.reshape([tokens / self.length, self.length, self.heads, head_width]).swap_dims(1, 2)
        };
        let query = split(self.query.forward(x));
        let key = split(self.key.forward(memory.clone()));
        let value = split(self.value.forward(memory));
        let mut scores = query.matmul(key.transpose()) * (head_width as f32).powf(-0.5);
        if let Some(mask) = mask {
            scores = scores + mask;
        }
        let mixed = softmax(scores, 3).matmul(value);
        self.output.forward(mixed.swap_dims(1, 2).reshape([tokens, width]))
    }
}

#[derive(Module, Debug)]
struct AddAndNorm {
    norm: LayerNorm,
    dropout: Dropout,
    pre_norm: bool,
}

impl AddAndNorm {
    fn new(sizes: &Architecture, device: &Device) -> Self {
        Self {
            norm: LayerNormConfig::new(sizes.width).init(device),
            dropout: DropoutConfig::new(sizes.dropout).init(),
            pre_norm: sizes.pre_norm,
        }
    }

    fn around(&self, x: Tensor<2>, sublayer: impl FnOnce(Tensor<2>) -> Tensor<2>) -> Tensor<2> {
        if self.pre_norm {
            x.clone() + self.dropout.forward(sublayer(self.norm.forward(x)))
        } else {
            self.norm.forward(x.clone() + self.dropout.forward(sublayer(x)))
        }
    }
}

#[derive(Module, Debug)]
struct Layer {
    self_attention: Attention,
    self_attention_norm: AddAndNorm,
    /// In the decoder alone.
    cross_attention: Option<(Attention, AddAndNorm)>,
    inner: Linear,
    output: Linear,
    feed_forward_norm: AddAndNorm,
}

impl Layer {
    fn new(sizes: &Architecture, in_decoder: bool, device: &Device) -> Self {
        let norm = || AddAndNorm::new(sizes, device);
        Self {
            self_attention: Attention::new(sizes, device),
            self_attention_norm: norm(),
            cross_attention: in_decoder.then(|| (Attention::new(sizes, device), norm())),
            inner: linear(sizes.width, sizes.feed_forward, device),
            output: linear(sizes.feed_forward, sizes.width, device),
            feed_forward_norm: norm(),
        }
    }

    fn forward(
        &self,
        x: Tensor<2>,
        memory: Option<&Tensor<2>>,
        mask: Option<&Tensor<4>>,
    ) -> Tensor<2> {
        let mut x = self
            .self_attention_norm
            .around(x, |x| self.self_attention.forward(x.clone(), x, mask.cloned()));
        if let (Some((attention, norm)), Some(memory)) = (&self.cross_attention, memory) {
            x = norm.around(x, |x| attention.forward(x, memory.clone(), None));
        }
        self.feed_forward_norm.around(x, |x| self.output.forward(relu(self.inner.forward(x))))
    }
}

#[derive(Module, Debug)]
struct Stack {
    layers: Vec<Layer>,
    final_norm: Option<LayerNorm>,
}

impl Stack {
    fn new(sizes: &Architecture, is_decoder: bool, device: &Device) -> Self {
        let depth = if is_decoder { sizes.decoder_layers } else { sizes.encoder_layers };
        Self {
            layers: (0..depth).map(|_| Layer::new(sizes, is_decoder, device)).collect(),
            final_norm: sizes.pre_norm.then(|| LayerNormConfig::new(sizes.width).init(device)),
        }
    }

    fn forward(
        &self,
        x: Tensor<2>,
        memory: Option<&Tensor<2>>,
        mask: Option<&Tensor<4>>,
    ) -> Tensor<2> {
        let x = self.layers.iter().fold(x, |x, layer| layer.forward(x, memory, mask));
        match &self.final_norm {
            Some(norm) => norm.forward(x),
            None => x,
        }
    }
}

#[derive(Module, Debug)]
pub struct Transformer {
    /// [vocab_size, width], shared by the source, the target and the output.
    embedding: Param<Tensor<2>>,
    /// [1, length, width]
    positions: Tensor<3>,
    /// [1, 1, length, length]: very negative above the diagonal.
    future: Tensor<4>,
    dropout: Dropout,
    encoder: Stack,
    decoder: Stack,
}

impl Transformer {
    pub fn new(sizes: &Architecture, device: &Device) -> Self {
        let &Architecture { vocab_size, width, length, .. } = sizes;
        let normal = Initializer::Normal { mean: 0.0, std: (width as f64).powf(-0.5) };
        Self {
            embedding: normal.init([vocab_size, width], device),
            positions: generate_sinusoids(length, width, 10_000, device).unsqueeze(),
            future: Tensor::<2>::full([length, length], -1e9, device).triu(1).unsqueeze(),
            dropout: DropoutConfig::new(sizes.dropout).init(),
            encoder: Stack::new(sizes, false, device),
            decoder: Stack::new(sizes, true, device),
        }
    }

    fn embed(&self, ids: Tensor<2, Int>) -> Tensor<2> {
        let tokens = embedding(self.embedding.val(), ids);
        let [sentences, length, width] = tokens.dims();
        let sum = tokens * (width as f32).sqrt() + self.positions.clone();
        self.dropout.forward(sum).reshape([sentences * length, width])
    }

    /// From ids of [sentences, length] to logits of [tokens, vocab_size].
    pub fn forward(&self, source: Tensor<2, Int>, shifted_target: Tensor<2, Int>) -> Tensor<2> {
        let memory = self.encoder.forward(self.embed(source), None, None);
        self.decoder
            .forward(self.embed(shifted_target), Some(&memory), Some(&self.future))
            .matmul(self.embedding.val().transpose())
    }
}
