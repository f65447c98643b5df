//! The two programs of cached decoding, which share the key/value caches. One encodes sources and
//! fills the cross-attention caches. The other advances every beam by one token.

use super::capacity::{Capacity, Requirements};
use crate::error::Result;
use crate::gpu::Reader;
use crate::graph::{Batch, Graph, KvCache, Plan, SentenceLengths};
use crate::kernels::{Executable, Matrix};
use crate::model::FRAMES_PER_POSITION;
use crate::pretrained::Network;

pub(super) struct Programs {
    /// Absent for a decoder-only model.
    pub encode: Option<Executable>,
    pub decode: Executable,
    pub layout: Layout,
    pub reader: Reader,
    pub built_for: Requirements,
}

/// The programs' sizes, inputs and output.
pub(super) struct Layout {
    pub capacity: Capacity,
    pub batch: Batch,
    /// `[beams, 2 · candidates]`: each beam's candidates, as a token and its log-probability.
    pub candidates: Matrix,
}

impl Programs {
    /// Builds the largest programs that `requirements` want and the device has memory for.
    pub async fn new(network: &Network, requirements: Requirements) -> Result<Self> {
        let device = &network.device;
        let record = |tokens| record(network, &requirements, requirements.capacity_for(tokens));
        let (mut programs, layout) =
            Plan::fit_all(device, "decoding", 1..=requirements.batch_tokens, record).await?;
        let decode = programs.pop().expect("the decoder's program is last");
        let reader = Reader::new(device.gpu(), layout.candidates.buffer.words())?;
        Ok(Self { encode: programs.pop(), decode, layout, reader, built_for: requirements })
    }

    pub fn meet(&self, requirements: &Requirements) -> bool {
        requirements.are_met_by(&self.built_for, self.layout.capacity)
    }
}

fn record(
    network: &Network,
    requirements: &Requirements,
    capacity: Capacity,
) -> (Vec<Plan>, Layout) {
    let Network { device, transformer, weights } = network;
    // The encoder reads one window of audio at a time, which has enough rows to fill a GPU.
    let audio_positions = transformer.config.audio_positions();
    let source_rows = audio_positions.unwrap_or(capacity.source_slots.max(1));
    let rows = [source_rows, capacity.beams + capacity.prefill_rows];
    let lengths = [requirements.longest_source, requirements.longest_target];
    // The batch's list holds a cache slot for each token of each beam, and at most one edit for it.
    let list_entries = 2 * capacity.target_slots + capacity.beams * capacity.fixed_edits;
    let mut batch =
        Batch::of_sentences(rows, lengths.map(SentenceLengths::up_to)).for_decoding(list_entries);
    if let Some(positions) = audio_positions {
        batch = batch.with_audio(positions * FRAMES_PER_POSITION);
    }
    let kv_cache = |slots| KvCache::declare(slots, transformer.config.kv_cache_width());

    let mut encode = Graph::inference(device, weights);
    let keys_and_values = transformer.cross_attention_kv(&mut encode, &batch);
    let cross_attention_caches: Vec<_> = keys_and_values
        .iter()
        .map(|layer| {
            encode.append_to_kv_cache(layer, &batch.source, &kv_cache(capacity.source_slots))
        })
        .collect();

    let mut decode = Graph::inference(device, weights).for_few_rows();
    let self_attention_caches: Vec<_> =
        (0..transformer.config.decoder_layers()).map(|_| kv_cache(capacity.target_slots)).collect();
    let hidden =
        transformer.decode(&mut decode, &batch, &cross_attention_caches, &self_attention_caches);
    let logits = transformer.logits(&mut decode, &hidden.choosing_rows(capacity.beams));
    let candidates = decode.choose_tokens(&logits, &batch.target, requirements.strategies);
    let candidates = decode.keep(&candidates);

    let encode = (!cross_attention_caches.is_empty()).then_some(encode);
    let plans = encode.into_iter().chain([decode]).map(|graph| graph.plan(&batch)).collect();
    (plans, Layout { capacity, batch, candidates })
}
