//! The Transformer of "Attention Is All You Need" (Vaswani et al., 2017). Section numbers are the
//! paper's. Training, scoring and cached decoding all record this same code.
//! Other families are values of the same config: see [`Design`].

mod attention;
mod config;
mod decoder;
mod design;
mod embedding;
mod encoder;
mod feed_forward;
mod linear;
mod relative_bias;
mod residual;

pub(crate) use config::ModelConfig;
pub use config::NormPlace;
use decoder::Decoder;
pub(crate) use design::{Design, Positions};
use encoder::Encoder;

use crate::graph::{
    Activation, Batch, Graph, Init, KvCache, Packed, Parameter, Parameters, START, Tensor,
};

pub(crate) struct Transformer {
    pub config: ModelConfig,
    pub parameters: Parameters,
    encoder: Option<Encoder>,
    decoder: Option<Decoder>,
    /// The projection to the vocabulary, and its bias. In the paper it is the embedding that both
    /// stacks share (3.4), and has no bias.
    output: (Parameter, Option<Parameter>),
}

impl Transformer {
    pub fn new(config: ModelConfig) -> Self {
        let mut parameters = Parameters::default();
        let (mut scope, design) = (parameters.root(), &config.design);
        let shape = [config.vocab_size, design.embedding_width.unwrap_or(config.width)];
        let embedding = scope.declare("embedding.weight", &shape, Init::Normal);
        let encoder = (config.encoder_layers > 0)
            .then(|| Encoder::new(scope.within("encoder"), &config, embedding));
        let decoder = (config.decoder_layers > 0)
            .then(|| Decoder::new(scope.within("decoder"), &config.of_decoder(), embedding));
        let output = (
            if design.ties_output {
                embedding
            } else {
                scope.declare("output.weight", &shape, Init::Normal)
            },
            design.output_bias.then(|| scope.declare("output.bias", &shape[..1], Init::Zeros)),
        );
        Self { config, parameters, encoder, decoder, output }
    }

    /// Reads the source, if there is an encoder.
    pub fn encode(&self, graph: &mut Graph, batch: &Batch) -> Option<Tensor> {
        self.encoder.as_ref().map(|encoder| encoder.forward(graph, &batch.source))
    }

    /// What each decoder layer attends to: the keys and values that it makes of the encoder's
    /// output, which are the same for every target position.
    pub fn memory(&self, graph: &mut Graph, batch: &Batch) -> Vec<Tensor> {
        self.encode(graph, batch)
            .map_or(Vec::new(), |encoded| self.decoder().keys_and_values(graph, &encoded))
    }

    /// Reads the target so far. With `past`, a cache for each layer, the batch holds only the
    /// newest tokens of each sentence.
    pub fn decode(
        &self,
        graph: &mut Graph,
        batch: &Batch,
        memory: &[Tensor],
        past: &[KvCache],
    ) -> Tensor {
        let decoded = self.decoder().forward(graph, batch, memory, past);
        if self.config.design.scales_output {
            graph.scale(&decoded, (self.config.width as f32).sqrt().recip())
        } else {
            decoded
        }
    }

    /// `[tokens, vocabulary]`: the scores of each next token, before the softmax (3.4).
    pub fn logits(&self, graph: &mut Graph, decoded: &Tensor) -> Tensor {
        graph.linear(decoded, self.output.0, self.output.1, Activation::None)
    }

    /// `[target tokens, 2]`: each token's loss with label smoothing (5.4), and without.
    pub fn losses(&self, graph: &mut Graph, batch: &Batch, smoothing: f32) -> Tensor {
        let memory = self.memory(graph, batch);
        let decoded = self.decode(graph, batch, &memory, &[]);
        graph.projected_cross_entropy(&decoded, self.output, &batch.target, smoothing)
    }

    /// What the decoder reads before the first target token.
    pub fn start_token(&self) -> u32 {
        self.config.design.start_token.unwrap_or(START)
    }

    /// Packs pairs for [`losses`](Self::losses). With no encoder, a source is one token to start from.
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
