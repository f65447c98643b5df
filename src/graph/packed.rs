//! A batch's tables on the host. Sentences lie end to end with no padding, and each row says which
//! token it is and which rows it may attend to.

use bytemuck::{Pod, Zeroable};

use crate::kernels::ChoosingRows;
use crate::kernels::embed::rank_by_id;
use crate::kernels::top_k::{RowRequest, Selection, Strategy};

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
    /// For self-attention: the first row and the length of the token's sentence, and its position.
    pub own: [u32; 3],
    /// The same for cross-attention, with the sentence on the other side of its pair.
    pub other: [u32; 3],
    /// In decoding, how the next token is chosen.
    pub request: RowRequest,
    /// The embedding shader also reads the word after an id, so this field must not come last.
    pub segment: u32,
    /// In decoding, the token's slot in the key/value cache.
    pub cache_row: u32,
    pub label: u32,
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

#[derive(Default)]
pub(crate) struct Packed {
    pub(super) source: Vec<Row>,
    pub(super) target: Vec<Row>,
    /// In decoding, the lists that rows point into: each sequence's cache slots and logit edits.
    pub(super) list: Vec<u32>,
    pub(super) choosing_rows: ChoosingRows,
}

impl Packed {
    /// Whole pairs, for teacher forcing: the decoder reads each target shifted right by one, behind
    /// the token that `start` gives for its source. Its labels are the target itself.
    pub fn pairs<'a>(
        pairs: impl IntoIterator<Item = (&'a [u32], &'a [u32])>,
        start: impl Fn(&[u32]) -> u32,
    ) -> Self {
        let mut packed = Self::default();
        for (source, target) in pairs {
            debug_assert!(!source.is_empty(), "attention over no keys has no result");
            let own = Span { first: packed.target.len(), count: target.len() };
            let other = packed.push_source(source, own);
            let inputs = std::iter::once(start(source)).chain(target.iter().copied());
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

    /// Adds a source sentence, and a target row for its pooled vector.
    pub fn push_pooled(&mut self, ids: &[u32], segments: &[u32]) {
        let sentence = self.push_source(ids, Span::default());
        self.source[sentence.first..]
            .iter_mut()
            .zip(segments)
            .for_each(|(row, &segment)| row.segment = segment);
        self.target.push(Row::new(0, 0, Span::default(), sentence));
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
