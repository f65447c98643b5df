//! Continuous batching: decides which requests share each step, and which cache slots they hold.
//!
//! A request is admitted if the key/value cache has slots for its likely length. If too many run
//! longer than that, the newest is preempted: it frees its slots, waits, and later recomputes its
//! keys and values from the tokens that it has. Nothing here touches the device.

use std::collections::BTreeMap;
use std::ops::Range;

use super::beam_search::{BeamSearch, Candidate};
use super::capacity::{Capacity, Requirements};
use super::kv_cache::{CrossAttentionSlots, SelfAttentionSlots};
use super::request::{Progress, Request, SequenceId, Source};
use crate::error::{Error, Result};
use crate::graph::{CachedToken, Packed, Span};
use crate::infer::limits::not_finite;

/// A request's place in the queue. The lowest is admitted first.
type Priority = (usize, SequenceId);

#[derive(Default)]
pub(super) struct Scheduler {
    waiting: BTreeMap<Priority, BeamSearch>,
    /// In order of admission.
    running: Vec<Running>,
    /// What callers have not taken yet.
    progress: BTreeMap<SequenceId, Progress>,
    capacity: Capacity,
    source_slots: CrossAttentionSlots,
    target_slots: SelfAttentionSlots,
    /// The highest priority number that has been admitted. New requests are numbered from here, so
    /// a single text is not queued behind all of another caller's long list.
    queue_position: usize,
    /// The next full admission comes when no more than this many requests are running.
    refill_at: usize,
    has_new_requests: bool,
    /// What requests that have been announced, and may not have come yet, will need.
    announced: Requirements,
}

/// A request that holds cache slots.
struct Running {
    priority: Priority,
    search: BeamSearch,
    source_slots: Span,
    /// Every self-attention slot that any of its beams has used.
    target_slots: Vec<u32>,
    /// The rows at which the step in flight leaves its beams' candidates.
    candidate_rows: Option<Range<usize>>,
}

/// The inputs of one step.
pub(super) struct ScheduledStep {
    /// The sources of newly admitted requests, which are encoded first. All texts share a batch, and
    /// each window of audio has its own.
    pub sources: Vec<Packed>,
    pub targets: Packed,
}

impl Scheduler {
    /// Queues requests, in the order in which they should start.
    pub fn submit(&mut self, requests: Vec<(SequenceId, Request)>) {
        for (position, (id, request)) in (self.queue_position..).zip(requests) {
            self.waiting.insert((position, id), BeamSearch::new(request));
            self.has_new_requests = true;
        }
    }

    /// Makes the next programs large enough for `request` too.
    pub fn announce(&mut self, request: &Request) {
        self.announced = self.announced.union(&Requirements::of([request].into_iter()));
    }

    /// Forgets the chosen requests, and frees their slots at once.
    pub fn cancel(&mut self, is_chosen: impl Fn(SequenceId) -> bool) {
        self.remove(&is_chosen);
        self.progress.retain(|&id, _| !is_chosen(id));
    }

    /// Finishes the chosen requests with the tokens that they have.
    pub fn stop(&mut self, is_chosen: impl Fn(SequenceId) -> bool) {
        for (id, mut search) in self.remove(is_chosen) {
            search.stop();
            self.progress.insert(id, Progress::Finished(Ok(search.into_outputs())));
        }
    }

    /// Finishes the chosen requests with an error.
    pub fn fail(&mut self, is_chosen: impl Fn(SequenceId) -> bool, error: &Error) {
        // An announced request may be what does not fit.
        self.announced = Requirements::default();
        for (id, _) in self.remove(is_chosen) {
            self.progress.insert(id, Progress::Finished(Err(error.duplicate())));
        }
    }

    pub fn take_progress(&mut self, caller: u64) -> Vec<(SequenceId, Progress)> {
        let first_of = |caller| SequenceId { caller, ..SequenceId::default() };
        self.progress.extract_if(first_of(caller)..first_of(caller + 1), |_, _| true).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.running.is_empty()
    }

    /// Whether a request has been submitted since this was last asked.
    pub fn take_has_new_requests(&mut self) -> bool {
        std::mem::take(&mut self.has_new_requests)
    }

    pub fn requirements(&self) -> Requirements {
        Requirements::of(self.requests().map(|(_, request)| request)).union(&self.announced)
    }

    /// The request that needs the most cache slots.
    pub fn largest_request(&self) -> Option<SequenceId> {
        let slots = |request| {
            let Capacity { source_slots, target_slots, .. } = Capacity::of(request);
            source_slots + target_slots
        };
        self.requests().max_by_key(|(_, request)| slots(request)).map(|(id, _)| id)
    }

