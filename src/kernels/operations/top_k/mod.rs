//! Chooses the next tokens from logits: the top k for greedy decoding and beam search, or one by
//! sampling. Each row has its own settings, so requests of every kind share a decoding step.

mod cases;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::kernels::launching::{ShaderFile, shader};
use crate::kernels::selection::by_row;
use crate::kernels::{
    Benchmark, Cost, Count, Form, Launch, Matrix, Need, Operation, Recorder, Shape, Side, Variant,
};

/// A thread has this many loads in flight as it reads a row.
const CONSTANTS: &[(&str, usize)] = &[("BATCH_QUADS", 4)];

pub(crate) const OPERATION: Operation = Operation {
    name: "top_k",
    variants: &Variant::by_row(&[shader!("top_k/best.wgsl")]),
    constants: CONSTANTS,
    preferred: by_row,
    cases: cases::best,
    case_for_launch: Some(cases::for_launch),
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
    case_for_launch: Some(cases::for_launch),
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

/// How one row's next token is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Strategy {
    Greedy,
    /// The likeliest `candidates`, which must be more than one.
    BeamSearch {
        candidates: usize,
    },
    /// A `top_k` of zero means the whole vocabulary.
    Sample {
        temperature: f32,
        top_k: usize,
        top_p: f32,
    },
}

impl Strategy {
    /// The number of tokens that a row gives back.
    pub fn candidates(self) -> usize {
        if let Self::BeamSearch { candidates } = self { candidates } else { 1 }
    }
}

/// The tokens that a row may choose from, as two ranges. If the timestamps together are likelier than
/// the likeliest text token, only they remain. That is Whisper's rule. Sampling ignores all of this.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct AllowedTokens {
    text: [u32; 2],
    timestamps: [u32; 2],
}

impl AllowedTokens {
    pub const ALL: Self = Self::new(0..u32::MAX, 0..0);

    pub const fn new(text: Range<u32>, timestamps: Range<u32>) -> Self {
        Self { text: [text.start, text.end], timestamps: [timestamps.start, timestamps.end] }
    }
}

/// The part of a request's settings that the shaders apply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Selection {
    pub strategy: Strategy,
    pub repetition_penalty: f32,
    /// Only programs that were built [`with_ranges`](Strategies::with_ranges) apply this.
    pub allowed: AllowedTokens,
}

/// One row of `requests`. `Request` in `shaders/top_k/logits.wgsl` has the same fields in this order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RowRequest {
    first_edit: u32,
    edit_count: u32,
    seed: u32,
    repetition_penalty: f32,
    /// Zero unless the row samples.
    temperature: f32,
    top_k: u32,
    top_p: f32,
    allowed: AllowedTokens,
}

impl Selection {
    /// The row of a sequence whose logit edits are these entries of `edits`.
    pub fn row_request(self, edits: Range<usize>, seed: u32) -> RowRequest {
        let (temperature, top_k, top_p) = match self.strategy {
            Strategy::Sample { temperature, top_k, top_p } => (temperature, top_k, top_p),
            other => (0.0, other.candidates(), 1.0),
        };
        RowRequest {
            first_edit: edits.start as u32,
            edit_count: edits.len() as u32,
            seed,
            repetition_penalty: self.repetition_penalty,
            temperature,
            top_k: top_k.try_into().unwrap_or(u32::MAX),
            top_p,
            allowed: self.allowed,
        }
    }
}

/// The strategies that a program has shaders for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Strategies {
    greedy: bool,
    /// The most candidates that a beam asks for, or zero without beam search.
    beam_candidates: usize,
    sampling: bool,
    /// Whether probabilities are normalised again after the edits. It is the same for a whole model.
    renormalize: bool,
    /// Whether rows may restrict their [`AllowedTokens`], which takes one more pass over the logits.
    ranges: bool,
}

impl Strategies {
    pub fn only(strategy: Strategy, renormalize: bool) -> Self {
        let none = Self { renormalize, ..Self::default() };
        match strategy {
            Strategy::Greedy => Self { greedy: true, ..none },
            Strategy::BeamSearch { candidates } => Self { beam_candidates: candidates, ..none },
            Strategy::Sample { .. } => Self { sampling: true, ..none },
        }
    }

    pub fn with_ranges(self, ranges: bool) -> Self {
        Self { ranges, ..self }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            greedy: self.greedy || other.greedy,
            beam_candidates: self.beam_candidates.max(other.beam_candidates),
            sampling: self.sampling || other.sampling,
            renormalize: self.renormalize || other.renormalize,
            ranges: self.ranges || other.ranges,
        }
    }

    /// The most candidates that any row gives back.
    pub fn candidates(self) -> usize {
        self.beam_candidates.max(1)
    }

    /// Edits the logits, and fills `choices[rows, 2 · candidates]` with tokens and log-probabilities.
    /// `shaders/top_k/logits.wgsl` describes `requests` and `edits`.
    ///
    /// Each strategy is one dispatch, which skips the rows of the others. A step that has no row of a
    /// strategy leaves its dispatch out.
    pub fn record(
        self,
        recorder: &mut Recorder,
        logits: &Matrix,
        [requests, edits]: [&Matrix; 2],
        choices: &Matrix,
    ) {
        let kernels = [
            (Side::Greedy, usize::from(self.greedy)),
            (Side::BeamSearch, self.beam_candidates),
            (Side::Sampling, usize::from(self.sampling)),
        ];
        let kernels = Vec::from_iter(kernels.into_iter().filter(|&(_, candidates)| candidates > 0));
        let rows = logits.rows.capacity();
        for &(side, candidates) in &kernels {
            let choice = match side {
                Side::Sampling => recorder.choose_for(&SAMPLE, logits),
                _ => {
                    let shape = Shape::new(&[rows, logits.columns, candidates], Form::Plain);
                    recorder.choose(&OPERATION, shape)
                }
            };
            let mut launch = Launch::new(choice, 0)
                .constant("COUNT", candidates)
                .switch("BEAMS", side == Side::BeamSearch)
                .switch("RENORMALISE", self.renormalize)
                .switch("RANGES", self.ranges && side != Side::Sampling)
                .writes("logits", logits)
                .reads("requests", requests)
                .reads("edits", edits)
                .writes("choices", choices)
                .set("rows", logits.rows)
                .set("classes", logits.columns)
                .lanes_per_row(logits);
            if kernels.len() > 1 {
                launch = launch.only_when(Count::of(side, rows), 1..=rows);
            }
            recorder.push(launch);
        }
    }
}
