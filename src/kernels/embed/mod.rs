//! Token embeddings, scaled and added to sinusoidal positions.

mod cases;

use super::operation::only_naive;
use super::shader::shader;
use super::{Benchmark, Cost, Dropout, Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "embed",
    variants: &Variant::by_quad(&[shader!("embed/forward.wgsl"), shader!("embed/backward.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: cases::all,
    benchmark: Benchmark::of_rows(cases::timed, |shape| Cost::of_matrices(4, shape)),
};

/// The id that a decoder starts from. It has no row in the table, and embeds as zero.
pub(crate) const START: u32 = u32::MAX;

/// What the forward and backward passes share.
#[derive(Clone)]
pub(crate) struct Embed {
    /// `[rows, 3]` integers: each row's id, its position, and the rows in order of id.
    pub tokens: Matrix,
    pub scale: f32,
    pub sinusoids: Option<Sinusoids>,
    pub dropout: Dropout,
    /// Adds to what the output holds.
    pub accumulate: bool,
}

/// Positions as waves, whose lengths rise from 2π towards 10,000 · 2π.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sinusoids {
    /// Sines and cosines take turns, as in the paper, or else the sines come first.
    pub interleaved: bool,
    pub first_position: usize,
    /// The steps in which the wavelengths would get there.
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
        let waves = self.sinusoids.unwrap_or(Sinusoids::of_the_paper(output.columns));
        let launch = Launch::new(recorder.choose_for(&OPERATION, output), 0);
        let launch = launch
            .constant("START", START as usize)
            .constant("WEIGHT_FORMAT", table.format as usize)
            .switch("ACCUMULATE", self.accumulate)
            .switch("SINUSOIDS", self.sinusoids.is_some())
            .switch("INTERLEAVED", waves.interleaved)
            .reads(table)
            .reads(&self.tokens)
            .writes(output);
        let launch = self.finish(launch, output, table, first_id);
        recorder.push(launch.word(waves.first_position).word(waves.frequencies));
    }

    /// Adds to `d_table`, the gradient of a shard that starts at `first_id`.
    pub fn backward(
        &self,
        recorder: &mut Recorder,
        d_output: &Matrix,
        d_table: &Matrix,
        first_id: usize,
    ) {
        let launch = Launch::new(recorder.choose_for(&OPERATION, d_output), 1);
        let launch = launch.reads(d_output).reads(&self.tokens).writes(d_table);
        recorder.push(self.finish(launch, d_output, d_table, first_id));
    }

    fn finish(&self, launch: Launch, embedded: &Matrix, table: &Matrix, first_id: usize) -> Launch {
        launch
            .word(embedded.rows)
            .word(embedded.columns)
            .word(first_id)
            .word(table.rows)
            .word(self.scale)
            .dropout(self.dropout, embedded.rows)
            .thread_per_quad(embedded)
    }
}
