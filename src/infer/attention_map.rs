//! Where the decoder looked in the source while it wrote a translation.

use serde::Serialize;

use super::job::Job;
use super::{TranslateOptions, Translation, Translator, check_sentence};
use crate::error::{Result, require};
use crate::gpu::block_on;
use crate::graph::{Batch, Graph, Plan};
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
    /// The cross-attention behind `translation`, which this model made of `text` with `options`.
    pub fn attention(
        &self,
        text: &str,
        translation: &Translation,
        options: &TranslateOptions,
    ) -> Result<AttentionMap> {
        let Network { device, transformer, weights } = &self.model.network;
        require!(
            transformer.config.encoder.is_some(),
            "this model has no encoder, so it has no cross-attention"
        );
        require!(!translation.tokens.is_empty(), "an empty translation has no attention");
        let job = Job::new(&self.model, options)?;
        let (source, target) = (job.sources(&[text])?.remove(0), &translation.tokens);
        check_sentence(&transformer.config, 0, target)?;
        let packed = transformer.pack([(&source[..], &target[..])]);
        let ([mut program], (batch, layers)) =
            block_on(Plan::fit(device, "attention maps", target.len()..=target.len(), |_| {
                let (mut graph, batch) = (
                    Graph::inference(device, weights),
                    Batch::declare(packed.rows(), packed.rows()),
                );
                let memory = transformer.cross_attention_kv(&mut graph, &batch);
                let layers = graph.cross_attention_weights(|graph| {
                    drop(transformer.decode(graph, &batch, &memory, &[]))
                });
                ([graph.plan(&batch)], (batch, layers))
            }))?;
        block_on(batch.run(&mut program, &packed, Step::default()))?;

        let heads = transformer.config.decoder.map_or(0, |decoder| decoder.heads);
        let weights = layers.iter().map(|layer| {
            let rows = block_on(layer.read(device.gpu(), target.len() * heads))?;
            let of_head =
                |head| rows.chunks(source.len()).skip(head).step_by(heads).map(Vec::from).collect();
            Ok((0..heads).map(of_head).collect())
        });
        Ok(AttentionMap {
            source: source.iter().map(|&id| job.tokenizers.source.token_text(id)).collect(),
            target: target.iter().map(|&id| job.tokenizers.target().token_text(id)).collect(),
            weights: weights.collect::<Result<_>>()?,
        })
    }
}
