//! The settings of `wgformer train`, which are both its flags and the keys of a `--config` file.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use wgformer::{
    BleuTokenizer, LrSchedule, NormPlace, Optimizer, Precision, Preset, TokenizerKind,
    TrainOptions, TrainTask,
};

use crate::arguments::choice;
use crate::{Failure, Outcome};

/// Declares [`Settings`] with one field for each row, and `apply`. A flag sets the field of
/// [`TrainOptions`] that has its name, or else the fields after its arrow. A later row wins.
macro_rules! flags {
    ($($(#[$attribute:meta])* $flag:ident: $type:ident $(<$inner:ty>)? $(=> $($($field:ident).+),+)?;)*) => {
        #[derive(clap::Args, Deserialize)]
        #[serde(rename_all = "kebab-case", deny_unknown_fields)]
        pub struct Settings {
            $($(#[$attribute])* $flag: $type $(<$inner>)?,)*
        }

        impl Settings {
            /// Overrides each option that these settings give.
            pub fn apply(&self, options: &mut TrainOptions) {
                $(flags!(@apply self.$flag, options, $flag $(=> $($($field).+),+)?);)*
            }
        }
    };
    (@apply $value:expr, $options:ident, $flag:ident) => { $value.copy_to(&mut $options.$flag) };
    (@apply $value:expr, $options:ident, $flag:ident => $($($field:ident).+),+) => {
        $($value.copy_to(&mut $options.$($field).+);)+
    };
}

/// The value of a flag, which changes an option only if the flag was given.
trait Flag<Field> {
    fn copy_to(&self, field: &mut Field);
}

impl<T: Clone + Into<U>, U> Flag<Option<U>> for Option<T> {
    fn copy_to(&self, field: &mut Option<U>) {
        if let Some(value) = self {
            *field = Some(value.clone().into());
        }
    }
}

impl Flag<bool> for bool {
    fn copy_to(&self, field: &mut bool) {
        *field |= self;
    }
}

flags! {
    /// What to learn from the pairs: to write the target, to embed both alike, or the target as a label [default: translate]
    #[arg(long, value_name = "translate|embed|classify", value_parser = choice::<TrainTask>)]
    task: Option<TrainTask>;
    /// nano, micro, tiny, small, base or big [default: by corpus size and adapter]
    #[arg(long, value_parser = choice::<Preset>)]
    preset: Option<Preset>;
    /// Seeds the initial weights, the order of the data, and dropout [default: 0]
    #[arg(long)]
    seed: Option<u64>;
    /// Work in short bursts, so that the desktop stays responsive
    #[arg(long)]
    #[serde(default)]
    gentle: bool;
    /// Skip the shader tuning that a run of over ten minutes starts with, once for each GPU driver
    #[arg(long)]
    #[serde(default)]
    no_tune: bool;

    /// Fine-tune this model: a folder, or a Hugging Face id
    #[arg(long, help_heading = "Fine-tuning", value_name = "MODEL")]
    from: Option<PathBuf>;
    /// The branch, tag or commit of that model on Hugging Face [default: main]
    #[arg(long, help_heading = "Fine-tuning", value_name = "REVISION")]
    revision: Option<String> => load.revision;
    /// Add the corpus's characters that the model cannot spell to its tokenizer and embedding
    #[arg(long, help_heading = "Fine-tuning")]
    #[serde(default)]
    extend_vocabulary: bool;
    /// Freeze that model and train LoRA adapters of this rank, which are merged into the result
    #[arg(long, help_heading = "Fine-tuning", value_name = "RANK")]
    lora: Option<usize>;
    /// Text to put before each source, as T5 needs; it is stored with the model
    #[arg(long, help_heading = "Fine-tuning", value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>;

    /// The sources' language, for TMX, JSON Lines and multilingual models
    #[arg(long, help_heading = "Text", value_name = "CODE")]
    source_lang: Option<String>;
    /// The targets' language, for TMX, JSON Lines and multilingual models
    #[arg(long, help_heading = "Text", value_name = "CODE")]
    target_lang: Option<String>;
    /// How both sides are split into tokens [default: bpe]
    #[arg(long, help_heading = "Text", value_name = "bpe|chars|words", value_parser = choice::<TokenizerKind>)]
    tokenizer: Option<TokenizerKind> => source_tokenizer, target_tokenizer;
    /// How sources are split into tokens; overrides --tokenizer
    #[arg(long, help_heading = "Text", value_name = "KIND", value_parser = choice::<TokenizerKind>)]
    source_tokenizer: Option<TokenizerKind>;
    /// How targets are split into tokens; overrides --tokenizer
    #[arg(long, help_heading = "Text", value_name = "KIND", value_parser = choice::<TokenizerKind>)]
    target_tokenizer: Option<TokenizerKind>;
    /// The most tokens that a tokenizer learns
    #[arg(long, help_heading = "Text", value_name = "N")]
    vocab_size: Option<usize>;
    /// Drop pairs with more tokens than this on either side [default: 256; 1024 in fine-tuning]
    #[arg(long, help_heading = "Text", value_name = "N")]
    max_sentence_tokens: Option<usize>;

    /// The number of layers in both the encoder and the decoder
    #[arg(long, help_heading = "Model", value_name = "N")]
    layers: Option<usize> => encoder_layers, decoder_layers;
    /// The number of encoder layers
    #[arg(long, help_heading = "Model", value_name = "N")]
    encoder_layers: Option<usize>;
    /// The number of decoder layers
    #[arg(long, help_heading = "Model", value_name = "N")]
    decoder_layers: Option<usize>;
    /// The hidden size (d_model)
    #[arg(long, help_heading = "Model", value_name = "N")]
    width: Option<usize>;
    /// The inner size of each feed-forward network (d_ff)
    #[arg(long, help_heading = "Model", value_name = "N")]
    feed_forward: Option<usize>;
    /// The number of attention heads; it must divide the width
    #[arg(long, help_heading = "Model", value_name = "N")]
    heads: Option<usize>;
    /// Layer norm before or after each sub-layer
    #[arg(long, help_heading = "Model", value_name = "pre|post", value_parser = choice::<NormPlace>)]
    norm: Option<NormPlace>;

    /// The number of optimizer steps
    #[arg(long, help_heading = "Recipe", value_name = "N")]
    max_steps: Option<usize>;
    /// Measure the speed, and make as many steps as fit this time, such as 90s, 20m or 8h
    #[arg(long, help_heading = "Recipe", value_name = "TIME")]
    max_time: Option<Time>;
    /// Target tokens in each step, or text tokens in classifying; what does not fit the memory uses gradient accumulation
    #[arg(long, help_heading = "Recipe", value_name = "N")]
    batch_tokens: Option<usize>;
    /// The peak learning rate, reached at the end of the warm-up
    #[arg(long, help_heading = "Recipe", value_name = "RATE")]
    lr: Option<f32> => learning_rate;
    /// The number of steps over which the learning rate rises
    #[arg(long, help_heading = "Recipe", value_name = "STEPS")]
    warmup: Option<usize>;
    /// The learning-rate schedule after the warm-up
    #[arg(long, help_heading = "Recipe", value_name = "linear|inverse-sqrt", value_parser = choice::<LrSchedule>)]
    schedule: Option<LrSchedule>;
    /// The dropout rate on each sub-layer's output and on the embeddings
    #[arg(long, help_heading = "Recipe", value_name = "SHARE")]
    dropout: Option<f32>;
    /// The share of each target's probability that is spread over the vocabulary
    #[arg(long, help_heading = "Recipe", value_name = "SHARE")]
    label_smoothing: Option<f32>;
    /// Clip gradients to this norm; 0 for no clipping
    #[arg(long, help_heading = "Recipe", value_name = "NORM")]
    clip_norm: Option<f32>;
    /// The optimizer [default: adam]
    #[arg(long, help_heading = "Recipe", value_name = "adam|adamw|muon", value_parser = choice::<Optimizer>)]
    optimizer: Option<Optimizer>;
    /// Decoupled weight decay on the layers' matrices [default: 0.01 for adamw, 0 for muon]
    #[arg(long, help_heading = "Recipe", value_name = "RATE")]
    weight_decay: Option<f32>;
    /// Mixed stores activations in f16, to save memory and use a GPU's matrix units [default: f32]
    #[arg(long, help_heading = "Recipe", value_name = "f32|mixed", value_parser = choice::<Precision>)]
    precision: Option<Precision>;

    /// The number of steps between validations [default: a fifth of the run, from 50 to 2000]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "STEPS")]
    validate_every: Option<usize>;
    /// How BLEU splits words [default: zh for Chinese targets, char for other scripts without spaces, or else 13a]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "13a|none|zh|char", value_parser = choice::<BleuTokenizer>)]
    tokenize: Option<BleuTokenizer> => bleu_tokenizer;
    /// Stop early after this many validations without a lower loss; 0 for never [default: 0; 3 in fine-tuning]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "N")]
    patience: Option<usize>;
    /// Also validate the average of the last N snapshots of the weights; 0 for none
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "N")]
    average: Option<usize>;
    /// Keep the final model, or the average if there is one, instead of the one that validates best
    #[arg(long, help_heading = "Validation and checkpoints")]
    #[serde(default)]
    keep_last: bool;
    /// The number of steps between checkpoints [default: five minutes' worth]
    #[arg(long, help_heading = "Validation and checkpoints", value_name = "STEPS")]
    save_every: Option<usize>;
}

/// A duration with units, such as `20m`, or a number of seconds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Time(Duration);

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        time.0
    }
}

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
}
