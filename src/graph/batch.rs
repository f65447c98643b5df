//! Packed batches. Sentences lie end to end with no padding, and a table says for each row which
//! token it is and which rows it may attend to.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use crate::error::Result;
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
    padding: [u32; 2],
}

/// One side's table on the device.
#[derive(Clone)]
pub(crate) struct Tokens(Matrix);

impl Tokens {
    pub(super) fn rows(&self) -> Count {
        self.0.rows
    }

    pub(super) fn ids(&self) -> Matrix {
        self.0.slice_columns(offset_of!(Row, token) / 4, 3)
    }

    pub(super) fn labels(&self) -> Matrix {
        self.0.slice_columns(offset_of!(Row, label) / 4, 1)
    }

    fn own_spans(&self) -> Matrix {
        self.0.slice_columns(offset_of!(Row, own) / 4, 3)
    }

    fn other_spans(&self) -> Matrix {
        self.0.slice_columns(offset_of!(Row, other) / 4, 3)
    }

    /// Each token sees its whole sentence.
    pub fn whole_sentence(&self) -> Mask {
        Mask { query_spans: self.own_spans(), key_spans: self.own_spans(), causal: false }
    }

    /// Each token sees itself and those before it.
    pub fn up_to_itself(&self) -> Mask {
        Mask { causal: true, ..self.whole_sentence() }
    }

    /// Each token sees the whole of the sentence that it is paired with in `other`.
    pub fn paired_sentence(&self, other: &Self) -> Mask {
        Mask { query_spans: self.other_spans(), key_spans: other.other_spans(), causal: false }
    }
}

/// Which keys each query sees.
#[derive(Clone)]
pub(crate) struct Mask {
    pub(super) query_spans: Matrix,
    pub(super) key_spans: Matrix,
    pub(super) causal: bool,
}

/// The inputs of a program, with room for a number of rows on each side.
#[derive(Clone)]
pub(crate) struct Batch {
    pub source: Tokens,
    pub target: Tokens,
}

impl Batch {
    pub fn declare([source, target]: [usize; 2]) -> Self {
        let table =
            |side, rows| Tokens(Matrix::declare(Count::of(side, rows), size_of::<Row>() / 4));
        Self { source: table(Side::Source, source), target: table(Side::Target, target) }
    }

    pub fn capacity(&self) -> [usize; 2] {
        [&self.source, &self.target].map(|side| side.rows().capacity())
    }

    pub(super) fn upload_words(&self) -> usize {
        self.source.0.buffer.words() + self.target.0.buffer.words()
    }

    /// Queues `program` on these rows. `step` gives everything but the sizes.
    pub fn run(&self, program: &mut Executable, packed: &Packed, step: Step) -> Result<()> {
        let (rows, capacity) = (packed.rows(), self.capacity());
        assert!(rows[0] <= capacity[0] && rows[1] <= capacity[1], "{rows:?} rows in {capacity:?}");
        let uploads = [(&self.source, &packed.source), (&self.target, &packed.target)]
            .map(|(table, rows)| (&table.0.buffer, bytemuck::cast_slice(rows)));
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
        self.source.extend(
            ids.iter().enumerate().map(|(position, &id)| Row::new(id, position, own, other)),
        );
    }

    /// Adds the row that predicts the token after `prefix`, and returns its number.
    pub fn push_target(&mut self, prefix: &[u32], own: Span, source: Span) -> usize {
        self.target.push(Row::new(
            prefix.last().copied().unwrap_or(START),
            prefix.len(),
            own,
            source,
        ));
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
            padding: [0; 2],
        }
    }
}
