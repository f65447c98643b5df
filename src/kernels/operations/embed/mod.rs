//! Token embeddings, scaled and added to sinusoidal positions.

mod cases;

use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{Benchmark, Cost, Dropout, Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "embed",
    variants: &Variant::by_quad(&[
        shader!("embed/forward.wgsl"),
        shader!("embed/backward.wgsl"),
        shader!("embed/join.wgsl"),
    ]),
    constants: &[],
    preferred: only_naive,
    cases: cases::all,
    case_for_launch: Some(cases::for_launch),
    benchmark: Benchmark::of_rows(cases::timed, |shape| Cost::of_matrices(4, shape)),
};

/// The id that a decoder starts from. It has no row in the table, and embeds as zero.
pub(crate) const START: u32 = u32::MAX;

/// The most rows whose gradients one thread sums.
const SEGMENT: usize = 32;

/// Lists the rows in order of id, which lets a table's gradient be summed without atomics. Each
/// entry is a row, and the place in the list where the run of rows with its id ends.
pub(crate) fn rank_by_id(ids: impl IntoIterator<Item = u32>) -> Vec<[u32; 2]> {
    let mut order: Vec<_> = ids.into_iter().zip(0u32..).collect();
    order.sort_unstable();
    let mut ranked = Vec::with_capacity(order.len());
    for run in order.chunk_by(|a, b| a.0 == b.0) {
        let end = (ranked.len() + run.len()) as u32;
        ranked.extend(run.iter().map(|&(_, row)| [row, end]));
    }
    ranked
}

/// What the forward and backward passes share.
#[derive(Clone)]
pub(crate) struct Embed {
    /// `[rows, 4]` integers: each row's id and position, and for the backward pass an entry of
    /// [`rank_by_id`].
    pub tokens: Matrix,
    pub scale: f32,
    pub sinusoids: Option<Sinusoids>,
    pub dropout: Dropout,
    /// Adds to what the output holds.
    pub accumulate: bool,
}

/// Sinusoidal position encodings, with wavelengths from 2π towards 10,000 · 2π.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sinusoids {
    /// Whether sines and cosines alternate, as in the paper. Otherwise all the sines come first.
    pub interleaved: bool,
    pub first_position: usize,
    /// The number of steps in which the wavelength grows by a factor of 10,000.
    pub frequencies: f32,
}

impl Sinusoids {
    pub fn of_the_paper(width: usize) -> Self {
        Self { interleaved: true, first_position: 0, frequencies: width as f32 / 2.0 }
    }
}

impl Embed {
    /// Fills the rows of `output` whose ids lie in `table`, a shard that starts at `first_id`.
    pub fn forward(
        &self,
        recorder: &mut Recorder,
        table: &Matrix,
        first_id: usize,
        output: &Matrix,
    ) {
        let sinusoids = self.sinusoids.unwrap_or(Sinusoids::of_the_paper(output.columns));
        let launch = Launch::new(recorder.choose_for(&OPERATION, output), 0);
        let launch = launch
            .constant("START", START as usize)
            .constant("WEIGHT_FORMAT", table.format as usize)
            .switch("ACCUMULATE", self.accumulate)
            .switch("SINUSOIDS", self.sinusoids.is_some())
            .switch("INTERLEAVED", sinusoids.interleaved)
            .reads("table", table)
            .reads("tokens", &self.tokens)
            .writes("output", output);
        let launch = self.finish(launch, output, table, first_id);
        recorder.push(
            launch
                .set("first_position", sinusoids.first_position)
                .set("frequencies", sinusoids.frequencies),
        );
    }

    /// Adds to `d_table`, the gradient of a shard that starts at `first_id`.
    pub fn backward(
        &self,
        recorder: &mut Recorder,
        d_output: &Matrix,
        d_table: &Matrix,
        first_id: usize,
    ) {
        let choice = recorder.choose_for(&OPERATION, d_output);
        let pieces = recorder.scratch(d_output.rows.blocks(SEGMENT), d_output.columns);
        let sum = Launch::new(choice, 1)
            .constant("SEGMENT", SEGMENT)
            .reads("d_output", d_output)
            .reads("tokens", &self.tokens)
            .writes("d_table", d_table)
            .writes("pieces", &pieces);
        recorder.push(self.finish(sum, d_output, d_table, first_id));
        let join = Launch::new(choice, 2)
            .constant("SEGMENT", SEGMENT)
            .reads("pieces", &pieces)
            .reads("tokens", &self.tokens)
            .writes("d_table", d_table)
            .set("rows", d_output.rows)
            .set("width", d_output.columns)
            .set("first_id", first_id)
            .set("ids", d_table.rows)
            .only_when(d_output.rows, SEGMENT + 1..=usize::MAX);
        recorder.push(join.thread_per_quad(&pieces));
    }

    fn finish(&self, launch: Launch, embedded: &Matrix, table: &Matrix, first_id: usize) -> Launch {
        launch
            .set("rows", embedded.rows)
            .set("width", embedded.columns)
            .set("first_id", first_id)
            .set("ids", table.rows)
            .set("scale", self.scale)
            .dropout(self.dropout, embedded.rows)
            .thread_per_quad(embedded)
    }
}
