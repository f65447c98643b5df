//! Chooses the next tokens from logits: the likeliest few, or one at random.

mod cases;

use crate::kernels::launching::{ShaderFile, shader};
use crate::kernels::selection::by_row;
use crate::kernels::{
    Benchmark, Cost, Form, Launch, Matrix, Need, Operation, Recorder, Shape, Variant,
};

/// A thread has this many loads in flight as it reads a row.
const CONSTANTS: &[(&str, usize)] = &[("BATCH_QUADS", 4)];

pub(crate) const OPERATION: Operation = Operation {
    name: "top_k",
    variants: &Variant::by_row(&[shader!("top_k/best.wgsl")]),
    constants: CONSTANTS,
    preferred: by_row,
    cases: cases::best,
    benchmark: Benchmark {
        dimensions: &[("ROWS", 4_096), ("CLASSES", 1 << 20), ("K", 256)],
        hardware_shapes: &["256x32000x8"],
        software_shapes: &["64x8000x8"],
        ..Benchmark::of_rows(cases::timed_best, |shape| Cost::of_matrices(1, shape))
    },
};

const SAMPLING: &[ShaderFile] = &[shader!("top_k/sample.wgsl")];

pub(crate) const SAMPLE: Operation = Operation {
    name: "sample",
    // It passes over a row up to 70 times, which is too many trips for a thread a row.
    variants: &[
        Variant::new("naive", SAMPLING, &[("SUBGROUPS", 0)]),
        Variant::new("subgroup", SAMPLING, &[("SUBGROUPS", 1)]).needing(&[Need::Subgroups]),
    ],
    constants: CONSTANTS,
    preferred: |_, _| &["subgroup", "naive"],
    cases: cases::samples,
    benchmark: Benchmark {
        hardware_shapes: &["64x32000"],
        software_shapes: &["16x8000"],
        ..Benchmark::of_rows(cases::timed_sample, |shape| Cost::of_matrices(1, shape))
    },
};

/// Marks an edit that bans its class. Without it, the class gets the repetition penalty.
pub(crate) const BANNED: u32 = 1 << 31;
/// A log-probability below this is a banned class's.
pub(crate) const IMPOSSIBLE: f32 = -1e20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Selection {
    pub pick: Pick,
    pub repetition_penalty: f32,
    /// Whether probabilities are made to sum to one again after the edits.
    pub renormalise: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pick {
    /// This many of the likeliest. More than one are for a beam search.
    Best(usize),
    /// A `top_k` of zero means all.
    Sample { temperature: f32, top_k: usize, top_p: f32 },
}

impl Selection {
    pub fn choices(&self) -> usize {
        if let Pick::Best(count) = self.pick { count } else { 1 }
    }

    /// Edits the logits, and fills `choices[rows, 2 · choices]` with classes and log-probabilities.
    /// `requests` and `edits` are described in `shaders/top_k/logits.wgsl`.
    pub fn record(
        &self,
        recorder: &mut Recorder,
        logits: &Matrix,
        [requests, edits]: [&Matrix; 2],
        choices: &Matrix,
    ) {
        let (choice, count, temperature, top_p) = match self.pick {
            Pick::Best(count) => {
                let shape =
                    Shape::new(&[logits.rows.capacity(), logits.columns, count], Form::Plain);
                (recorder.choose(&OPERATION, shape), count, 1.0, 1.0)
            }
            Pick::Sample { temperature, top_k, top_p } => (
                recorder.choose_for(&SAMPLE, logits),
                top_k.min(logits.columns),
                temperature,
                top_p,
            ),
        };
        let launch = Launch::new(choice, 0)
            .constant("COUNT", self.choices())
            .switch("BEAMS", self.choices() > 1)
            .switch("RENORMALISE", self.renormalise)
            .writes("logits", logits)
            .reads("requests", requests)
            .reads("edits", edits)
            .writes("choices", choices)
            .set("rows", logits.rows)
            .set("classes", logits.columns)
            .set("penalty", self.repetition_penalty)
            .set("count", count)
            .set("temperature", temperature)
            .set("top_p", top_p);
        recorder.push(launch.lanes_per_row(logits));
    }
}
