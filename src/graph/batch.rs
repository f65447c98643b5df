//! A batch's tables on the device, and the views of them that kernels take.

use std::mem::offset_of;

use super::audio::AudioInput;
use super::packed::{Packed, Row};
use crate::error::Result;
use crate::gpu::{Buffer, PendingRead, Reader};
use crate::kernels::attention::{Mask, SentenceLengths};
use crate::kernels::{Count, Executable, Matrix, Side, Step};

/// The token table of the source or the target side: one [`Row`] for each token.
#[derive(Clone)]
pub(crate) struct Tokens {
    table: Matrix,
    lengths: SentenceLengths,
    /// In decoding, the list of KV cache rows and logit edits. Spans then refer to caches, in any
    /// order.
    pub(super) list: Option<Matrix>,
    /// For an encoder that reads audio, the window whose positions the rows are.
    pub(super) audio: Option<AudioInput>,
}

impl Tokens {
    pub(super) fn rows(&self) -> Count {
        self.table.rows
    }

    /// The columns from a [`Row`]'s field on, given its offset.
    pub(super) fn field(&self, offset: usize) -> Matrix {
        self.table.slice_columns(offset / size_of::<u32>(), 3)
    }

    /// Each token attends to its whole sentence.
    pub fn bidirectional_mask(&self) -> Mask {
        Mask { key_rows: self.list.clone(), ..self.mask(self, offset_of!(Row, own)) }
    }

    /// The causal mask: each token attends to itself and to those before it.
    pub fn causal_mask(&self) -> Mask {
        Mask { causal: true, ..self.bidirectional_mask() }
    }

    /// Each token attends to the whole sentence that it is paired with in `other`.
    pub fn cross_attention_mask(&self, other: &Self) -> Mask {
        self.mask(other, offset_of!(Row, other))
    }

    fn mask(&self, keys: &Self, spans: usize) -> Mask {
        Mask {
            query_spans: self.field(spans),
            key_spans: self.list.is_none().then(|| keys.field(spans)),
            key_rows: None,
            causal: false,
            lengths: keys.lengths,
        }
    }
}

/// The inputs of a program, with a capacity in rows (tokens) on each side.
#[derive(Clone)]
pub(crate) struct Batch {
    pub source: Tokens,
    pub target: Tokens,
    /// Present if vectors are pooled from the target side.
    pooled: Option<Tokens>,
}

impl Batch {
    /// A capacity of `rows` on each side, in sentences of up to `longest`.
    pub fn declare(rows: [usize; 2], longest: [usize; 2]) -> Self {
        Self::of_sentences(rows, longest.map(SentenceLengths::up_to))
    }

    pub fn of_sentences(rows: [usize; 2], lengths: [SentenceLengths; 2]) -> Self {
        let [source, target] = [Side::Source, Side::Target].map(|side| Tokens {
            table: Matrix::declare(Count::of(side, rows[side as usize]), size_of::<Row>() / 4),
            lengths: lengths[side as usize],
            list: None,
            audio: None,
        });
        Self { source, target, pooled: None }
    }

    /// The target side holds each sequence's newest tokens, and finds the rest in caches through a
    /// list of up to this many entries.
    pub fn for_decoding(mut self, entries: usize) -> Self {
        self.target.list = Some(Matrix::declare(1, entries));
        self
    }

    /// Adds a table for up to this many vectors that are pooled from the target rows.
    pub fn pooling_targets(mut self, vectors: usize) -> Self {
        let table = Matrix::declare(Count::of(Side::Pooled, vectors), size_of::<Row>() / 4);
        self.pooled = Some(Tokens { table, ..self.target.clone() });
        self
    }

    /// The table with a row for each pooled input. For an encoder alone, that is the target side.
    pub fn pooled(&self) -> &Tokens {
        self.pooled.as_ref().unwrap_or(&self.target)
    }

    /// The source side is one window of audio, with this many frames.
    pub fn with_audio(mut self, frames: usize) -> Self {
        self.source.audio = Some(AudioInput::declare(frames));
        self
    }

    pub fn capacity(&self) -> [usize; 2] {
        [&self.source, &self.target].map(|side| side.rows().capacity())
    }

    fn tables(&self) -> impl Iterator<Item = &Matrix> {
        let pooled = self.pooled.as_ref().map(|pooled| &pooled.table);
        [&self.source.table, &self.target.table].into_iter().chain(pooled).chain(&self.target.list)
    }

    fn audio(&self) -> Option<&Matrix> {
        self.source.audio.as_ref().map(|audio| &audio.words)
    }

    pub(super) fn upload_words(&self) -> usize {
        self.tables().chain(self.audio()).map(|table| table.buffer.words()).sum()
    }

    /// Queues `program` on these rows. `step` gives everything but the sizes.
    pub async fn run(&self, program: &mut Executable, packed: &Packed, step: Step) -> Result<()> {
        program.run(&packed.sizes_in(step), &self.uploads(packed)).await
    }

    /// Like [`run`](Self::run), and the run's last submission also copies the first `rows` rows of
    /// `output` to `reader`. With two readers, a second run can be queued before the first is read.
    pub async fn run_and_read(
        &self,
        program: &mut Executable,
        packed: &Packed,
        step: Step,
        output: &Matrix,
        rows: usize,
        reader: &mut Reader,
    ) -> Result<PendingRead> {
        let step = packed.sizes_in(step);
        program.run_and_read(&step, &self.uploads(packed), output, rows, reader).await
    }

    fn uploads<'a>(&'a self, packed: &'a Packed) -> Vec<(&'a Buffer, &'a [u32])> {
        let pooled = self.pooled.as_ref().map(|_| &packed.pooled);
        let rows = [&packed.source, &packed.target].into_iter().chain(pooled);
        let contents = rows.map(|rows| bytemuck::cast_slice(rows)).chain([&packed.list[..]]);
        let audio = self.audio().map(|audio| (&audio.buffer, &packed.audio[..]));
        let uploads = self.tables().map(|table| &table.buffer).zip(contents).chain(audio);
        // A model with one stack never reads the other's table.
        let uploads: Vec<_> = uploads.filter(|(buffer, _)| buffer.is_allocated()).collect();
        assert!(
            uploads.iter().all(|(buffer, words)| words.len() <= buffer.words()),
            "the batch overflows"
        );
        uploads
    }
}
