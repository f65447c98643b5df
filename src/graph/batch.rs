//! Packed batches. Sentences lie end to end with no padding, and a table says for each row which
//! token it is and which rows it may attend to.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use crate::error::Result;
use crate::kernels::attention::{Mask, SentenceLengths};
use crate::kernels::embed::START;
use crate::kernels::{Count, Executable, Matrix, Side, Step};

/// Consecutive rows, of a batch or of a cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub first: usize,
    pub count: usize,
}

/// One row of the table. Kernels see parts of it, by column.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    /// The id, the position, and the row that comes this far down a list sorted by id.
    token: [u32; 3],
    label: u32,
    /// The first row and the length of its own sentence, and its position.
    own: [u32; 3],
    /// The same for the sentence on the other side of its pair.
    other: [u32; 3],
    /// In decoding, where its keys and values are cached.
    cache_row: u32,
    padding: u32,
}

/// One side's table on the device.
#[derive(Clone)]
pub(crate) struct Tokens {
    table: Matrix,
    lengths: SentenceLengths,
    /// Whether its spans are of caches, in no order, and not of a packed batch.
    attends_to_caches: bool,
}

impl Tokens {
    pub(super) fn rows(&self) -> Count {
        self.table.rows
    }

    pub(super) fn ids(&self) -> Matrix {
        self.table.slice_columns(offset_of!(Row, token) / 4, 3)
    }

    pub(super) fn labels(&self) -> Matrix {
        self.table.slice_columns(offset_of!(Row, label) / 4, 1)
    }

    pub(super) fn cache_rows(&self) -> Matrix {
        self.table.slice_columns(offset_of!(Row, cache_row) / 4, 1)
    }

    /// Each token sees its whole sentence.
    pub fn whole_sentence(&self) -> Mask {
        self.mask(self, offset_of!(Row, own))
    }

    /// Each token sees itself and those before it.
    pub fn up_to_itself(&self) -> Mask {
        Mask { causal: true, ..self.whole_sentence() }
    }

    /// Each token sees the whole of the sentence that it is paired with in `other`.
    pub fn paired_sentence(&self, other: &Self) -> Mask {
        self.mask(other, offset_of!(Row, other))
    }

    fn mask(&self, keys: &Self, spans_offset: usize) -> Mask {
        let spans = |tokens: &Self| tokens.table.slice_columns(spans_offset / 4, 3);
        Mask {
            query_spans: spans(self),
            key_spans: (!self.attends_to_caches).then(|| spans(keys)),
            key_rows: None,
            causal: false,
            lengths: keys.lengths,
        }
    }
}

/// The inputs of a program, with room for a number of rows on each side.
#[derive(Clone)]
pub(crate) struct Batch {
    pub source: Tokens,
    pub target: Tokens,
}

impl Batch {
    /// For sentences of ordinary length, any of which may still fill the batch.
    pub fn declare(rows: [usize; 2]) -> Self {
        Self::of_sentences(rows, rows.map(|longest| SentenceLengths { typical: 32, longest }))
    }

    pub fn of_sentences(rows: [usize; 2], lengths: [SentenceLengths; 2]) -> Self {
        let [source, target] = [Side::Source, Side::Target].map(|side| Tokens {
            table: Matrix::declare(Count::of(side, rows[side as usize]), size_of::<Row>() / 4),
            lengths: lengths[side as usize],
            attends_to_caches: false,
        });
        Self { source, target }
    }

    /// The target side holds each sentence's newest token, and finds the rest in caches.
    pub fn for_decoding(mut self) -> Self {
        self.target.attends_to_caches = true;
        self
    }

    pub fn capacity(&self) -> [usize; 2] {
        [&self.source, &self.target].map(|side| side.rows().capacity())
    }

    pub(super) fn upload_words(&self) -> usize {
        self.source.table.buffer.words() + self.target.table.buffer.words()
    }

    /// Queues `program` on these rows. `step` gives everything but the sizes.
    pub fn run(&self, program: &mut Executable, packed: &Packed, step: Step) -> Result<()> {
        let (rows, capacity) = (packed.rows(), self.capacity());
        assert!(rows[0] <= capacity[0] && rows[1] <= capacity[1], "{rows:?} rows in {capacity:?}");
        let uploads = [(&self.source, &packed.source), (&self.target, &packed.target)]
            .map(|(side, rows)| (&side.table.buffer, bytemuck::cast_slice(rows)));
        program.run(&Step { rows, ..step }, &uploads)
    }
}

/// The tables of one batch, on the host.
#[derive(Default)]
pub(crate) struct Packed {
    source: Vec<Row>,
    target: Vec<Row>,
}

impl Packed {
    /// Whole pairs, for teacher forcing: the decoder reads each target shifted right by one, and
    /// its labels are the target itself.
    pub fn pairs<'a>(pairs: impl IntoIterator<Item = (&'a [u32], &'a [u32])>) -> Self {
        let mut packed = Self::default();
        for (source, target) in pairs {
            let source_span = Span { first: packed.source.len(), count: source.len() };
            let target_span = Span { first: packed.target.len(), count: target.len() };
            packed.push_source(source, target_span);
            for (position, &label) in target.iter().enumerate() {
                let row = packed.push_target(&target[..position], target_span, source_span);
                packed.target[row].label = label;
            }
        }
        for rows in [&mut packed.source, &mut packed.target] {
            let mut order: Vec<_> = (0..rows.len() as u32).collect();
            order.sort_by_key(|&row| rows[row as usize].token[0]);
            rows.iter_mut().zip(order).for_each(|(row, ranked)| row.token[2] = ranked);
        }
        packed
    }

    /// Adds a source sentence. In decoding, `other` is where its keys and values are cached.
    pub fn push_source(&mut self, ids: &[u32], other: Span) {
        let own = Span { first: self.source.len(), count: ids.len() };
        self.source.extend(ids.iter().enumerate().map(|(position, &id)| Row {
            cache_row: (other.first + position) as u32,
            ..Row::new(id, position, own, other)
        }));
    }

    /// Adds the row that predicts the token after `prefix`, and returns its number.
    pub fn push_target(&mut self, prefix: &[u32], own: Span, source: Span) -> usize {
        let row = Row::new(prefix.last().copied().unwrap_or(START), prefix.len(), own, source);
        self.target.push(Row { cache_row: (own.first + prefix.len()) as u32, ..row });
        self.target.len() - 1
    }

    pub fn rows(&self) -> [usize; 2] {
        [self.source.len(), self.target.len()]
    }
}

impl Row {
    fn new(id: u32, position: usize, own: Span, other: Span) -> Self {
        let entry = |span: Span| [span.first, span.count, position].map(|number| number as u32);
        Self {
            token: [id, position as u32, 0],
            label: 0,
            own: entry(own),
            other: entry(other),
            cache_row: 0,
            padding: 0,
        }
    }
}
