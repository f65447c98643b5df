//! A batch's tables on the host. Sentences lie end to end with no padding, and each row says which
//! token it is and which rows it may attend to.

use bytemuck::{Pod, Zeroable};

use super::AudioWindow;
use crate::kernels::embed::rank_by_id;
use crate::kernels::top_k::{RowRequest, Selection, Strategy};
use crate::kernels::{ChoosingRows, Step};

/// Consecutive rows of a batch or a cache, or entries of the batch's list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub first: usize,
    pub count: usize,
}

/// One token's row of a table. Each kernel reads the columns of one field.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Row {
    /// For the token embedding: the id, the position, and this row's entry of [`rank_by_id`].
    pub token: [u32; 4],
    /// The same for a learned position embedding, whose id is the position.
    pub position: [u32; 4],
    /// The same for a segment (token type) embedding.
    pub segment: [u32; 4],
    /// For self-attention: the first row and the length of the token's sentence, and its position.
    pub own: [u32; 3],
    /// The same for cross-attention, with the sentence on the other side of its pair.
    pub other: [u32; 3],
    /// In decoding, how the next token is chosen.
    pub request: RowRequest,
    /// In decoding, the token's slot in the key/value cache.
    pub cache_row: u32,
    pub label: u32,
    /// A table's rows are whole vec4s.
    padding: u32,
}

impl Row {
    fn new(id: u32, position: usize, own: Span, other: Span) -> Self {
        let entry = |span: Span| [span.first, span.count, position].map(|number| number as u32);
        let position = position as u32;
        Self {
            token: [id, position, 0, 0],
            position: [position, position, 0, 0],
            own: entry(own),
            other: entry(other),
            ..Self::zeroed()
        }
    }
}

/// A token for the decoder to read, whose earlier tokens are in the key/value cache.
pub(crate) struct CachedToken {
    pub id: u32,
    pub position: usize,
    /// The entries of the batch's list that hold the cache slot of each token of its sequence.
    pub ancestry: Span,
    /// Its source's slots in the cross-attention caches.
    pub source: Span,
}

/// An input whose hidden states are pooled into one vector.
#[derive(Clone, Copy)]
pub(crate) struct PooledInput<'a> {
    pub ids: &'a [u32],
    /// Tokens past its end are in segment 0.
    pub segment_ids: &'a [u32],
    /// The number of leading tokens that pooling leaves out. At least one must remain.
    pub skipped: usize,
    /// In training a classifier, the index of the right label.
    pub label: u32,
}

impl<'a> PooledInput<'a> {
    /// One text, all of whose tokens are pooled.
    pub fn whole(ids: &'a [u32]) -> Self {
        Self { ids, segment_ids: &[], skipped: 0, label: 0 }
    }

    /// The row for its vector, if its hidden states are the rows `sentence`.
    fn row(&self, sentence: Span) -> Row {
        let pooled =
            Span { first: sentence.first + self.skipped, count: sentence.count - self.skipped };
        Row { label: self.label, ..Row::new(0, self.skipped, Span::default(), pooled) }
    }
}

#[derive(Default)]
pub(crate) struct Packed {
    pub(super) source: Vec<Row>,
    pub(super) target: Vec<Row>,
    /// In decoding, the lists that rows point into: each sequence's cache slots and logit edits.
    pub(super) list: Vec<u32>,
    pub(super) choosing_rows: ChoosingRows,
    /// A row for each vector that is pooled from the target rows.
    pub(super) pooled: Vec<Row>,
    /// For an encoder that reads audio, the batch's one window.
    pub(super) audio: Vec<u32>,
}

