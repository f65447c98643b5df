//! Multi-head scaled dot-product attention over packed sentences.

mod cases;
mod fused;
mod reference;
mod tiles;
mod unfused;

use std::ops::RangeInclusive;

use crate::kernels::launching::{ShaderFile, shader};
use crate::kernels::selection::DeviceTraits;
use crate::kernels::{
    Benchmark, Choice, Cost, Form, Launch, Matrix, Operation, Recorder, Shape, Variant,
    WeightFormat,
};

const UNFUSED: &[ShaderFile] =
    &[shader!("attention/scores.wgsl"), shader!("attention/weighted_sum.wgsl")];
const FUSED: &[ShaderFile] = &[
    shader!("attention/forward.wgsl"),
    shader!("attention/backward_queries.wgsl"),
    shader!("attention/backward_keys.wgsl"),
    shader!("attention/backward_bias.wgsl"),
];
const TILED: &[ShaderFile] = &[
    shader!("attention/tiled/forward.wgsl"),
    shader!("attention/tiled/backward_queries.wgsl"),
    shader!("attention/tiled/backward_keys.wgsl"),
    shader!("attention/tiled/backward_bias.wgsl"),
];
const SPLIT_KEYS: &[ShaderFile] = &[shader!("attention/split_keys.wgsl")];

pub(crate) const OPERATION: Operation = Operation {
    name: "attention",
    variants: &[
        Variant::new("naive", UNFUSED, &[("UNFUSED", 1)])
            .taking(|shape| [Form::Plain, Form::Causal].contains(&shape.form)),
        Variant::new("fused", FUSED, &[]),
        Variant::new("lockstep", FUSED, &[("LOCKSTEP", 1), ("THREADS", 8)]).taking(is_packed),
        // Up to a head width of 64, these score 64 queries by 32 keys at a time, and 32 by 16.
        Variant::new("tiled", TILED, &[("THREADS", 128), ("LANE_OTHERS", 4)]).taking(is_packed),
        Variant::new("tiled_short", TILED, &[("LANE_OTHERS", 2)]).taking(is_packed),
        Variant::new("split_keys", SPLIT_KEYS, &[("SPLITS_KEYS", 1)]).taking(is_cached),
        Variant::new("split_keys_long", SPLIT_KEYS, &[("SPLITS_KEYS", 1), ("THREADS", 256)])
            .taking(is_cached),
    ],
    constants: &[("THREADS", 64)],
    preferred,
    cases: cases::all,
    case_for_launch: Some(cases::for_launch),
    benchmark: Benchmark {
        dimensions: &[
            ("SENTENCES", 1 << 14),
            ("LENGTH", 1 << 13),
            ("HEADS", 256),
            ("HEAD_WIDTH", 256),
        ],
        forms: &[Form::Causal, Form::Biased, Form::Cached],
        hardware_shapes: &["256x16x8x64", "2x1024x4x64:causal", "64x32x8x64:cached"],
        software_shapes: &["64x16x4x32", "1x512x2x32:causal"],
        case: |shape| cases::timed(shape, WeightFormat::F32),
        mixed_case: Some(|shape| cases::timed(shape, WeightFormat::F16)),
        cost,
    },
};

/// How a variant divides the work among threads. That decides its constants and its grid.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    Unfused,
    ThreadPerHead,
    Lockstep,
    Tiled,
    SplitKeys,
}

impl Method {
    fn of(variant: &Variant) -> Self {
        // This goes by constants and not by name, because a user's shader inherits only the
        // constants.
        if variant.constant("UNFUSED").is_some() {
            Self::Unfused
        } else if variant.constant("LANE_OTHERS").is_some() {
            Self::Tiled
        } else if variant.constant("SPLITS_KEYS").is_some() {
            Self::SplitKeys
        } else if variant.constant("LOCKSTEP").is_some() {
            Self::Lockstep
        } else {
            Self::ThreadPerHead
        }
    }
}

fn is_cached(shape: &Shape) -> bool {
    shape.form == Form::Cached
}

fn is_packed(shape: &Shape) -> bool {
    !is_cached(shape)
}

/// Up to this many heads of queries, a workgroup of 64 threads for each leaves a GPU part idle.
const FEW_QUERY_HEADS: usize = 512;

fn preferred(shape: &Shape, traits: DeviceTraits) -> &'static [&'static str] {
    let [sentences, length, heads, _] = shape.sizes;
    if traits.software {
        &["lockstep", "fused"]
    } else if is_packed(shape) {
        // In short sentences, most pairs in a large tile would be of different sentences.
        if length < 128 { &["tiled_short", "fused"] } else { &["tiled", "fused"] }
    } else if length > 128 && sentences * heads <= FEW_QUERY_HEADS {
        // With so few queries, only more threads for each can fill a GPU.
        &["split_keys_long", "fused"]
    } else {
        &["split_keys", "fused"]
    }
}

/// Two products in the forward pass and four in the backward one. What is recomputed does not count.
fn cost(shape: &Shape) -> Cost {
    let [sentences, length, heads, head_width] = shape.sizes.map(|size| size as f64);
    let matrix = sentences * length * heads * head_width;
    match shape.form {
        Form::Cached => Cost { flops: 4.0 * matrix, floats_moved: 2.0 * matrix },
        Form::Causal => Cost { flops: 6.0 * matrix * (length + 1.0), floats_moved: 8.0 * matrix },
        _ => Cost { flops: 12.0 * matrix * length, floats_moved: 8.0 * matrix },
    }
}

