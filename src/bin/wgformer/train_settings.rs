//! The settings of `wgformer train`, which are both its flags and the keys of a `--config` file.

use std::path::Path;

use serde::Deserialize;
use wgformer::{Lines, NormPlace, Precision, Preset, Schedule, TokenizerKind, TrainOptions};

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
    /// Drop pairs with more tokens than this on either side [default: 256]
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
    /// Mixed rounds matmul's operands to f16, for a GPU's matrix units [default: f32]
    #[arg(long, help_heading = "Recipe", value_name = "f32|mixed", value_parser = choice::<Precision>)]
    precision: Option<Precision>,
}

impl Settings {
    pub fn read(path: &Path) -> Outcome<Self> {
        let text = Lines::open(path)?.collect::<Result<Vec<_>, _>>()?.join("\n");
        toml::from_str(&text).map_err(|error| {
            Failure::BadInput(format!("{}: {}", path.display(), error.to_string().trim_end()))
        })
    }

    /// Replaces the options that these settings speak of.
    pub fn apply(&self, to: &mut TrainOptions) {
        to.preset = self.preset.or(to.preset);
        to.seed = self.seed.unwrap_or(to.seed);
        to.source_tokenizer =
            self.source_tokenizer.or(self.tokenizer).unwrap_or(to.source_tokenizer);
        to.target_tokenizer =
            self.target_tokenizer.or(self.tokenizer).unwrap_or(to.target_tokenizer);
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
        to.precision = self.precision.unwrap_or(to.precision);
    }
}
