//! The cross-attention weights of a translation: which source tokens each output token attended to.

use serde::Serialize;

use super::limits::check_target;
use super::preprocessor::Preprocessor;
use super::{TranslateOptions, Translation, Translator};
use crate::error::{Result, require};
use crate::graph::{Batch, Graph, Packed, Plan};
use crate::kernels::Step;
use crate::pretrained::Network;

/// The cross-attention of one translation.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AttentionMap {
    /// The source's tokens.
    pub source: Vec<String>,
    /// The output's tokens.
    pub target: Vec<String>,
    /// `[layer][head][target token][source token]`: the weights with which each token was chosen.
    pub weights: Vec<Vec<Vec<Vec<f32>>>>,
}

impl Translator {
    /// The cross-attention of `translation`, which this model made of `text` with `options`.
    #[cfg(not(target_family = "wasm"))]
    pub fn attention(
        &self,
        text: &str,
        translation: &Translation,
        options: &TranslateOptions,
    ) -> Result<AttentionMap> {
        crate::gpu::block_on(self.attention_async(text, translation, options))
    }

    /// The async form of [`attention`](Self::attention).
    pub async fn attention_async(
        &self,
        text: &str,
        translation: &Translation,
        options: &TranslateOptions,
    ) -> Result<AttentionMap> {
        let Network { device, transformer, weights } = &self.model.network;
        let config = &transformer.config;
        require!(
            config.encoder.is_some(),
            "this model has no encoder, so it has no cross-attention"
        );
        require!(
            !options.keep_markup && translation.terms.is_empty(),
            "with `keep_markup` or a `glossary` the model reads a changed text, so there is no attention map"
        );
        let target = &translation.token_ids;
        require!(!target.is_empty(), "an empty translation has no attention");
        let preprocessor = Preprocessor::new(&self.model, options)?;
        require!(
            preprocessor.pieces(0, text)?.len() == 1,
            "a text that `split_sentences` divides has no single attention map"
        );
        let source = preprocessor.sources(&[text])?.remove(0);
        check_target(config, 0, target)?;

        let packed = Packed::pairs([(&source[..], &target[..])], |_, _| preprocessor.start_token);
        let record = |_| {
            let mut graph = Graph::inference(device, weights);
            let batch = Batch::declare(packed.rows(), packed.rows());
            let layers = transformer.cross_attention_weights(&mut graph, &batch);
            ([graph.plan(&batch)], (batch, layers))
        };
        let ([mut executable], (batch, layers)) =
            Plan::fit(device, "attention maps", target.len()..=target.len(), record).await?;
        batch.run(&mut executable, &packed, Step::default()).await?;

        let heads = config.decoder.map_or(0, |decoder| decoder.heads);
        let mut weights = Vec::new();
        for layer in &layers {
            // `[target tokens, heads, source tokens]`
            let rows = layer.read(device.gpu(), target.len() * heads).await?;
            let of_head =
                |head| rows.chunks(source.len()).skip(head).step_by(heads).map(Vec::from).collect();
            weights.push((0..heads).map(of_head).collect());
        }
        let tokenizers = &preprocessor.tokenizers;
        Ok(AttentionMap {
            source: source.iter().map(|&id| tokenizers.source.token_text(id)).collect(),
            target: target.iter().map(|&id| tokenizers.target().token_text(id)).collect(),
            weights,
        })
    }
}
