//! How large the decoding programs and their caches must be for a set of requests.

use super::request::Request;
use crate::kernels::MAX_LOOP_ITERATIONS;
use crate::kernels::top_k::Strategies;

/// A step has enough rows for a batch in which every source is as short as this.
const SHORT_SOURCE: usize = 8;
/// Programs take sources of at least this length, so that short sentences never cause a rebuild.
const MIN_LONGEST_SOURCE: usize = 32;

/// The sizes of the decoding programs, or what requests take of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Capacity {
    /// Slots in the cross-attention caches, and rows in the encoder's batch.
    pub source_slots: usize,
    /// Slots in the self-attention caches.
    pub target_slots: usize,
    /// Rows of a step that choose a token: one for each beam.
    pub beams: usize,
    /// Further rows of a step, for the prefill of prompts.
    pub prefill_rows: usize,
    /// Logit edits for one beam, beyond one for each of its tokens.
    pub fixed_edits: usize,
}

impl Capacity {
    /// What `request` takes if it runs to its length limit.
    pub fn of(request: &Request) -> Self {
        let beams = request.config.num_beams;
        Self {
            source_slots: request.source.len(),
            target_slots: beams * (request.prompt.len() + request.max_new_tokens),
            beams,
            prefill_rows: request.prompt.len() - 1,
            fixed_edits: request.config.max_fixed_edits(),
        }
    }

    /// Enough for about `tokens` source tokens, with outputs twice as long.
    fn for_batch(tokens: usize, num_beams: usize) -> Self {
        Self {
            source_slots: tokens,
            target_slots: 2 * num_beams * tokens,
            beams: (num_beams * tokens.div_ceil(SHORT_SOURCE)).min(MAX_LOOP_ITERATIONS / 2),
            prefill_rows: tokens,
            fixed_edits: 0,
        }
    }

    fn zip(self, other: Self, combine: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            source_slots: combine(self.source_slots, other.source_slots),
            target_slots: combine(self.target_slots, other.target_slots),
            beams: combine(self.beams, other.beams),
            prefill_rows: combine(self.prefill_rows, other.prefill_rows),
            fixed_edits: combine(self.fixed_edits, other.fixed_edits),
        }
    }

    fn covers(self, other: Self) -> bool {
        self.zip(other, usize::max) == self
    }
}

/// What a set of requests needs from the programs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Requirements {
    pub strategies: Strategies,
    /// No shorter than any source.
    pub longest_source: usize,
    /// No shorter than any prompt with its output.
    pub longest_target: usize,
    pub batch_tokens: usize,
    num_beams: usize,
    /// Enough to run the requests one at a time.
    minimum: Capacity,
    /// Enough to run them all at once, within their `batch_tokens`.
    wanted: Capacity,
}

impl Requirements {
    /// Sizes are rounded up to powers of two, so that slightly larger requests fit later on.
    pub fn of<'a>(requests: impl Iterator<Item = &'a Request>) -> Self {
        let mut all = Self::default();
        let mut total = Capacity::default();
        for request in requests {
            total = total.zip(Capacity::of(request), usize::saturating_add);
            all = all.union(&Self::of_one(request));
        }
        let round_up = |total: usize| if total == 0 { 0 } else { total.next_power_of_two() };
        let batch = Capacity::for_batch(all.batch_tokens, all.num_beams);
        // Even one short sentence gets caches for a long one, so the next call needs no rebuild.
        total.source_slots = total.source_slots.max(all.longest_source);
        total.target_slots = total.target_slots.max(4 * all.num_beams * MIN_LONGEST_SOURCE);
        Self { wanted: batch.zip(total, |batch, total| batch.min(round_up(total))), ..all }
    }

    fn of_one(request: &Request) -> Self {
        let alone = Capacity::of(request);
        let longest_source = match request.source.len() {
            0 => 0,
            tokens => tokens.next_power_of_two().max(MIN_LONGEST_SOURCE),
        };
        Self {
            strategies: request.strategies(),
            longest_source,
            longest_target: (request.prompt.len() + request.max_new_tokens).next_power_of_two(),
            batch_tokens: request.batch_tokens.min(MAX_LOOP_ITERATIONS / 2),
            num_beams: request.config.num_beams,
            // A long prompt can be read over several steps.
            minimum: Capacity { prefill_rows: 0, ..alone },
            wanted: Capacity::default(),
        }
    }

    /// Enough for either set of requests.
    pub fn union(&self, other: &Self) -> Self {
        Self {
            strategies: self.strategies.union(other.strategies),
            longest_source: self.longest_source.max(other.longest_source),
            longest_target: self.longest_target.max(other.longest_target),
            batch_tokens: self.batch_tokens.max(other.batch_tokens),
            num_beams: self.num_beams.max(other.num_beams),
            minimum: self.minimum.zip(other.minimum, usize::max),
            wanted: self.wanted.zip(other.wanted, usize::max),
        }
    }

    /// The capacity for batches of `tokens`, which is below `batch_tokens` where memory is short.
    pub fn capacity_for(&self, tokens: usize) -> Capacity {
        Capacity::for_batch(tokens, self.num_beams)
            .zip(self.wanted, usize::min)
            .zip(self.minimum, usize::max)
    }

    /// Whether programs that were built for `built_for`, with `capacity`, can run these requests,
    /// and new programs would be no larger.
    pub fn are_met_by(&self, built_for: &Self, capacity: Capacity) -> bool {
        built_for.strategies.union(self.strategies) == built_for.strategies
            && built_for.longest_source >= self.longest_source
            && capacity.covers(self.minimum)
            && built_for.wanted.zip(capacity, usize::max).covers(self.wanted)
    }
}
