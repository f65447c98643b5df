//! The two programs of cached decoding, and how large they are made. One encodes waiting sentences,
//! and caches the keys and values of their sources. The other advances every beam by one token.

use super::Request;
use crate::error::Result;
use crate::gpu::block_on;
use crate::graph::{Batch, Graph, KvCache, Plan, SentenceLengths};
use crate::kernels::top_k::Selection;
use crate::kernels::{Executable, MAX_TRIPS, Matrix};
use crate::pretrained::{Generation, Network};

/// The step program has room for every source to be as short as this.
const SHORT_SOURCE: usize = 8;

/// Amounts of each thing that a search takes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Room {
    pub source_rows: usize,
    /// A step's rows for tokens that were given, and are only read.
    pub prompt_rows: usize,
    pub cache_rows: usize,
    pub beams: usize,
    pub fixed_edits: usize,
}

impl Room {
    fn zip(self, other: Self, combine: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            source_rows: combine(self.source_rows, other.source_rows),
            prompt_rows: combine(self.prompt_rows, other.prompt_rows),
            cache_rows: combine(self.cache_rows, other.cache_rows),
            beams: combine(self.beams, other.beams),
            fixed_edits: combine(self.fixed_edits, other.fixed_edits),
        }
    }

    fn covers(self, other: Self) -> bool {
        let lack = other.zip(self, usize::saturating_sub);
        lack.source_rows + lack.prompt_rows + lack.cache_rows + lack.beams + lack.fixed_edits == 0
    }
}

/// What some requests ask of the programs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    selection: Selection,
    beams: usize,
    batch_tokens: usize,
    /// Enough for the requests one at a time.
    least: Room,
    /// Enough for all at once.
    total: Room,
}

impl Demand {
    pub fn of(requests: &[Request], generation: &Generation, batch_tokens: usize) -> Self {
        let room = |request: &Request| Room {
            source_rows: request.source.len(),
            prompt_rows: request.given.len() - 1,
            cache_rows: generation.beams * (request.given.len() + request.limit),
            beams: generation.beams,
            fixed_edits: generation.most_fixed_edits(),
        };
        let fold = |combine: fn(usize, usize) -> usize| {
            requests.iter().map(room).fold(Room::default(), |a, b| a.zip(b, combine))
        };
        let least = fold(usize::max);
        Self {
            selection: generation.selection(),
            beams: generation.beams,
            batch_tokens: batch_tokens.min(MAX_TRIPS / 2),
            // A long prompt can be read over several steps.
            least: Room { prompt_rows: least.prompt_rows.min(SHORT_SOURCE), ..least },
            total: fold(usize::saturating_add),
        }
    }

    /// No shorter than the longest source, and than the longest sequence that the decoder reads.
    fn longest(&self) -> [usize; 2] {
        [self.least.source_rows, self.least.cache_rows / self.beams].map(usize::next_power_of_two)
    }

    /// Powers of two spare the next job, if it is a little larger, new programs.
    fn room_at(&self, tokens: usize) -> Room {
        let beams = self.beams;
        let share = Room {
            source_rows: tokens,
            prompt_rows: tokens,
            cache_rows: 2 * beams * tokens,
            beams: (beams * tokens.div_ceil(SHORT_SOURCE)).min(MAX_TRIPS / 2),
            fixed_edits: 0,
        };
        share
            .zip(self.total, |share, total| share.min(total.next_power_of_two()))
            .zip(self.least, usize::max)
    }
}

pub(super) struct Programs {
    /// Absent where there is no encoder.
    pub encode: Option<Executable>,
    pub advance: Executable,
    pub recording: Recording,
    built_for: Demand,
}

pub(super) struct Recording {
    pub room: Room,
    pub batch: Batch,
    /// `[beams, 2 · choices]`
    pub choices: Matrix,
}

impl Programs {
    pub fn new(network: &Network, demand: &Demand) -> Result<Self> {
        let record = |tokens| record(network, demand, demand.room_at(tokens));
        let (mut programs, recording) =
            block_on(Plan::fit_all(&network.device, "decoding", 1..=demand.batch_tokens, record))?;
        let advance = programs.pop().expect("the step program is last");
        Ok(Self { encode: programs.pop(), advance, recording, built_for: *demand })
    }

    /// Whether these programs can do the job, and new ones would be no larger.
    pub fn serve(&self, demand: &Demand) -> bool {
        let wanted = |demand: &Demand| demand.room_at(demand.batch_tokens);
        self.built_for.selection == demand.selection
            && self.built_for.longest()[0] >= demand.longest()[0]
            && self.recording.room.covers(demand.least)
            && wanted(&self.built_for).covers(wanted(demand))
    }
}

fn record(network: &Network, demand: &Demand, room: Room) -> (Vec<Plan>, Recording) {
    let Network { device, transformer, weights } = network;
    // The list holds each beam's cache rows, and an edit for each of its tokens at most.
    let entries = 2 * room.cache_rows + room.beams * room.fixed_edits;
    let lengths = demand.longest().map(SentenceLengths::up_to);
    let batch =
        Batch::of_sentences([room.source_rows.max(1), room.beams + room.prompt_rows], lengths)
            .for_decoding(entries);
    let cache = |rows| KvCache::declare(rows, transformer.config.kv_cache_width());

    let mut encode = Graph::inference(device, weights);
    let fresh = transformer.cross_attention_kv(&mut encode, &batch);
    let memory: Vec<_> = fresh
        .iter()
        .map(|fresh| encode.append_to_kv_cache(fresh, &batch.source, &cache(room.source_rows)))
        .collect();

    let mut advance = Graph::inference(device, weights).for_few_rows();
    let past: Vec<_> =
        (0..transformer.config.decoder_layers()).map(|_| cache(room.cache_rows)).collect();
    let decoded = transformer.decode(&mut advance, &batch, &memory, &past);
    let logits = transformer.logits(&mut advance, &decoded.choosing_rows(room.beams));
    let choices = advance.choose_tokens(&logits, &batch.target, demand.selection);
    let choices = advance.keep(&choices);
    let graphs = [(!memory.is_empty()).then_some(encode), Some(advance)].into_iter().flatten();
    (graphs.map(|graph| graph.plan(&batch)).collect(), Recording { room, batch, choices })
}
