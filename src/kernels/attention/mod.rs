//! Multi-head scaled dot-product attention over packed sentences.

mod cases;

use super::shader::shader;
use super::{Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "attention",
    variants: &[Variant::new(
        "fused",
        &[
            shader!("attention/forward.wgsl"),
            shader!("attention/backward_queries.wgsl"),
            shader!("attention/backward_keys.wgsl"),
        ],
        &[("THREADS", 64)],
    )],
    on_hardware: "fused",
    on_software: "fused",
    cases: cases::all,
};

/// Longer than most sentences. It only sizes submissions.
const TYPICAL_KEYS: usize = 128;

/// Queries and output are `[query rows, width]`; keys and values are `[key rows, width]`.
#[derive(Clone)]
pub(crate) struct Attention {
    pub queries: Matrix,
    pub keys: Matrix,
    pub values: Matrix,
    /// `[query rows, 3]` integers: a query's first key row, its count of keys, and its position.
    pub query_spans: Matrix,
    pub heads: usize,
    pub scale: f32,
    pub causal: bool,
    pub output: Matrix,
    /// `[query rows, 2 · heads]`, from the forward pass for the backward one.
    pub statistics: Matrix,
}

/// The first is read and the rest are written. Keys and values lie in one buffer.
pub(crate) struct Gradients {
    pub output: Matrix,
    pub queries: Matrix,
    pub keys: Matrix,
    pub values: Matrix,
}

impl Attention {
    pub fn forward(&self, recorder: &mut Recorder) {
        let launch = self
            .begin(recorder, 0, &self.query_spans)
            .writes(&self.output)
            .writes(&self.statistics);
        recorder.push(self.finish(launch, &self.queries));
    }

    /// `key_spans` is `query_spans` the other way round: the queries that each key meets.
    pub fn backward(&self, recorder: &mut Recorder, key_spans: &Matrix, d: &Gradients) {
        let launch =
            self.begin(recorder, 1, &self.query_spans).reads(&self.output).reads(&d.output);
        recorder
            .push(self.finish(launch.writes(&self.statistics).writes(&d.queries), &self.queries));
        let launch = self.begin(recorder, 2, key_spans).reads(&d.output).reads(&self.statistics);
        recorder.push(self.finish(launch.writes(&d.keys).and_view(&d.values), &self.keys));
    }

    fn begin(&self, recorder: &Recorder, shader: usize, spans: &Matrix) -> Launch {
        let head_width = self.queries.columns / self.heads;
        Launch::new(recorder.device.variant(&OPERATION, head_width), shader)
            .constant("HEAD_WIDTH", head_width)
            .constant("PART_WIDTH", if head_width.is_multiple_of(4) { 4 } else { 1 })
            .switch("CAUSAL", self.causal)
            .reads(&self.queries)
            .reads(&self.keys)
            .reads(&self.values)
            .reads(spans)
    }

    /// A thread for each head of each row of `owned`.
    fn finish(&self, launch: Launch, owned: &Matrix) -> Launch {
        launch
            .word(owned.rows)
            .word(self.heads)
            .word(self.scale)
            .thread_per_item(owned.rows, self.heads)
            .flops(owned.rows, TYPICAL_KEYS.into(), 8 * owned.columns)
    }
}