impl Packed {
    /// Whole pairs, for teacher forcing: the decoder reads each target shifted right by one, behind
    /// the token that `start` gives for the pair. Its labels are the target itself.
    pub fn pairs<'a>(
        pairs: impl IntoIterator<Item = (&'a [u32], &'a [u32])>,
        start: impl Fn(&[u32], &[u32]) -> u32,
    ) -> Self {
        let mut packed = Self::default();
        for (source, target) in pairs {
            debug_assert!(!source.is_empty(), "attention over no keys has no result");
            let own = Span { first: packed.target.len(), count: target.len() };
            let other = packed.push_source(source, own);
            let inputs = std::iter::once(start(source, target)).chain(target.iter().copied());
            let rows = inputs.zip(target).enumerate();
            packed.target.extend(rows.map(|(position, (id, &label))| Row {
                label,
                ..Row::new(id, position, own, other)
            }));
        }
        for rows in [&mut packed.source, &mut packed.target] {
            rank(rows, |row| &mut row.token);
            rank(rows, |row| &mut row.position);
        }
        packed
    }

    /// Prompts and their continuations, for teacher forcing in a decoder-only model. The decoder
    /// reads both as one sequence. Each token of a continuation is the label of a pooled row, whose
    /// span ends with the target row that predicts it. The first such span is the whole prompt.
    pub fn continuations<'a>(pairs: impl IntoIterator<Item = (&'a [u32], &'a [u32])>) -> Self {
        let mut packed = Self::default();
        for (prompt, continuation) in pairs {
            let count = prompt.len() + continuation.len() - 1;
            let own = Span { first: packed.target.len(), count };
            let ids = prompt.iter().chain(continuation).take(count).enumerate();
            packed
                .target
                .extend(ids.map(|(position, &id)| Row::new(id, position, own, Span::default())));
            let mut span = Span { first: own.first, count: prompt.len() };
            for &label in continuation {
                packed.pooled.push(Row { label, ..Row::new(0, 0, Span::default(), span) });
                span = Span { first: span.first + span.count, count: 1 };
            }
        }
        rank(&mut packed.target, |row| &mut row.token);
        rank(&mut packed.target, |row| &mut row.position);
        packed
    }

    /// Inputs for an encoder alone. Each is a source sentence, with a target row for its vector.
    pub fn pooled<'a>(inputs: impl IntoIterator<Item = PooledInput<'a>>) -> Self {
        let mut packed = Self::default();
        for input in inputs {
            let sentence = packed.push_source(input.ids, Span::default());
            let rows = packed.source[sentence.first..].iter_mut();
            rows.zip(input.segment_ids).for_each(|(row, &segment)| row.segment[0] = segment);
            packed.target.push(input.row(sentence));
        }
        rank(&mut packed.source, |row| &mut row.token);
        rank(&mut packed.source, |row| &mut row.position);
        rank(&mut packed.source, |row| &mut row.segment);
        packed
    }

    /// Inputs that the encoder reads, and that the decoder reads shifted right behind `start`. It
    /// is the decoder's hidden states that are pooled.
    pub fn pooled_after_decoder<'a>(
        inputs: impl IntoIterator<Item = PooledInput<'a>>,
        start: u32,
    ) -> Self {
        let inputs: Vec<_> = inputs.into_iter().collect();
        let mut packed =
            Self::pairs(inputs.iter().map(|input| (input.ids, input.ids)), |_, _| start);
        let mut first = 0;
        for input in inputs {
            packed.pooled.push(input.row(Span { first, count: input.ids.len() }));
            first += input.ids.len();
        }
        packed
    }

    /// A window of audio. `positions` is where the keys and values of its positions are cached.
    pub fn of_audio(window: &AudioWindow, positions: Span) -> Self {
        let mut packed = Self::default();
        packed.push_source(&vec![0; positions.count], positions);
        packed.with_audio(window)
    }

    /// Makes the source rows stand for the positions of this window.
    pub fn with_audio(self, window: &AudioWindow) -> Self {
        Self { audio: window.to_words(), ..self }
    }

    /// Adds a source sentence. In decoding, `other` is where its keys and values are cached.
    pub fn push_source(&mut self, ids: &[u32], other: Span) -> Span {
        let own = Span { first: self.source.len(), count: ids.len() };
        let row = |(position, &id)| Row {
            cache_row: (other.first + position) as u32,
            ..Row::new(id, position, own, other)
        };
        self.source.extend(ids.iter().enumerate().map(row));
        own
    }

    pub fn push_list(&mut self, entries: &[u32]) -> Span {
        self.list.extend(entries);
        Span { first: self.list.len() - entries.len(), count: entries.len() }
    }

    /// Adds a target row that only fills the key/value cache, as the tokens of a prompt do.
    pub fn push_prefill(&mut self, token: &CachedToken) {
        let row = Row::new(token.id, token.position, token.ancestry, token.source);
        self.target
            .push(Row { cache_row: self.list[token.ancestry.first + token.position], ..row });
    }

    /// Adds a target row that also chooses the next token. These must come before all prefill rows.
    pub fn push_choosing(
        &mut self,
        token: &CachedToken,
        selection: Selection,
        edits: &[u32],
        seed: u32,
    ) {
        let row = self.target.len();
        assert_eq!(self.choosing_rows(), row);
        let Span { first, count } = self.push_list(edits);
        self.push_prefill(token);
        self.target[row].request = selection.row_request(first..first + count, seed);
        match selection.strategy {
            Strategy::Greedy => self.choosing_rows.greedy += 1,
            Strategy::BeamSearch { .. } => self.choosing_rows.beam_search += 1,
            Strategy::Sample { .. } => self.choosing_rows.sampling += 1,
        }
    }

    pub fn rows(&self) -> [usize; 2] {
        [self.source.len(), self.target.len()]
    }

    /// The step of the pass that follows this one in the same update.
    pub fn step_after(&self, step: Step) -> Step {
        Step {
            first_row: [0, 1].map(|side| step.first_row[side] + self.rows()[side]),
            first_pooled_row: step.first_pooled_row + self.pooled.len(),
            ..step
        }
    }

    /// `step`, with the sizes of these tables.
    pub fn sizes_in(&self, step: Step) -> Step {
        let pooled_rows = self.pooled.len();
        Step { rows: self.rows(), choosing_rows: self.choosing_rows, pooled_rows, ..step }
    }

    pub fn choosing_rows(&self) -> usize {
        self.choosing_rows.total()
    }
}

/// Sorts the rows by an embedding's id, so that its backward pass finds equal ids together.
fn rank(rows: &mut [Row], lookup: impl Fn(&mut Row) -> &mut [u32; 4]) {
    let ranked = rank_by_id(rows.iter_mut().map(|row| lookup(row)[0]));
    for (row, entry) in rows.iter_mut().zip(ranked) {
        lookup(row)[2..].copy_from_slice(&entry);
    }
}