/// Which keys each query sees.
#[derive(Clone)]
pub(crate) struct Mask {
    /// `[query rows, 3]` integers: a query's first key row, its count of keys, and its position.
    pub query_spans: Matrix,
    /// The same for keys: the queries that attend to each key. Absent where the keys lie
    /// scattered in a cache, which has no backward pass.
    pub key_spans: Option<Matrix>,
    /// A list of integers. With it, spans count its entries, and each entry is a key's row. Like a
    /// block table in paged attention, it lets beams share the keys of their common ancestors.
    pub key_rows: Option<Matrix>,
    pub causal: bool,
    pub lengths: SentenceLengths,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SentenceLengths {
    /// The length that guides the choice of a variant, and the size of submissions.
    pub typical: usize,
    pub longest: usize,
}

impl SentenceLengths {
    /// For when only the longest length is known. It is taken as typical, since a few long
    /// sentences are most of attention's work.
    pub fn up_to(longest: usize) -> Self {
        Self { typical: longest.max(1), longest: longest.max(1) }
    }
}

/// The queries, the keys and values, the output and their gradients are all f32 or all f16.
#[derive(Clone)]
pub(crate) struct Attention {
    /// `[query rows, width]`
    pub queries: Matrix,
    /// `[key rows, 2 · width]`
    pub keys_and_values: Matrix,
    pub mask: Mask,
    /// `[2 · max_distance + 1, heads]`: added to each score, by how far its key lies after its query.
    /// Only self-attention has one.
    pub bias: Option<Matrix>,
    pub heads: usize,
    pub scale: f32,
    pub output: Matrix,
}

/// The gradients of an [`Attention`]. The backward pass reads the first, and writes the rest.
pub(crate) struct Gradients {
    pub output: Matrix,
    pub queries: Matrix,
    pub keys_and_values: Matrix,
    pub bias: Option<Matrix>,
    /// Whether `bias` already holds a later layer's gradient, which must be added to.
    pub adds_to_bias: bool,
}

/// What the forward pass saves for the backward pass.
pub(crate) struct Saved {
    choice: Choice,
    /// The unfused variant's weights, `[query rows · heads, longest]`, or a fused one's statistics.
    pub matrix: Matrix,
}

impl Attention {
    pub fn forward(&self, recorder: &mut Recorder) -> Saved {
        let Mask { key_spans, causal, lengths, .. } = &self.mask;
        let (rows, length) = (self.queries.rows.capacity(), lengths.typical);
        let (sentences, form) = match key_spans {
            None => (rows, Form::Cached),
            Some(_) if self.bias.is_some() => (rows.div_ceil(length), Form::Biased),
            Some(_) => (rows.div_ceil(length), if *causal { Form::Causal } else { Form::Plain }),
        };
        let shape =
            |sentences| Shape::new(&[sentences, length, self.heads, self.head_width()], form);
        let choice = recorder.choose(&OPERATION, shape(sentences));
        let few_rows = FEW_QUERY_HEADS / self.heads;
        if form == Form::Cached && recorder.may_have_few_rows && rows > few_rows {
            // Both are built, and each step's live rows pick one.
            let for_few = recorder.choose(&OPERATION, shape(few_rows));
            if for_few.variant.name != choice.variant.name {
                self.forward_when(recorder, for_few, 1..=few_rows);
                return self.forward_when(recorder, choice, few_rows + 1..=usize::MAX);
            }
        }
        self.forward_when(recorder, choice, 0..=usize::MAX)
    }

    /// Its launches run only while the live queries are within `rows`.
    fn forward_when(
        &self,
        recorder: &mut Recorder,
        choice: Choice,
        rows: RangeInclusive<usize>,
    ) -> Saved {
        let first = recorder.launches.len();
        let forward = if is_unfused(choice) { unfused::forward } else { fused::forward };
        let saved = Saved { choice, matrix: forward(self, recorder, choice) };
        for launch in recorder.launches.split_off(first) {
            recorder.push(launch.only_when(self.queries.rows, rows.clone()));
        }
        saved
    }

    pub fn backward(&self, recorder: &mut Recorder, saved: &Saved, d: &Gradients) {
        let key_spans = self.mask.key_spans.as_ref().expect("nothing trains through a cache");
        let backward = if is_unfused(saved.choice) { unfused::backward } else { fused::backward };
        backward(self, recorder, saved, key_spans, d);
    }

    /// Records one of attention's launches, in several dispatches if it is much work.
    fn push(&self, recorder: &mut Recorder, launch: Launch) {
        // A pass takes up to 8 operations for each query, key and column. The estimate allows four
        // times that for typical sentences, and never less than a batch of the longest ones needs.
        let SentenceLengths { typical, longest } = self.mask.lengths;
        let keys = typical.max(longest.div_ceil(4));
        let launch = launch.flops(self.queries.rows, keys.into(), 32 * self.queries.columns);
        recorder.launches.append(&mut launch.split());
    }

    fn head_width(&self) -> usize {
        self.queries.columns / self.heads
    }
}

fn is_unfused(choice: Choice) -> bool {
    Method::of(choice.variant) == Method::Unfused
}

fn halves(keys_and_values: &Matrix) -> [Matrix; 2] {
    let width = keys_and_values.columns / 2;
    [0, width].map(|first| keys_and_values.slice_columns(first, width))
}
