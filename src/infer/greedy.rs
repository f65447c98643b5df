//! Greedy decoding with key/value caches.
//!
//! Two programs share the caches. One encodes waiting sentences, and caches the keys and values of
//! their sources. The other advances every active sentence by one token. Each sentence has its own
//! cache rows, position and limit, so its neighbours have no effect on it.

use std::cmp::Reverse;

use super::cache_rows::CacheRows;
use crate::error::{Error, Result};
use crate::gpu::Reader;
use crate::graph::{Batch, Cache, Graph, Packed, Plan, Span};
use crate::kernels::{Device, Executable, Matrix, Step};
use crate::pretrained::Network;
use crate::text::END;

/// Outputs are allowed more rows than sources take, since each reserves its whole limit.
const TARGET_ROWS_PER_SOURCE_ROW: usize = 4;
/// Sizes the step program for sources as short as this.
const SHORT_SOURCE: usize = 8;

pub(crate) struct Request<'a> {
    pub source: &'a [u32],
    /// The most tokens to generate, the end token included.
    pub limit: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Output {
    pub tokens: Vec<u32>,
    pub log_probability: f64,
}

/// A request that holds cache rows.
struct Active {
    index: usize,
    source: Span,
    target: Span,
}

pub(crate) struct Greedy {
    device: Device,
    encode: Executable,
    advance: Executable,
    recording: Recording,
    reader: Reader,
}

struct Recording {
    batch: Batch,
    target_rows: usize,
    best: Matrix,
}

impl Greedy {
    /// The fewest source rows with which these requests can be decoded, one at a time.
    pub fn least_rows(requests: &[Request]) -> usize {
        let rows = |request: &Request| {
            request.source.len().max(request.limit.div_ceil(TARGET_ROWS_PER_SOURCE_ROW))
        };
        requests.iter().map(rows).max().unwrap_or(1)
    }

    pub fn new(network: &Network, source_rows: std::ops::RangeInclusive<usize>) -> Result<Self> {
        let device = network.device.clone();
        let ([encode, advance], recording) =
            Plan::fit(&device, "decoding", source_rows, |rows| record(network, rows))?;
        let reader = Reader::new(device.gpu(), recording.best.buffer.words())?;
        Ok(Self { device, encode, advance, recording, reader })
    }

    /// The program that reads sources, and the one that takes a step.
    pub fn programs(&self) -> [&Executable; 2] {
        [&self.encode, &self.advance]
    }

    pub fn source_rows(&self) -> usize {
        self.recording.batch.capacity()[0]
    }

    pub fn decode(&mut self, requests: &[Request]) -> Result<Vec<Output>> {
        let [source_rows, sentences] = self.recording.batch.capacity();
        let (mut source_rows, mut target_rows) =
            (CacheRows::new(source_rows), CacheRows::new(self.recording.target_rows));
        // Longest first, so that the last few steps are not spent on one long sentence.
        let mut waiting: Vec<_> = (0..requests.len()).collect();
        waiting.sort_by_key(|&index| Reverse(requests[index].source.len()));
        let mut waiting = waiting.into_iter().peekable();
        let mut outputs = vec![Output::default(); requests.len()];
        let mut active = Vec::<Active>::new();

        while waiting.peek().is_some() || !active.is_empty() {
            let mut admitted = Packed::default();
            while let Some(&index) = waiting.peek().filter(|_| active.len() < sentences) {
                let Request { source: ids, limit } = requests[index];
                let Some((source, target)) =
                    source_rows.find(ids.len()).zip(target_rows.find(limit))
                else {
                    break;
                };
                source_rows.take(source);
                target_rows.take(target);
                admitted.push_source(ids, source);
                active.push(Active { index, source, target });
                waiting.next();
            }
            assert!(!active.is_empty(), "every request fits an empty cache");
            if admitted.rows()[0] > 0 {
                self.recording.batch.run(&mut self.encode, &admitted, Step::default())?;
            }
            // Waiting sentences come in once half the places are free, to keep the encoder's batches large.
            let refill_at = active.len() / 2;
            while active.len() > refill_at {
                self.advance(&active, &mut outputs)?;
                let is_done = |each: &mut Active| {
                    let tokens = &outputs[each.index].tokens;
                    tokens.ends_with(&[END]) || tokens.len() == each.target.count
                };
                for done in active.extract_if(.., is_done) {
                    source_rows.release(done.source);
                    target_rows.release(done.target);
                }
            }
        }
        Ok(outputs)
    }

    fn advance(&mut self, active: &[Active], outputs: &mut [Output]) -> Result<()> {
        let mut packed = Packed::default();
        for each in active {
            packed.push_target(&outputs[each.index].tokens, each.target, each.source);
        }
        self.recording.batch.run(&mut self.advance, &packed, Step::default())?;
        let best =
            self.recording.best.read_with(&mut self.reader, self.device.gpu(), active.len())?;
        for (each, &[token, log_probability]) in active.iter().zip(best.as_chunks().0) {
            if !log_probability.is_finite() {
                return Err(Error::Device(
                    "the model's scores are not finite; its weights are too large".into(),
                ));
            }
            outputs[each.index].tokens.push(token as u32);
            outputs[each.index].log_probability += f64::from(log_probability);
        }
        Ok(())
    }
}

fn record(network: &Network, source_rows: usize) -> ([Plan; 2], Recording) {
    let Network { device, transformer, weights } = network;
    let (config, target_rows) = (&transformer.config, source_rows * TARGET_ROWS_PER_SOURCE_ROW);
    let batch = Batch::declare([source_rows, source_rows.div_ceil(SHORT_SOURCE)]).for_decoding();
    let caches = |rows| {
        (0..config.decoder_layers).map(|_| Cache::declare(rows, config.width)).collect::<Vec<_>>()
    };
    let (source_caches, target_caches) = (caches(source_rows), caches(target_rows));

    let mut encode = Graph::inference(device, weights);
    let memory = transformer.encode(&mut encode, &batch);
    let memory: Vec<_> = memory
        .iter()
        .zip(&source_caches)
        .map(|(fresh, cache)| encode.remember(fresh, &batch.source, cache))
        .collect();

    let mut advance = Graph::inference(device, weights).for_few_rows();
    let decoded = transformer.decode(&mut advance, &batch, &memory, Some(&target_caches));
    let logits = transformer.logits(&mut advance, &decoded);
    let best = advance.best_token(&logits);
    let best = advance.keep(&best);
    ([encode.plan(&batch), advance.plan(&batch)], Recording { batch, target_rows, best })
}
