//! The arguments of the commands that load a model.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use wgformer::{
    CorpusOptions, Device, Glossary, LoadOptions, ModelKind, TranslateOptions, WeightFormat,
};

use crate::Outcome;
use crate::arguments::{DeviceArguments, choice};

#[derive(Clone, clap::Args)]
pub struct LoadArguments {
    /// A model folder, or a Hugging Face id such as google-t5/t5-small
    #[arg(long)]
    model: PathBuf,
    /// The branch, tag or commit of that id [default: main]
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    /// How the weights are stored on the device
    #[arg(long, value_name = "f32|f16|int8", default_value = "f32", value_parser = choice::<WeightFormat>)]
    weights: WeightFormat,
    #[command(flatten)]
    device: DeviceArguments,
}

/// The arguments of a model that reads text.
#[derive(clap::Args)]
pub struct ModelArguments {
    /// Text to put before each input, as T5 needs
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prefix: Option<String>,
    /// The most input tokens to work on at once [default: 2048]
    #[arg(long, value_name = "TOKENS")]
    pub batch_tokens: Option<usize>,
    #[command(flatten)]
    loading: LoadArguments,
}

impl ModelArguments {
    fn options(&self) -> TranslateOptions {
        let mut options = TranslateOptions::default();
        options.prefix.clone_from(&self.prefix);
        options.batch_tokens = self.batch_tokens;
        options
    }
}

impl Deref for ModelArguments {
    type Target = LoadArguments;

    fn deref(&self) -> &LoadArguments {
        &self.loading
    }
}

impl LoadArguments {
    /// The same device and weight format, for another model's main revision.
    pub fn for_model(&self, model: &Path) -> Self {
        Self { model: model.into(), revision: None, ..self.clone() }
    }

    pub fn kind(&self) -> wgformer::Result<ModelKind> {
        let mut options = LoadOptions::default();
        options.revision.clone_from(&self.revision);
        ModelKind::of(&self.model, &options)
    }

    /// Calls `load`, with a bar for any download.
    pub fn load<T>(
        &self,
        load: impl FnOnce(&Device, PathBuf, &LoadOptions) -> wgformer::Result<T>,
    ) -> Outcome<T> {
        with_download_bar(|mut options| {
            options.weights = self.weights;
            options.revision.clone_from(&self.revision);
            Ok(load(&self.device.open()?, self.model.clone(), &options)?)
        })
    }
}

/// Gives `work` options that show each download on a bar.
pub fn with_download_bar<T>(work: impl FnOnce(LoadOptions) -> T) -> T {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let shown = bar.clone();
    let options = LoadOptions::default().on_download(move |download| {
        if shown.is_finished() {
            shown.reset();
        }
        shown.set_message(download.file.clone());
        shown.set_length(download.total);
        shown.set_position(download.done);
        if download.done == download.total {
            shown.finish_and_clear();
        }
    });
    let result = work(options);
    bar.finish_and_clear();
    result
}

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Languages")]
pub struct LanguageArguments {
    /// The sources' language, for M2M100 (en) and NLLB (eng_Latn)
    #[arg(long, value_name = "CODE")]
    source_lang: Option<String>,
    /// The language to translate into, for those and for multilingual Marian models
    #[arg(long, value_name = "CODE")]
    target_lang: Option<String>,
}

impl LanguageArguments {
    pub fn options(&self, model: &ModelArguments) -> TranslateOptions {
        self.add_to(model.options())
    }

    fn add_to(&self, mut options: TranslateOptions) -> TranslateOptions {
        options.source_lang.clone_from(&self.source_lang);
        options.target_lang.clone_from(&self.target_lang);
        options
    }
}

#[derive(Default, PartialEq, clap::Args)]
pub struct TermArguments {
    /// Keep tags, entities, placeholders such as %s and {name}, URLs and e-mail addresses intact
    #[arg(long)]
    keep_markup: bool,
    /// Terms and the translations that they must get, as CSV, TSV or TBX
    #[arg(long, value_name = "FILE")]
    pub glossary: Option<PathBuf>,
}