    /// Moves to new, empty caches. Running requests recompute their keys and values there.
    pub fn reset_caches(&mut self, capacity: Capacity) {
        while !self.running.is_empty() {
            self.preempt_newest();
        }
        self.capacity = capacity;
        self.source_slots = CrossAttentionSlots::new(capacity.source_slots);
        self.target_slots = SelfAttentionSlots::new(capacity.target_slots);
    }

    /// Plans the next step. The capacity must meet [`requirements`](Self::requirements).
    pub fn schedule(&mut self) -> ScheduledStep {
        while self.running.iter().map(|each| reserved_slots(&each.search)).sum::<usize>()
            > self.capacity.target_slots
        {
            self.preempt_newest();
        }
        // A long queue is admitted only once half of the batch has finished, which keeps the
        // encoder's batches large. A queue that fits whole has nothing to wait for.
        let mut sources = Vec::new();
        if self.running.len() <= self.refill_at || self.all_waiting_fit() {
            sources = self.admit();
        }
        assert!(!self.running.is_empty(), "every request fits the empty caches");
        ScheduledStep { sources, targets: self.pack_targets() }
    }

    /// Advances each search by the step's result, which has `row_length` candidates in each row.
    pub fn update(&mut self, candidates: &[Candidate], row_length: usize) {
        for mut running in std::mem::take(&mut self.running) {
            let (_, id) = running.priority;
            let advanced = running.advance(candidates, row_length);
            if advanced.is_err() || running.search.is_finished() {
                let outputs = self.release(running).into_outputs();
                self.progress.insert(id, Progress::Finished(advanced.map(|()| outputs)));
                continue;
            }
            if running.search.request.streams {
                self.progress.insert(id, Progress::Running(running.search.common_prefix().into()));
            }
            self.running.push(running);
        }
    }

    fn requests(&self) -> impl Iterator<Item = (SequenceId, &Request)> {
        let running = self.running.iter().map(|each| (&each.priority, &each.search));
        running.chain(&self.waiting).map(|(&(_, id), search)| (id, &search.request))
    }

    fn remove(&mut self, is_chosen: impl Fn(SequenceId) -> bool) -> Vec<(SequenceId, BeamSearch)> {
        let waiting = self.waiting.extract_if(.., |&(_, id), _| is_chosen(id));
        let mut removed: Vec<_> = waiting.map(|((_, id), search)| (id, search)).collect();
        let running = self.running.extract_if(.., |each| is_chosen(each.priority.1));
        for running in running.collect::<Vec<_>>() {
            removed.push((running.priority.1, self.release(running)));
        }
        removed
    }

    fn release(&mut self, running: Running) -> BeamSearch {
        self.source_slots.free(running.source_slots);
        self.target_slots.free(&running.target_slots);
        running.search
    }

    fn preempt_newest(&mut self) {
        let newest = self.running.pop().expect("one request alone always fits");
        let priority = newest.priority;
        let mut search = self.release(newest);
        search.beams.iter_mut().for_each(|beam| beam.slots.clear());
        self.waiting.insert(priority, search);
    }

    /// What the running requests are expected to leave of the capacity.
    fn budget(&self) -> Budget {
        let searches = || self.running.iter().map(|each| &each.search);
        let beams: usize = searches().map(|search| search.request.config.num_beams).sum();
        let slots: usize = searches().map(expected_slots).sum();
        Budget {
            beams: self.capacity.beams - beams,
            source_slots: self.source_slots.free_count(),
            target_slots: self.capacity.target_slots.saturating_sub(slots),
        }
    }

    fn all_waiting_fit(&self) -> bool {
        !self.waiting.is_empty()
            && self.waiting.values().try_fold(self.budget(), Budget::after).is_some()
    }

    /// Returns the batches for the encoder.
    fn admit(&mut self) -> Vec<Packed> {
        let mut batches = Vec::new();
        let mut texts = Packed::default();
        let mut budget = self.budget();
        while let Some(next) = self.waiting.first_entry()
            && let Some(rest) = budget.after(next.get())
            && let Some(source_slots) =
                slots_for(&next.get().request.source, &mut self.source_slots)
        {
            budget = rest;
            let (priority, search) = next.remove_entry();
            self.queue_position = self.queue_position.max(priority.0);
            match &search.request.source {
                Source::Tokens(tokens) => {
                    texts.push_source(tokens, source_slots);
                }
                Source::Audio { window, .. } => {
                    if self.source_slots.fill(source_slots, window) {
                        batches.push(Packed::of_audio(window, source_slots));
                    }
                }
            }
            self.running.push(Running {
                priority,
                search,
                source_slots,
                target_slots: Vec::new(),
                candidate_rows: None,
            });
        }
        self.refill_at = self.running.len() / 2;
        if texts.rows()[0] > 0 {
            batches.push(texts);
        }
        batches
    }

