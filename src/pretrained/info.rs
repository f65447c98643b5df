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
    /// The codes that `source_lang` may be. It is empty if the model does not say what it reads.
    pub source_languages: Vec<String>,
    /// The codes that `target_lang` may be. It is empty if the model takes none.
    pub target_languages: Vec<String>,
    /// The texts of which it expects one at the start of each input: T5's task prefixes, or a
    /// multilingual Marian model's tags. `target_lang` chooses among them.
    pub input_prefixes: Vec<String>,
}

impl Model {
    pub fn info(&self, max_tokens: usize) -> ModelInfo {
        let transformer = &self.network.transformer;
        let config = &transformer.config;
        let model_type = self.origin.as_ref().map(|origin| &origin.config.json["model_type"]);
        let sizes =
            transformer.parameters.iter().map(|(_, each)| each.shape.iter().product::<usize>());
        let languages = self.languages();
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
            source_languages: languages.sources,
            target_languages: languages.targets,
            input_prefixes: languages.input_prefixes,
        }
    }
}