impl TermArguments {
    /// The languages in `options` choose among the glossary's.
    pub fn add_to(&self, mut options: TranslateOptions) -> Outcome<TranslateOptions> {
        options.keep_markup = self.keep_markup;
        if let Some(path) = &self.glossary {
            let mut languages = CorpusOptions::default();
            languages.source_lang.clone_from(&options.source_lang);
            languages.target_lang.clone_from(&options.target_lang);
            options.glossary = Some(Glossary::open(path, &languages)?);
        }
        Ok(options)
    }
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Decoding (a flag beats the model's generation_config.json)")]
pub struct DecodingArguments {
    /// The width of the search; 1 is greedy [default: 1]
    #[arg(long, value_name = "N")]
    beam: Option<usize>,
    /// Give this many outputs for each input: the best of a search, or samples
    #[arg(long, value_name = "N")]
    n_best: Option<usize>,
    /// Rank outputs by log-probability over length to this power [default: 1]
    #[arg(long, value_name = "POWER", allow_negative_numbers = true)]
    length_penalty: Option<f32>,
    /// The most tokens to generate for a line [default: follows the line's length]
    #[arg(long, value_name = "TOKENS")]
    max_length: Option<usize>,
    /// The tokens to generate before an output may end
    #[arg(long, value_name = "TOKENS")]
    min_length: Option<usize>,
    /// Sample, with logits divided by this
    #[arg(long, value_name = "T")]
    temperature: Option<f32>,
    /// Sample among this many of the likeliest tokens; 0 for all [default: 50]
    #[arg(long, value_name = "N")]
    top_k: Option<usize>,
    /// Sample among the fewest tokens that hold this share of the probability
    #[arg(long, value_name = "SHARE")]
    top_p: Option<f32>,
    /// Make sampling repeat itself
    #[arg(long)]
    seed: Option<u64>,
    /// Above 1, make tokens that have come before less likely
    #[arg(long, value_name = "FACTOR")]
    repetition_penalty: Option<f32>,
    /// Let no run of this many tokens come twice; 0 for no rule
    #[arg(long, value_name = "N")]
    no_repeat_ngram: Option<usize>,
    /// A word or phrase not to generate; may be repeated
    #[arg(long, value_name = "TEXT")]
    ban: Vec<String>,
    /// The token that every output starts with
    #[arg(long, value_name = "TOKEN")]
    force_first: Option<String>,
    /// The token that ends an output that reaches --max-length
    #[arg(long, value_name = "TOKEN")]
    force_last: Option<String>,
    /// Text that every output starts with
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    target_prefix: Option<String>,
    #[command(flatten)]
    languages: LanguageArguments,
}

impl DecodingArguments {
    /// Whether any flag but the languages was given.
    pub fn has_search_flags(&self) -> bool {
        *self != Self { languages: self.languages.clone(), ..Self::default() }
    }

    pub fn options(&self, model: &ModelArguments) -> TranslateOptions {
        self.add_to(model.options())
    }

    pub fn add_to(&self, options: TranslateOptions) -> TranslateOptions {
        let mut options = self.languages.add_to(options);
        options.beam = self.beam;
        options.n_best = self.n_best;
        options.length_penalty = self.length_penalty;
        options.max_length = self.max_length;
        options.min_length = self.min_length;
        options.temperature = self.temperature;
        options.top_k = self.top_k;
        options.top_p = self.top_p;
        options.seed = self.seed;
        options.repetition_penalty = self.repetition_penalty;
        options.no_repeat_ngram = self.no_repeat_ngram;
        options.banned.clone_from(&self.ban);
        options.forced_first.clone_from(&self.force_first);
        options.forced_last.clone_from(&self.force_last);
        options.target_prefix.clone_from(&self.target_prefix);
        options
    }
}