    /// Gives each running request rows for the tokens that are not in its cache. That is usually
    /// the last token of each beam, which chooses the next. A prompt, or a preempted request, has
    /// more. Its prefill takes the step's spare rows, and is chunked over steps if they are too few.
    fn pack_targets(&mut self) -> Packed {
        let mut spare_rows = self.budget().beams + self.capacity.prefill_rows;
        let mut packed = Packed::default();
        let mut prefill = Vec::new();
        for running in &mut self.running {
            let length = running.search.length();
            let BeamSearch { request, beams, .. } = &mut running.search;
            let uncached: usize = beams.iter().map(|beam| length - beam.slots.len()).sum();
            let mut rows = spare_rows + request.config.num_beams;
            // All beams of a search choose in the same step.
            let chooses = uncached <= rows;
            let end = if chooses { length } else { length - 1 };
            let first_row = packed.choosing_rows();
            for beam in beams {
                let positions = beam.slots.len()..end.min(beam.slots.len() + rows);
                rows -= positions.len();
                let slots = self.target_slots.allocate(positions.len());
                running.target_slots.extend(&slots);
                beam.slots.extend(slots);

                let ancestry = packed.push_list(&beam.slots);
                for position in positions {
                    let id = beam.tokens[position];
                    let token =
                        CachedToken { id, position, ancestry, source: running.source_slots };
                    if position + 1 < length {
                        prefill.push(token);
                        continue;
                    }
                    let edits = request.logit_edits(&beam.tokens);
                    let seed = request.seed.wrapping_add(position as u32);
                    packed.push_choosing(&token, request.selection(&beam.tokens), &edits, seed);
                }
            }
            spare_rows = spare_rows.min(rows);
            running.candidate_rows = chooses.then(|| first_row..packed.choosing_rows());
        }
        prefill.iter().for_each(|token| packed.push_prefill(token));
        packed
    }

    /// The slots that requests hold, in the cross-attention and in the self-attention caches.
    #[cfg(test)]
    pub fn used_slots(&self) -> [usize; 2] {
        [
            self.capacity.source_slots - self.source_slots.free_count(),
            self.capacity.target_slots - self.target_slots.free_count(),
        ]
    }
}

impl Running {
    fn advance(&mut self, candidates: &[Candidate], row_length: usize) -> Result<()> {
        let Some(rows) = self.candidate_rows.take() else { return Ok(()) };
        // The rest of a row is stale, or holds more candidates than this search takes.
        let count = self.search.request.config.strategy().candidates();
        let own: Vec<_> = rows.map(|row| &candidates[row * row_length..][..count]).collect();
        if !own.iter().flat_map(|row| row.as_flattened()).all(|number| number.is_finite()) {
            return Err(not_finite());
        }
        self.search.advance(&own);
        Ok(())
    }
}

/// What is left for more requests.
#[derive(Clone, Copy)]
struct Budget {
    beams: usize,
    source_slots: usize,
    target_slots: usize,
}

impl Budget {
    /// What is left once `search` is admitted, if it fits.
    fn after(self, search: &BeamSearch) -> Option<Self> {
        Some(Self {
            beams: self.beams.checked_sub(search.request.config.num_beams)?,
            source_slots: self.source_slots.checked_sub(search.request.source.len())?,
            target_slots: self.target_slots.checked_sub(expected_slots(search))?,
        })
    }
}

fn slots_for(source: &Source, slots: &mut CrossAttentionSlots) -> Option<Span> {
    let reclaimed = match source {
        Source::Audio { window, positions } => slots.reclaim(window, *positions),
        Source::Tokens(_) => None,
    };
    reclaimed.or_else(|| slots.allocate(source.len()))
}

/// An upper bound on the self-attention slots that `search` holds after its next step.
fn reserved_slots(search: &BeamSearch) -> usize {
    search.request.config.num_beams * search.length()
}

/// The self-attention slots that `search` is likely to need. A translation is seldom more than half
/// as long again as its source. A continuation may well run to its limit.
fn expected_slots(search: &BeamSearch) -> usize {
    let Request { source, prompt, min_new_tokens, max_new_tokens, config, .. } = &search.request;
    let new_tokens = if source.is_empty() { *max_new_tokens } else { source.len() * 3 / 2 + 4 };
    let length = prompt.len() + new_tokens.max(*min_new_tokens).min(*max_new_tokens);
    reserved_slots(search).max(config.num_beams * length)
}
