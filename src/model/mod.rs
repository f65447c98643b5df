//! The Transformer of "Attention Is All You Need" (Vaswani et al., 2017). Section numbers are the
//! paper's. Training, scoring and cached decoding all record this same code.
//! Other model families are other values of [`ModelConfig`].

mod attention;
mod audio_embedding;
mod config;
mod decoder;
mod embedding;
mod encoder;
mod feed_forward;
mod format_1;
mod head;
mod limits;
mod linear;
mod packing;
mod relative_bias;
mod residual;

pub(crate) use audio_embedding::{FRAMES_PER_POSITION, KERNEL_SIZE};
pub use config::NormPlace;
pub(crate) use config::{
    LearnedPositions, ModelConfig, NormKind, RelativePositions, SinusoidKind, StackConfig,
};
use decoder::Decoder;
use encoder::Encoder;
use head::Head;
pub(crate) use head::{DenseConfig, HeadConfig, HeadOutput, ProblemType};

use crate::graph::{
    Activation, Batch, Description, Graph, Init, KvCache, Parameter, Parameters, Pooling, Role,
    Tensor,
};
use crate::kernels::Matrix;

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
    /// Its parameters come last.
    head: Option<Head>,
}

impl Transformer {
    pub fn new(config: ModelConfig) -> Self {
        let mut parameters = Parameters::default();
        let mut scope = parameters.root();
        let shape = [config.vocab_size, config.embedding_width.unwrap_or(config.width)];
        let embedding =
            scope.declare(config.embedding_name(), &shape, Role::Embedding, Init::Normal);
        let source_embedding = config.source_vocab_size.map_or(embedding, |rows| {
            scope.declare(
                "encoder.embedding.weight",
                &[rows, shape[1]],
                Role::Embedding,
                Init::Normal,
            )
        });
        let encoder = config
            .encoder
            .map(|stack| Encoder::new(scope.within("encoder"), &config, &stack, source_embedding));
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
        let head =
            config.head.as_ref().map(|head| Head::new(scope.within("head"), head, config.width));
        Self { config, parameters, embedding, encoder, decoder, output_weight, output_bias, head }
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

    /// The weights of each decoder layer's cross-attention with teacher forcing, as
    /// `[target tokens · heads, longest source]`.
    pub fn cross_attention_weights(&self, graph: &mut Graph, batch: &Batch) -> Vec<Matrix> {
        let keys_and_values = self.cross_attention_kv(graph, batch);
        graph.cross_attention_weights(|graph| {
            self.decode(graph, batch, &keys_and_values, &[]);
        })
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
        self.config.first_decoder_input()
    }

    /// In a decoder-only model, the cross-entropy of each token of each continuation, as
    /// `[continuation tokens, 2]`. No logits are computed for the prompts.
    pub fn continuation_losses(&self, graph: &mut Graph, batch: &Batch, smoothing: f32) -> Tensor {
        let hidden = self.decode(graph, batch, &[], &[]);
        let predicting = graph.pool(&hidden, batch.pooled(), &[Pooling::Last]);
        let output = (self.output_weight, self.output_bias);
        graph.projected_cross_entropy(&predicting, output, batch.pooled(), smoothing)
    }

    /// The head's output, with a row for each input: `[inputs, labels]` logits, or vectors that are
    /// not yet normalised. `pooling` replaces that of a head with exactly one.
    pub fn head_output(
        &self,
        graph: &mut Graph,
        batch: &Batch,
        pooling: Option<Pooling>,
    ) -> Tensor {
        let hidden = self.last_hidden_states(graph, batch);
        self.head().forward(graph, &hidden, batch.pooled(), pooling)
    }

    /// A classifier's cross-entropy for each input, `[inputs, 2]`: with label smoothing, and without.
    pub fn label_losses(&self, graph: &mut Graph, batch: &Batch, smoothing: f32) -> Tensor {
        let hidden = self.last_hidden_states(graph, batch);
        self.head().losses(graph, &hidden, batch.pooled(), smoothing)
    }

    /// What a head pools: the decoder's hidden states if there is a decoder, or else the encoder's.
    fn last_hidden_states(&self, graph: &mut Graph, batch: &Batch) -> Tensor {
        if self.decoder.is_none() {
            return self.encode(graph, batch).expect("a model has at least one stack");
        }
        let cross_attention_kv = self.cross_attention_kv(graph, batch);
        self.decode(graph, batch, &cross_attention_kv, &[])
    }

    pub fn is_in_head(parameter: &Description) -> bool {
        parameter.name.starts_with("head.")
    }

    fn head(&self) -> &Head {
        self.head.as_ref().expect("the model was loaded with a head")
    }

    fn decoder(&self) -> &Decoder {
        self.decoder.as_ref().expect("a model without a decoder is only loaded to embed")
    }
}
