//! The Transformer of "Attention Is All You Need" (Vaswani et al., 2017). Section numbers are the
//! paper's. Training, scoring and cached decoding all record this same code.

mod attention;
mod config;
mod decoder;
mod encoder;
mod feed_forward;
mod linear;
mod residual;

pub(crate) use config::ModelConfig;
pub use config::NormPlace;
use decoder::Decoder;
use encoder::Encoder;

use crate::graph::{Activation, Batch, Cache, Graph, Init, Parameter, Parameters, Tensor, Tokens};

pub(crate) struct Transformer {
    pub config: ModelConfig,
    pub parameters: Parameters,
    /// `[vocabulary, width]`, shared by the source, the target and the output projection (3.4).
    embedding: Parameter,
    encoder: Encoder,
    decoder: Decoder,
}

impl Transformer {
    pub fn new(config: ModelConfig) -> Self {
        let mut parameters = Parameters::default();
        let mut scope = parameters.root();
        let embedding =
            scope.declare("embedding.weight", &[config.vocab_size, config.width], Init::Normal);
        let encoder = Encoder::new(scope.within("encoder"), &config);
        let decoder = Decoder::new(scope.within("decoder"), &config);
        Self { config, parameters, embedding, encoder, decoder }
    }

    /// Reads the source. Returns what each decoder layer attends to: the keys and values that it
    /// makes of the encoder's output, which are the same for every target position.
    pub fn encode(&self, graph: &mut Graph, batch: &Batch) -> Vec<Tensor> {
        let x = self.embed(graph, &batch.source);
        let memory = self.encoder.forward(graph, x, batch);
        self.decoder.keys_and_values(graph, &memory)
    }

    /// Reads the target so far. With `past`, a cache for each layer, the batch holds only the
    /// newest token of each sentence.
    pub fn decode(
        &self,
        graph: &mut Graph,
        batch: &Batch,
        memory: &[Tensor],
        past: Option<&[Cache]>,
    ) -> Tensor {
        let x = self.embed(graph, &batch.target);
        self.decoder.forward(graph, x, batch, memory, past)
    }

    /// `[tokens, vocabulary]`: the scores of each next token, before the softmax (3.4).
    pub fn logits(&self, graph: &mut Graph, decoded: &Tensor) -> Tensor {
        graph.linear(decoded, self.embedding, None, Activation::None)
    }

    /// `[target tokens, 2]`: each token's loss with label smoothing (5.4), and without.
    pub fn losses(&self, graph: &mut Graph, batch: &Batch, smoothing: f32) -> Tensor {
        let memory = self.encode(graph, batch);
        let decoded = self.decode(graph, batch, &memory, None);
        graph.projected_cross_entropy(&decoded, self.embedding, &batch.target, smoothing)
    }

    /// Embeddings times √width (3.4), plus sinusoidal positions (3.5), then dropout (5.4).
    fn embed(&self, graph: &mut Graph, tokens: &Tokens) -> Tensor {
        graph.embed(tokens, self.embedding, (self.config.width as f32).sqrt())
    }
}
