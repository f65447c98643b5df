//! The Transformer of "Attention Is All You Need" (Vaswani et al., 2017). Section numbers are the
//! paper's. Training, scoring and cached decoding all record this same code.
//! Other model families are other values of [`ModelConfig`].

mod attention;
mod config;
mod decoder;
mod embedding;
mod encoder;
mod feed_forward;
mod format_1;
mod limits;
mod linear;
mod relative_bias;
mod residual;

pub use config::NormPlace;
pub(crate) use config::{
    LearnedPositions, ModelConfig, NormKind, RelativePositions, SinusoidKind, StackConfig,
};
use decoder::Decoder;
use encoder::Encoder;

use crate::graph::{
    Activation, Batch, Graph, Init, KvCache, Packed, Parameter, Parameters, Role, START, Tensor,
};

pub(crate) struct Transformer {
    pub config: ModelConfig,
    pub parameters: Parameters,
    /// The token embedding, `[vocabulary, width]`, which both stacks share.
    embedding: Parameter,
    encoder: Option<Encoder>,
    decoder: Option<Decoder>,
    /// The output projection (the LM head), `[vocabulary, width]`. In the paper it is tied to the
    /// token embedding (3.4).
    output_weight: Parameter,
    output_bias: Option<Parameter>,
}

impl Transformer {
    pub fn new(config: ModelConfig) -> Self {
        let mut parameters = Parameters::default();
        let mut scope = parameters.root();
        let shape = [config.vocab_size, config.embedding_width.unwrap_or(config.width)];
        let embedding = scope.declare("embedding.weight", &shape, Role::Embedding, Init::Normal);
        let encoder = config
            .encoder
            .map(|stack| Encoder::new(scope.within("encoder"), &config, &stack, embedding));
        let decoder = config
            .decoder
            .map(|stack| Decoder::new(scope.within("decoder"), &config, &stack, embedding));
        let output_weight = if config.ties_output {
            embedding
        } else {
            scope.declare("output.weight", &shape, Role::Head, Init::Normal)
        };
        let output_bias = config
            .output_bias
            .then(|| scope.declare("output.bias", &shape[..1], Role::Bias, Init::Zeros));
        Self { config, parameters, embedding, encoder, decoder, output_weight, output_bias }
    }

    /// The encoder's hidden states, `[source tokens, width]`, if the model has an encoder.
    pub fn encode(&self, graph: &mut Graph, batch: &Batch) -> Option<Tensor> {
        self.encoder.as_ref().map(|encoder| encoder.forward(graph, &batch.source))
    }

    /// Runs the encoder, and projects its output to the keys and values of each decoder layer's
    /// cross-attention. They are the same for every target position, so decoding caches them.
    pub fn cross_attention_kv(&self, graph: &mut Graph, batch: &Batch) -> Vec<Tensor> {
        match self.encode(graph, batch) {
            Some(encoded) => self.decoder().cross_attention_kv(graph, &encoded),
            None => Vec::new(),
        }
    }

    /// The decoder's hidden states, `[target tokens, width]`.
    ///
    /// `kv_caches` is empty, or has a key/value cache for each layer. With caches, the batch holds
    /// only the newest tokens of each sequence.
    pub fn decode(
        &self,
        graph: &mut Graph,
        batch: &Batch,
        cross_attention_kv: &[Tensor],
        kv_caches: &[KvCache],
    ) -> Tensor {
        let hidden = self.decoder().forward(graph, batch, cross_attention_kv, kv_caches);
        if self.config.scales_output {
            graph.scale(&hidden, (self.config.width as f32).sqrt().recip())
        } else {
            hidden
        }
    }

    /// The logits of the next token at each position, `[tokens, vocabulary]` (3.4).
    pub fn logits(&self, graph: &mut Graph, hidden: &Tensor) -> Tensor {
        graph.linear(hidden, self.output_weight, self.output_bias, Activation::None)
    }

    /// Each target token's cross-entropy, `[target tokens, 2]`: with label smoothing (5.4), and
    /// without.
    pub fn losses(&self, graph: &mut Graph, batch: &Batch, smoothing: f32) -> Tensor {
        let cross_attention_kv = self.cross_attention_kv(graph, batch);
        let hidden = self.decode(graph, batch, &cross_attention_kv, &[]);
        let output = (self.output_weight, self.output_bias);
        graph.projected_cross_entropy(&hidden, output, &batch.target, smoothing)
    }

    /// Whether the parameter's first dimension is the vocabulary.
    pub fn has_a_row_per_token(&self, parameter: Parameter) -> bool {
        [Some(self.embedding), Some(self.output_weight), self.output_bias]
            .contains(&Some(parameter))
    }

    /// The decoder's input at the first position.
    pub fn start_token(&self) -> u32 {
        self.config.start_token.unwrap_or(START)
    }

    /// Packs `(source, target)` pairs into a batch for [`losses`](Self::losses). In a decoder-only
    /// model, each source is the single token that the decoder starts from.
    pub fn pack<'a>(&self, pairs: impl IntoIterator<Item = (&'a [u32], &'a [u32])>) -> Packed {
        Packed::pairs(
            pairs,
            |source| if self.encoder.is_some() { self.start_token() } else { source[0] },
        )
    }

    fn decoder(&self) -> &Decoder {
        self.decoder.as_ref().expect("a model without a decoder is only loaded to embed")
    }
}
