//! Uses every stable item of the released library, so that a breaking change stops this file from
//! compiling. A release adds its new items here. No line is ever changed or removed.

#![allow(dead_code, reason = "most of these functions only have to compile")]
#![allow(clippy::type_complexity, reason = "an alias would hide the released type")]

use std::fmt::{Debug, Display};
use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use wgformer::{
    Adapter, AdapterKind, AttentionMap, BleuTokenizer, Corpus, CorpusOptions, CorpusSummary,
    Device, DeviceOptions, Download, EmbedOptions, Embedder, Embedding, Error, EvaluateOptions,
    Evaluation, ExportOptions, ExportSummary, LoadOptions, NormPlace, Optimizer, Pooling,
    Precision, Preset, Result, Schedule, TextChunk, TokenizerKind, TrainActivity, TrainEnding,
    TrainEvent, TrainOptions, TrainPlan, TrainProgress, TrainSummary, TranslateOptions,
    Translation, Translator, Validation, ValidationSample, ValidationScores, WeightFormat,
};

/// Each of the types implements all of the traits.
macro_rules! implements {
    ($($type:ty),+ => $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// Each field is public and has this type. It is moved out, because a reference could be coerced.
macro_rules! fields {
    ($struct:ty { $($field:ident: $type:ty),+ $(,)? }) => {
        $(const _: fn($struct) -> $type = |value| value.$field;)+
    };
}

/// The variant can be matched, and its fields have these types.
macro_rules! payload {
    ($enum:ident::$variant:ident($type:ty)) => {
        const _: fn($type) -> $enum = $enum::$variant;
        payload!($enum::$variant { 0: $type });
    };
    ($enum:ident::$variant:ident { $($field:tt: $type:ty),+ }) => {
        $(const _: fn($enum) -> Option<$type> = |value| match value {
            $enum::$variant { $field: field, .. } => Some(field),
            _ => None,
        };)+
    };
}

/// The variants have no payload and come first, in this order, so that `as` gives the same numbers.
/// `$check` is called with each, and with its name in JSON.
macro_rules! variants {
    ($check:ident, $enum:ident { $($variant:ident: $name:literal),+ }) => {
        for (position, number) in [$($enum::$variant as usize),+].into_iter().enumerate() {
            assert_eq!(number, position, "the order of {} changed", stringify!($enum));
        }
        $($check($enum::$variant, $name);)+
    };
}

implements!(Adapter => Clone + Debug + Display + Serialize);
implements! {
    AdapterKind
    => Clone + Copy + Debug + Display + PartialEq + Eq + PartialOrd + Ord + Serialize
}
implements!(AttentionMap, Evaluation, ExportSummary, TrainSummary => Clone + Debug + Serialize);
implements! {
    BleuTokenizer, Pooling, Precision, TokenizerKind, WeightFormat
    => Clone + Copy + Debug + Default + PartialEq + Eq + Serialize + DeserializeOwned
}
implements! {
    Corpus, CorpusOptions, DeviceOptions, EmbedOptions, EvaluateOptions, ExportOptions, LoadOptions,
    TrainOptions, TranslateOptions
    => Clone + Debug + Default
}
implements!(CorpusSummary => Clone + Copy + Debug + Default + PartialEq + Eq + Serialize);
implements! {
    Device, Download, TrainActivity, TrainEvent, TrainPlan, TrainProgress, Validation,
    ValidationSample
    => Clone + Debug
}
implements!(Embedder, Translator => Debug);
implements!(Embedding, TextChunk => Clone + Debug + PartialEq);
implements!(Error => Debug + Display);
implements! {
    NormPlace, Schedule
    => Clone + Copy + Debug + PartialEq + Eq + Serialize + DeserializeOwned
}
implements! {
    Optimizer, Preset
    => Clone + Copy + Debug + Display + PartialEq + Eq + Serialize + DeserializeOwned
}
implements!(TrainEnding => Clone + Copy + Debug + PartialEq + Eq + Serialize);
implements!(Translation => Clone + Debug + Default + PartialEq + Serialize);
implements!(ValidationScores => Clone + Copy + Debug + PartialEq + Serialize);
implements!(Error => std::error::Error);
implements!(std::io::Error => From<Error>);

implements! {
    Adapter, AdapterKind, AttentionMap, BleuTokenizer, Corpus, CorpusOptions, CorpusSummary,
    DeviceOptions, Download, EmbedOptions, Embedding, EvaluateOptions, Evaluation, ExportOptions,
    ExportSummary, NormPlace, Optimizer, Pooling, Precision, Preset, Schedule, TextChunk,
    TokenizerKind, TrainActivity, TrainEnding, TrainEvent, TrainPlan, TrainProgress, TrainSummary,
    TranslateOptions, Translation, Validation, ValidationSample, ValidationScores, WeightFormat
    => Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static
}
implements! {
    Device, Embedder, Error, LoadOptions, TrainOptions, Translator
    => Send + Sync + Unpin + 'static
}

const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;

payload!(Error::Setting(String));
payload!(Error::File { path: PathBuf, line: Option<usize>, problem: String });
payload!(Error::TooLong { index: usize, tokens: usize, limit: usize });
payload!(Error::Write { path: PathBuf, source: std::io::Error });
payload!(Error::Hub(String));
payload!(Error::NoAdapter(String));
payload!(Error::OutOfMemory(String));
payload!(Error::DeviceLost(String));
payload!(Error::Device(String));
payload!(Error::Diverged { step: usize });

fields!(Adapter {
    name: String,
    backend: String,
    kind: AdapterKind,
    driver: String,
    features: Vec<String>,
    cooperative_matrix_sides: Vec<u32>,
    subgroup_sizes: [u32; 2],
    max_binding_bytes: u64,
    max_shared_bytes: u32,
    max_workgroup_threads: u32,
    memory_budget_bytes: Option<u64>,
});

fields!(AttentionMap {
    source: Vec<String>,
    target: Vec<String>,
    weights: Vec<Vec<Vec<Vec<f32>>>>,
});

fields!(EmbedOptions {
    pooling: Option<Pooling>,
    normalize: Option<bool>,
    prefix: Option<String>,
    batch_tokens: Option<usize>,
});

fields!(Embedding {
    vector: Vec<f32>,
    cut_off: bool,
});

fields!(EvaluateOptions {
    translate: TranslateOptions,
    bleu_tokenizer: Option<BleuTokenizer>,
});

fields!(Evaluation {
    bleu: f64,
    bleu_tokenizer: BleuTokenizer,
    chrf: f64,
    exact_match: f64,
    loss: f64,
    pairs: usize,
    weight_bytes: u64,
    translations: Vec<Translation>,
});

fields!(TranslateOptions {
    prefix: Option<String>,
    source_lang: Option<String>,
    target_lang: Option<String>,
    beam: Option<usize>,
    n_best: Option<usize>,
    length_penalty: Option<f32>,
    max_length: Option<usize>,
    min_length: Option<usize>,
    temperature: Option<f32>,
    top_k: Option<usize>,
    top_p: Option<f32>,
    seed: Option<u64>,
    texts_before: u64,
    repetition_penalty: Option<f32>,
    no_repeat_ngram: Option<usize>,
    banned: Vec<String>,
    forced_first: Option<String>,
    forced_last: Option<String>,
    target_prefix: Option<String>,
    split_sentences: bool,
    batch_tokens: Option<usize>,
});

fields!(TextChunk { index: usize, text: String, is_last: bool });

fields!(Translation {
    text: String,
    score: f64,
    cut_off: bool,
    alternatives: Vec<Translation>,
});

fields!(DeviceOptions {
    adapter: Option<String>,
    max_memory: Option<u64>,
    variants: Vec<(String, String)>,
    cache: Option<PathBuf>,
});

fields!(ExportOptions { overwrite: bool });

fields!(ExportSummary {
    model_type: String,
    files: Vec<String>,
    prefix: Option<String>,
});

fields!(LoadOptions {
    weights: WeightFormat,
    on_download: Option<Arc<dyn Fn(&Download) + Send + Sync>>,
});

fields!(Download { file: String, done: u64, total: u64 });

fields!(CorpusOptions {
    columns: Option<[String; 2]>,
    source_lang: Option<String>,
    target_lang: Option<String>,
});

fields!(CorpusSummary { pairs: usize, dropped: usize, blank: usize });

payload!(TrainEvent::Working(TrainActivity));
payload!(TrainEvent::Started(TrainPlan));
payload!(TrainEvent::Stepped(TrainProgress));
payload!(TrainEvent::Validated(Validation));
payload!(TrainEvent::Saved { step: usize });

fields!(TrainActivity {
    description: String,
    done: Option<f64>,
});

fields!(TrainPlan {
    preset: Option<Preset>,
    parameters: usize,
    trained_parameters: usize,
    vocab_size: usize,
    train_pairs: usize,
    valid_pairs: usize,
    resumed_steps: usize,
    max_steps: usize,
    batch_tokens: usize,
    optimizer: Optimizer,
    learning_rate: f32,
    passes: usize,
    recomputes: bool,
    ranks: usize,
    device_bytes: u64,
});

fields!(TrainProgress {
    step: usize,
    train_loss: Option<f64>,
    target_tokens_per_second: Option<f64>,
    time_left: Option<Duration>,
});

fields!(ValidationScores { loss: f64, bleu: f64 });

fields!(Validation {
    step: usize,
    averaged: bool,
    scores: ValidationScores,
    samples: Vec<ValidationSample>,
});

fields!(ValidationSample { source: String, target: String, output: String });

fields!(TrainSummary {
    ending: TrainEnding,
    steps: usize,
    parameters: usize,
    train_loss: f64,
    kept_step: usize,
    kept_average: bool,
    valid: Option<ValidationScores>,
    valid_before: Option<ValidationScores>,
    target_tokens_per_second: f64,
    device_bytes: u64,
    seconds: f64,
});

fields!(TrainOptions {
    preset: Option<Preset>,
    from: Option<PathBuf>,
    load: LoadOptions,
    lora: Option<usize>,
    prefix: Option<String>,
    source_lang: Option<String>,
    target_lang: Option<String>,
    source_tokenizer: Option<TokenizerKind>,
    target_tokenizer: Option<TokenizerKind>,
    vocab_size: Option<usize>,
    max_sentence_tokens: Option<usize>,
    encoder_layers: Option<usize>,
    decoder_layers: Option<usize>,
    width: Option<usize>,
    feed_forward: Option<usize>,
    heads: Option<usize>,
    norm: Option<NormPlace>,
    max_steps: Option<usize>,
    max_time: Option<Duration>,
    batch_tokens: Option<usize>,
    learning_rate: Option<f32>,
    warmup: Option<usize>,
    schedule: Option<Schedule>,
    dropout: Option<f32>,
    label_smoothing: Option<f32>,
    clip_norm: Option<f32>,
    optimizer: Option<Optimizer>,
    weight_decay: Option<f32>,
    precision: Option<Precision>,
    seed: Option<u64>,
    validate_every: Option<usize>,
    bleu_tokenizer: Option<BleuTokenizer>,
    patience: Option<usize>,
    average: Option<usize>,
    keep_last: bool,
    save_every: Option<usize>,
    resume: bool,
    gentle: bool,
    overwrite: bool,
});

// Each function below has the released signature, and passes its arguments on. Unlike a function
// pointer, it also catches a tighter bound on a generic argument.

fn adapters() -> Result<Vec<Adapter>> {
    wgformer::adapters()
}

fn export(
    model: impl AsRef<Path>,
    out: impl AsRef<Path>,
    options: &ExportOptions,
) -> Result<ExportSummary> {
    wgformer::export(model, out, options)
}

fn bleu<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>, tokenizer: BleuTokenizer) -> f64 {
    wgformer::bleu(pairs, tokenizer)
}

fn chrf<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> f64 {
    wgformer::chrf(pairs)
}

fn train(
    device: &Device,
    corpus: &Corpus,
    valid: Option<&Corpus>,
    folder: impl AsRef<Path>,
    options: &TrainOptions,
    on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
) -> Result<TrainSummary> {
    wgformer::train(device, corpus, valid, folder, options, on_event)
}

mod error {
    use super::*;

    fn is_bad_input(this: &Error) -> bool {
        Error::is_bad_input(this)
    }
}

mod translator {
    use super::*;

    fn attention(
        this: &Translator,
        text: &str,
        translation: &Translation,
        options: &TranslateOptions,
    ) -> Result<AttentionMap> {
        Translator::attention(this, text, translation, options)
    }

    fn evaluate(this: &Translator, test: &Corpus, options: &EvaluateOptions) -> Result<Evaluation> {
        Translator::evaluate(this, test, options)
    }

    fn score(
        this: &Translator,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &TranslateOptions,
    ) -> Result<Vec<f64>> {
        Translator::score(this, pairs, options)
    }

    fn load(model: impl AsRef<Path>) -> Result<Translator> {
        Translator::load(model)
    }

    fn load_with(
        device: &Device,
        model: impl AsRef<Path>,
        options: &LoadOptions,
    ) -> Result<Translator> {
        Translator::load_with(device, model, options)
    }

    fn translate(
        this: &Translator,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        Translator::translate(this, texts, options)
    }

    fn stream(
        this: &Translator,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
        on_chunk: impl FnMut(&TextChunk) -> ControlFlow<()>,
    ) -> Result<Vec<Translation>> {
        Translator::stream(this, texts, options, on_chunk)
    }
}

mod embedder {
    use super::*;

    fn load(model: impl AsRef<Path>) -> Result<Embedder> {
        Embedder::load(model)
    }

    fn load_with(
        device: &Device,
        model: impl AsRef<Path>,
        options: &LoadOptions,
    ) -> Result<Embedder> {
        Embedder::load_with(device, model, options)
    }

    fn dimensions(this: &Embedder) -> usize {
        Embedder::dimensions(this)
    }

    fn max_tokens(this: &Embedder) -> usize {
        Embedder::max_tokens(this)
    }

    fn embed(
        this: &Embedder,
        texts: &[impl AsRef<str>],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        Embedder::embed(this, texts, options)
    }

    fn embed_pairs(
        this: &Embedder,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        Embedder::embed_pairs(this, pairs, options)
    }
}

mod device {
    use super::*;

    fn new() -> Result<Device> {
        Device::new()
    }

    fn open(options: &DeviceOptions) -> Result<Device> {
        Device::open(options)
    }

    fn adapter(this: &Device) -> &Adapter {
        Device::adapter(this)
    }
}

mod corpus {
    use super::*;

    fn open(path: impl AsRef<Path>) -> Result<Corpus> {
        Corpus::open(path)
    }

    fn open_with(paths: &[impl AsRef<Path>], options: &CorpusOptions) -> Result<Corpus> {
        Corpus::open_with(paths, options)
    }

    fn append(this: &mut Corpus, other: Corpus) {
        Corpus::append(this, other)
    }

    fn for_each<E: From<Error>>(
        this: &Corpus,
        visit: impl FnMut(&str, &str) -> std::result::Result<(), E>,
    ) -> std::result::Result<CorpusSummary, E> {
        Corpus::for_each::<E>(this, visit)
    }

    fn pairs(this: &Corpus) -> Result<Vec<(String, String)>> {
        Corpus::pairs(this)
    }

    fn from_iter(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Corpus {
        pairs.into_iter().collect()
    }
}

#[cfg(feature = "mpi")]
mod cluster {
    use wgformer::Cluster;

    use super::*;

    // Its other auto traits depend on the MPI library's handles.
    implements!(Cluster => Debug + Unpin + 'static);

    fn join() -> Result<Cluster> {
        Cluster::join()
    }

    fn is_leader(this: &Cluster) -> bool {
        Cluster::is_leader(this)
    }

    fn local_rank(this: &Cluster) -> usize {
        Cluster::local_rank(this)
    }

    fn lead(
        this: &Cluster,
        device: &Device,
        corpus: &Corpus,
        valid: Option<&Corpus>,
        folder: impl AsRef<Path>,
        options: &TrainOptions,
        on_event: impl FnMut(&TrainEvent) -> ControlFlow<()>,
    ) -> Result<TrainSummary> {
        Cluster::lead(this, device, corpus, valid, folder, options, on_event)
    }

    fn follow(this: &Cluster, device: &Device, wants_stop: impl FnMut() -> bool) -> Result<()> {
        Cluster::follow(this, device, wants_stop)
    }
}

#[track_caller]
fn serializes(variant: impl Serialize, name: &str) {
    assert_eq!(json!(variant), name);
}

#[track_caller]
fn round_trips<T: Serialize + DeserializeOwned + PartialEq + Debug>(variant: T, name: &str) {
    assert_eq!(serde_json::from_value::<T>(json!(name)).unwrap(), variant);
    serializes(variant, name);
}

#[test]
fn enums_keep_their_variants_and_serialized_names() {
    variants!(
        serializes,
        AdapterKind {
            Discrete: "discrete",
            Integrated: "integrated",
            Other: "other",
            Software: "software"
        }
    );
    variants!(round_trips, Precision { F32: "f32", Mixed: "mixed" });
    variants!(
        round_trips,
        Pooling {
            Mean: "mean",
            Cls: "cls",
            Max: "max",
            Last: "last",
            MeanSqrt: "mean-sqrt",
            WeightedMean: "weighted-mean"
        }
    );
    variants!(round_trips, WeightFormat { F32: "f32", F16: "f16", Int8: "int8" });
    variants!(round_trips, NormPlace { Pre: "pre", Post: "post" });
    variants!(round_trips, BleuTokenizer { Standard: "13a", None: "none", Chinese: "zh" });
    variants!(round_trips, TokenizerKind { Bpe: "bpe", Chars: "chars", Words: "words" });
    variants!(
        serializes,
        TrainEnding {
            Finished: "finished",
            StoppedEarly: "stopped_early",
            Interrupted: "interrupted"
        }
    );
    variants!(round_trips, Optimizer { Adam: "adam", AdamW: "adamw", Muon: "muon" });
    variants!(
        round_trips,
        Preset {
            Nano: "nano",
            Micro: "micro",
            Tiny: "tiny",
            Small: "small",
            Base: "base",
            Big: "big"
        }
    );
    variants!(round_trips, Schedule { Linear: "linear", InverseSqrt: "inverse-sqrt" });
}

#[test]
fn enums_keep_their_defaults() {
    assert_eq!(Precision::default(), Precision::F32);
    assert_eq!(Pooling::default(), Pooling::Mean);
    assert_eq!(WeightFormat::default(), WeightFormat::F32);
    assert_eq!(BleuTokenizer::default(), BleuTokenizer::Standard);
    assert_eq!(TokenizerKind::default(), TokenizerKind::Bpe);
}

#[test]
fn cargo_features_keep_their_names() {
    let (_, table) = include_str!("../Cargo.toml").split_once("\n[features]").unwrap();
    let table = table.split("\n[").next().unwrap();
    let enabled_by = |feature: &str| {
        let (_, rest) = table.split_once(&format!("\n{feature} = ["))?;
        rest.split(']').next()
    };
    for feature in ["cli", "hub", "mpi", "unstable-lab", "unstable-wgpu"] {
        assert!(enabled_by(feature).is_some(), "the feature `{feature}` is gone");
    }
    for feature in ["\"cli\"", "\"hub\""] {
        assert!(enabled_by("default").unwrap().contains(feature), "{feature} is not a default");
    }
}

#[path = "stable_api/release_0_1_1.rs"]
mod release_0_1_1;
