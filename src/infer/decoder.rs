//! Runs many searches at once, with key/value caches.
//!
//! Each search has its own cache rows, position and limit. Finished ones give their places to
//! waiting ones. Beams are reordered by their lists of cache rows, so no cache is ever copied.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::ControlFlow;

use super::cache_rows::CacheRows;
use super::programs::{Demand, Programs};
use super::search::{Output, Request, Search};
use crate::error::Result;
use crate::gpu::{Reader, block_on};
use crate::graph::{CachedToken, Packed, Span};
use crate::kernels::{Device, Executable, Step};
use crate::pretrained::{Generation, Network};

/// Hears a request's index, the tokens that are settled so far, and whether they are all.
pub(super) type Listener<'a> = &'a mut dyn FnMut(usize, &[u32], bool) -> ControlFlow<()>;

pub(crate) struct Decoder {
    device: Device,
    programs: Programs,
    reader: Reader,
}

/// A search that holds cache rows.
struct Active<'a> {
    index: usize,
    search: Search<'a>,
    source: Span,
    /// The rows of the decoder's caches that any of its beams has had.
    rows: Vec<u32>,
}

/// Who holds what, during one call.
struct Schedule<'a> {
    requests: &'a [Request],
    generation: &'a Generation,
    waiting: VecDeque<usize>,
    /// The oldest first.
    active: Vec<Active<'a>>,
    source_rows: CacheRows,
    free_rows: Vec<u32>,
}

impl Decoder {
    pub fn new(network: &Network, demand: &Demand) -> Result<Self> {
        let (device, programs) = (network.device.clone(), Programs::new(network, demand)?);
        let reader =
            Reader::new(device.gpu(), programs.recording.choices.buffer.words().min(1 << 18))?;
        Ok(Self { device, programs, reader })
    }

    pub(super) fn serves(&self, demand: &Demand) -> bool {
        self.programs.serve(demand)
    }

    /// The program that reads sources, if there is an encoder, and the one that takes a step.
    pub fn programs(&self) -> impl Iterator<Item = &Executable> {
        self.programs.encode.iter().chain([&self.programs.advance])
    }

    /// Each request's outputs, the best first. If `listen` breaks, those under way are returned as
    /// they stand, and those not yet started have none.
    pub fn decode(
        &mut self,
        requests: &[Request],
        generation: &Generation,
        listen: Listener,
    ) -> Result<Vec<Vec<Output>>> {
        let room = self.programs.recording.room;
        // Longest first, so that the last few steps are not spent on one long sentence.
        let mut waiting: Vec<_> = (0..requests.len()).collect();
        waiting.sort_by_key(|&index| {
            Reverse(requests[index].source.len() + requests[index].given.len())
        });
        let mut schedule = Schedule {
            requests,
            generation,
            waiting: waiting.into(),
            active: Vec::new(),
            source_rows: CacheRows::new(room.source_rows),
            free_rows: (0..room.cache_rows as u32).rev().collect(),
        };
        let (mut outputs, mut refill_at) = (vec![Vec::new(); requests.len()], 0);
        while !schedule.waiting.is_empty() || !schedule.active.is_empty() {
            // Waiting sentences come in once half the places are free, to keep the encoder's batches large.
            if schedule.active.len() <= refill_at {
                self.admit(&mut schedule)?;
                refill_at = schedule.active.len() / 2;
            }
            // A search is admitted for its likely length. If too many run long, the newest start over later.
            while schedule.active.iter().map(|each| each.charge(generation)).sum::<usize>()
                > room.cache_rows
            {
                let newest = schedule.active.pop().expect("one search alone always fits");
                schedule.waiting.push_front(newest.index);
                schedule.release(&newest);
            }
            self.advance(&mut schedule)?;

            let mut tell = |each: &Active| {
                listen(each.index, each.search.settled(), each.search.beams.is_empty())
            };
            if schedule.active.iter().try_for_each(&mut tell).is_break() {
                schedule.waiting.clear();
                schedule.active.iter_mut().for_each(|each| each.search.stop());
            }
            for done in schedule
                .active
                .extract_if(.., |each| each.search.beams.is_empty())
                .collect::<Vec<_>>()
            {
                schedule.release(&done);
                outputs[done.index] = done.search.into_outputs();
            }
        }
        Ok(outputs)
    }

