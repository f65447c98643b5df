//! A description of a loaded model.

use serde::Serialize;

use super::model::Model;

/// What a loaded model is, and what it does by default.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// Its family as `transformers` names it, such as `t5`. `None` if it was trained from scratch.
    pub model_type: Option<String>,
    /// The number of weights that were loaded. An [`Embedder`](crate::Embedder) loads no decoder.
    pub parameters: u64,
    /// The device memory that the weights take, in bytes.
    pub weight_bytes: u64,
    /// The number of rows in its token embedding.
    pub vocab_size: usize,
    /// The width of its layers: `d_model` or `hidden_size`.
    pub width: usize,
    /// Zero in a decoder-only model.
    pub encoder_layers: usize,
    /// Zero in an encoder-only model.
    pub decoder_layers: usize,
    /// The most tokens that it reads of one text, special tokens included.
    pub max_tokens: usize,
    /// The text that is put before each input, unless a call gives another.
    pub prefix: Option<String>,
    /// The source language that it was trained with here.
    pub source_lang: Option<String>,
    /// The target language that it was trained with here.
    pub target_lang: Option<String>,
}

impl Model {
    pub fn info(&self, max_tokens: usize) -> ModelInfo {
        let transformer = &self.network.transformer;
        let config = &transformer.config;
        let model_type = self.origin.as_ref().map(|origin| &origin.config.json["model_type"]);
        let sizes =
            transformer.parameters.iter().map(|(_, each)| each.shape.iter().product::<usize>());
        ModelInfo {
            model_type: model_type.and_then(|name| name.as_str()).map(String::from),
            parameters: sizes.map(|size| size as u64).sum(),
            weight_bytes: self.network.weights.bytes(),
            vocab_size: config.vocab_size,
            width: config.width,
            encoder_layers: config.encoder_layers(),
            decoder_layers: config.decoder_layers(),
            max_tokens,
            prefix: self.prompt.prefix.clone(),
            source_lang: self.prompt.source_lang.clone(),
            target_lang: self.prompt.target_lang.clone(),
        }
    }
}
