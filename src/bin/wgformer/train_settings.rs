//! The settings of `wgformer train`, which are both its flags and the keys of a `--config` file.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use wgformer::{
    BleuTokenizer, NormPlace, Optimizer, Precision, Preset, Schedule, TokenizerKind, TrainOptions,
};

use crate::arguments::choice;
use crate::{Failure, Outcome};

#[derive(clap::Args, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Settings {
    /// nano, micro, tiny, small, base or big [default: by corpus size and adapter]
    #[arg(long, value_parser = choice::<Preset>)]
    preset: Option<Preset>,
    /// Decides the starting weights, the order of the data, and dropout [default: 0]
    #[arg(long)]
    seed: Option<u64>,
    /// Work in short bursts, so that the desktop stays responsive
    #[arg(long)]
    #[serde(default)]
    gentle: bool,
    /// Do not first time shader variants, as a run of over ten minutes does once on each GPU driver
    #[arg(long)]
    #[serde(default)]
    no_tune: bool,

    /// Start from this model: a folder, or a Hugging Face id
    #[arg(long, help_heading = "Fine-tuning", value_name = "MODEL")]
    from: Option<PathBuf>,
    /// Freeze it and train LoRA adapters of this rank, which are merged into the result
    #[arg(long, help_heading = "Fine-tuning", value_name = "RANK")]
    lora: Option<usize>,
    /// Text to put before each source, as T5 needs; it is stored with the model
    #[arg(long, help_heading = "Fine-tuning", value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>,

    /// The sources' language, for TMX, JSON Lines and multilingual models
    #[arg(long, help_heading = "Text", value_name = "CODE")]
    source_lang: Option<String>,
    /// The targets' language, likewise
    #[arg(long, help_heading = "Text", value_name = "CODE")]
    target_lang: Option<String>,
    /// How both sides are split into tokens [default: bpe]
    #[arg(long, help_heading = "Text", value_name = "bpe|chars|words", value_parser = choice::<TokenizerKind>)]
    tokenizer: Option<TokenizerKind>,
    /// The same, for sources alone
    #[arg(long, help_heading = "Text", value_name = "KIND", value_parser = choice::<TokenizerKind>)]
    source_tokenizer: Option<TokenizerKind>,
    /// The same, for targets alone
    #[arg(long, help_heading = "Text", value_name = "KIND", value_parser = choice::<TokenizerKind>)]
    target_tokenizer: Option<TokenizerKind>,
    /// The most tokens that a tokenizer learns
    #[arg(long, help_heading = "Text", value_name = "N")]
    vocab_size: Option<usize>,
    /// Drop pairs with more tokens than this on either side [default: 256; 1024 in fine-tuning]
    #[arg(long, help_heading = "Text", value_name = "N")]
    max_sentence_tokens: Option<usize>,

    /// The depth of both stacks
    #[arg(long, help_heading = "Model", value_name = "N")]
    layers: Option<usize>,
    /// The depth of the encoder alone
    #[arg(long, help_heading = "Model", value_name = "N")]
    encoder_layers: Option<usize>,
    /// The depth of the decoder alone
    #[arg(long, help_heading = "Model", value_name = "N")]
    decoder_layers: Option<usize>,
    /// The width of embeddings and of each layer's output
    #[arg(long, help_heading = "Model", value_name = "N")]
    width: Option<usize>,
    /// The width inside each feed-forward network
    #[arg(long, help_heading = "Model", value_name = "N")]
    feed_forward: Option<usize>,
    /// Attention heads; they must divide the width
    #[arg(long, help_heading = "Model", value_name = "N")]
    heads: Option<usize>,
    /// Layer norm before or after each sub-layer
    #[arg(long, help_heading = "Model", value_name = "pre|post", value_parser = choice::<NormPlace>)]
    norm: Option<NormPlace>,

    /// The number of updates
    #[arg(long, help_heading = "Recipe", value_name = "N")]
    max_steps: Option<usize>,
    /// Measure the speed, and make as many updates as fit this time, such as 90s, 20m or 8h
    #[arg(long, help_heading = "Recipe", value_name = "TIME")]
    max_time: Option<Time>,
    /// Target tokens in each update
    #[arg(long, help_heading = "Recipe", value_name = "N")]
    batch_tokens: Option<usize>,
    /// The learning rate at the end of the warm-up
    #[arg(long, help_heading = "Recipe", value_name = "RATE")]
    lr: Option<f32>,
    /// The updates over which the learning rate rises
    #[arg(long, help_heading = "Recipe", value_name = "STEPS")]
    warmup: Option<usize>,
    /// How it falls after that
    #[arg(long, help_heading = "Recipe", value_name = "linear|inverse-sqrt", value_parser = choice::<Schedule>)]
    schedule: Option<Schedule>,
    /// The share of each sub-layer's output that is dropped
    #[arg(long, help_heading = "Recipe", value_name = "SHARE")]
    dropout: Option<f32>,
    /// The share of each target's probability that is spread over the vocabulary
    #[arg(long, help_heading = "Recipe", value_name = "SHARE")]
    label_smoothing: Option<f32>,
    /// Scale larger gradients down to this norm; 0 for no limit
    #[arg(long, help_heading = "Recipe", value_name = "NORM")]
    clip_norm: Option<f32>,
    /// How gradients become updates [default: adam]
    #[arg(long, help_heading = "Recipe", value_name = "adam|adamw|muon", value_parser = choice::<Optimizer>)]
    optimizer: Option<Optimizer>,
    /// Shrinks the layers' matrices [default: 0.01 for adamw, 0 for muon]
    #[arg(long, help_heading = "Recipe", value_name = "RATE")]
    weight_decay: Option<f32>,
    /// Mixed stores activations in f16, to save memory and use a GPU's matrix units [default: f32]
    #[arg(long, help_heading = "Recipe", value_name = "f32|mixed", value_parser = choice::<Precision>)]
    precision: Option<Precision>,

    /// The updates between validations [default: a fifth of the run, from 50 to 2000]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "STEPS")]
    validate_every: Option<usize>,
    /// How BLEU splits words [default: zh for Chinese targets, or else 13a]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "13a|none|zh", value_parser = choice::<BleuTokenizer>)]
    tokenize: Option<BleuTokenizer>,
    /// Stop after this many validations without a lower loss; 0 for never [default: 0; 3 in fine-tuning]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "N")]
    patience: Option<usize>,
    /// Also try the mean of the last N snapshots of the weights; 0 for none
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "N")]
    average: Option<usize>,
    /// Keep the final model, or the mean if there is one, and not the one that validates best
    #[arg(long, help_heading = "Validation and checkpoints")]
    #[serde(default)]
    keep_last: bool,
    /// The updates between checkpoints [default: five minutes' worth]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "STEPS")]
    save_every: Option<usize>,
}