    fn admit(&mut self, schedule: &mut Schedule) -> Result<()> {
        let (Programs { encode, recording, .. }, generation) =
            (&mut self.programs, schedule.generation);
        let (room, mut sources) = (recording.room, Packed::default());
        let likely = |request: &Request| {
            let generated = if request.source.is_empty() {
                request.limit
            } else {
                request.source.len() * 3 / 2 + 4
            };
            generation.beams
                * (request.given.len() + generated.max(request.least).min(request.limit))
        };
        let mut charged: usize = schedule
            .active
            .iter()
            .map(|each| each.charge(generation).max(likely(each.search.request)))
            .sum();
        while let Some(&index) = schedule.waiting.front() {
            let request = &schedule.requests[index];
            charged += likely(request);
            let fits = charged <= room.cache_rows
                && (schedule.active.len() + 1) * generation.beams <= room.beams;
            let Some(source) = schedule.source_rows.find(request.source.len()).filter(|_| fits)
            else {
                break;
            };
            schedule.waiting.pop_front();
            schedule.source_rows.take(source);
            sources.push_source(&request.source, source);
            schedule.active.push(Active {
                index,
                search: Search::new(request, generation),
                source,
                rows: Vec::new(),
            });
        }
        assert!(!schedule.active.is_empty(), "every request fits an empty cache");
        match encode {
            Some(encode) if sources.rows()[0] > 0 => {
                block_on(recording.batch.run(encode, &sources, Step::default()))
            }
            _ => Ok(()),
        }
    }

    fn advance(&mut self, schedule: &mut Schedule) -> Result<()> {
        let Programs { advance, recording, .. } = &mut self.programs;
        let packed = schedule.pack_step(recording.room.prompt_rows);
        block_on(recording.batch.run(advance, &packed, Step::default()))?;
        let choices = block_on(recording.choices.read_with(
            &mut self.reader,
            self.device.gpu(),
            packed.choosing_rows(),
        ))?;
        let choices = super::finite(choices)?;
        let (mut choices, per_beam) = (choices.as_chunks().0, recording.choices.columns / 2);
        for Active { search, .. } in &mut schedule.active {
            if search.beams[0].cache_rows.len() == search.beams[0].sequence.len() {
                let own = choices.split_off(..search.beams.len() * per_beam);
                search.advance(own.expect("each beam has its choices"));
            }
        }
        Ok(())
    }
}

impl Active<'_> {
    /// No fewer than the cache rows that it will have held after the next step.
    fn charge(&self, generation: &Generation) -> usize {
        generation.beams * self.search.beams[0].sequence.len()
    }
}

impl Schedule<'_> {
    fn release(&mut self, active: &Active) {
        self.source_rows.release(active.source);
        self.free_rows.extend(&active.rows);
    }

    /// Each beam's unread tokens, as far as `prompt_rows` allow. A beam's last token chooses the next.
    fn pack_step(&mut self, mut prompt_rows: usize) -> Packed {
        let (mut packed, mut only_read) = (Packed::default(), Vec::new());
        for Active { search, source, rows, .. } in &mut self.active {
            for beam in &mut search.beams {
                let (first, last) = (beam.cache_rows.len(), beam.sequence.len() - 1);
                let prompt = first..last.min(first + prompt_rows);
                let chooses = prompt.end == last;
                prompt_rows -= prompt.len();
                let fresh = self
                    .free_rows
                    .split_off(self.free_rows.len() - prompt.len() - usize::from(chooses));
                rows.extend(&fresh);
                beam.cache_rows.extend(fresh.iter().rev());

                let ancestry = packed.push_list(&beam.cache_rows);
                let token = |position: usize| CachedToken {
                    id: beam.sequence[position],
                    position,
                    ancestry,
                    source: *source,
                };
                only_read.extend(prompt.map(token));
                if chooses {
                    let seed = search.request.seed.wrapping_add(last as u32);
                    packed.push_choosing(
                        &token(last),
                        &self.generation.edits(search.request, &beam.sequence),
                        seed,
                    );
                }
            }
        }
        only_read.iter().for_each(|token| packed.push_reading(token));
        packed
    }
}