/// With its units, or as a number of seconds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Time(Duration);

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
        let time = humantime::parse_duration(&format!("{}{unit}", text.to_lowercase()));
        time.map(Self).or(Err("write a time such as 90s, 20m or 1h30m"))
    }
}

impl TryFrom<toml::Value> for Time {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        value.as_str().unwrap_or(&value.to_string()).parse()
    }
}

impl Settings {
    pub fn read(path: &Path) -> Outcome<Self> {
        toml::from_str(&wgformer::Lines::open(path)?.into_string(1)?).map_err(|error| {
            Failure::BadInput(format!("{}: {}", path.display(), error.to_string().trim_end()))
        })
    }

    /// Replaces the options that these settings speak of.
    pub fn apply(&self, to: &mut TrainOptions) {
        to.preset = self.preset.or(to.preset);
        to.seed = self.seed.or(to.seed);
        to.gentle |= self.gentle;
        to.no_tune |= self.no_tune;
        to.from = self.from.clone().or(to.from.take());
        to.lora = self.lora.or(to.lora);
        to.prefix = self.prefix.clone().or(to.prefix.take());
        to.source_lang = self.source_lang.clone().or(to.source_lang.take());
        to.target_lang = self.target_lang.clone().or(to.target_lang.take());
        to.source_tokenizer = self.source_tokenizer.or(self.tokenizer).or(to.source_tokenizer);
        to.target_tokenizer = self.target_tokenizer.or(self.tokenizer).or(to.target_tokenizer);
        to.vocab_size = self.vocab_size.or(to.vocab_size);
        to.max_sentence_tokens = self.max_sentence_tokens.or(to.max_sentence_tokens);
        to.encoder_layers = self.encoder_layers.or(self.layers).or(to.encoder_layers);
        to.decoder_layers = self.decoder_layers.or(self.layers).or(to.decoder_layers);
        to.width = self.width.or(to.width);
        to.feed_forward = self.feed_forward.or(to.feed_forward);
        to.heads = self.heads.or(to.heads);
        to.norm = self.norm.or(to.norm);
        to.max_steps = self.max_steps.or(to.max_steps);
        to.batch_tokens = self.batch_tokens.or(to.batch_tokens);
        to.learning_rate = self.lr.or(to.learning_rate);
        to.warmup = self.warmup.or(to.warmup);
        to.schedule = self.schedule.or(to.schedule);
        to.dropout = self.dropout.or(to.dropout);
        to.label_smoothing = self.label_smoothing.or(to.label_smoothing);
        to.clip_norm = self.clip_norm.or(to.clip_norm);
        to.precision = self.precision.or(to.precision);
        to.max_time = self.max_time.map(|time| time.0).or(to.max_time);
        to.optimizer = self.optimizer.or(to.optimizer);
        to.weight_decay = self.weight_decay.or(to.weight_decay);
        to.validate_every = self.validate_every.or(to.validate_every);
        to.bleu_tokenizer = self.tokenize.or(to.bleu_tokenizer);
        to.patience = self.patience.or(to.patience);
        to.average = self.average.or(to.average);
        to.keep_last |= self.keep_last;
        to.save_every = self.save_every.or(to.save_every);
    }
}
