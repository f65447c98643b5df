//! A model's `generation_config.json`: its default decoding settings, as `transformers` defines them.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::file_names::GENERATION_CONFIG;
use super::settings::Settings;
use crate::error::Result;
use crate::files::ModelFiles;
use crate::model::ModelConfig;
use crate::text::END;

/// `transformers` used to write its own default `max_length` into every config. It says nothing of
/// the model, and would cut ordinary sentences short.
const OLD_DEFAULT_LENGTH: Length = Length::Total(20);

/// When a beam search that has `num_beams` finished hypotheses stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EarlyStopping {
    /// At once (`early_stopping=True`).
    Always,
    /// Once no unfinished beam would beat them by ending now (`False`).
    Heuristic,
    /// Once no unfinished beam could beat them at any length (`"never"`).
    Never,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GenerationConfig {
    pub eos_tokens: Vec<u32>,
    pub num_beams: usize,
    pub length_penalty: f32,
    pub early_stopping: EarlyStopping,
    pub do_sample: bool,
    pub temperature: f32,
    pub top_k: usize,
    pub top_p: f32,
    pub repetition_penalty: f32,
    pub no_repeat_ngram: usize,
    /// The last token of each may not follow its other tokens.
    pub bad_words: Vec<Vec<u32>>,
    pub forced_bos_token: Option<u32>,
    pub forced_eos_token: Option<u32>,
    pub renormalize_logits: bool,
    pub max_length: Option<Length>,
    pub min_length: Option<Length>,
    /// Without `max_length`, an output may have this many tokens for each source token, plus a few.
    pub length_ratio: f32,
}

/// A limit on an output's length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    /// It counts generated tokens, as `max_new_tokens` does.
    NewTokens(usize),
    /// It also counts the start token or the prompt, as `max_length` does.
    Total(usize),
}

impl Length {
    pub fn new_tokens(self, prompt_tokens: usize) -> usize {
        match self {
            Self::NewTokens(tokens) => tokens,
            Self::Total(tokens) => tokens.saturating_sub(prompt_tokens),
        }
    }
}

/// The settings of models that are trained from scratch.
impl Default for GenerationConfig {
    fn default() -> Self {
        Self {
            eos_tokens: vec![END],
            num_beams: 1,
            length_penalty: 1.0,
            early_stopping: EarlyStopping::Heuristic,
            do_sample: false,
            temperature: 1.0,
            top_k: 50,
            top_p: 1.0,
            repetition_penalty: 1.0,
            no_repeat_ngram: 0,
            bad_words: Vec::new(),
            forced_bos_token: None,
            forced_eos_token: None,
            renormalize_logits: false,
            max_length: None,
            min_length: None,
            length_ratio: 3.0,
        }
    }
}

/// The settings that would change an output and that we ignore, each with the value that has no effect.
const UNSUPPORTED: &str = r#"{
    "begin_suppress_tokens": [], "constraints": [], "diversity_penalty": 0, "dola_layers": null,
    "encoder_no_repeat_ngram_size": 0, "encoder_repetition_penalty": 1, "epsilon_cutoff": 0,
    "eta_cutoff": 0, "exponential_decay_length_penalty": null, "force_words_ids": [],
    "forced_decoder_ids": [], "guidance_scale": 1, "max_time": null, "min_p": 0, "num_beam_groups": 1,
    "num_return_sequences": 1, "penalty_alpha": 0, "sequence_bias": [], "stop_strings": [],
    "token_healing": false, "top_h": null, "typical_p": 1, "watermarking_config": null
}"#;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a token id or a list of them")]
enum Ids {
    One(u32),
    Several(Vec<u32>),
}

fn ids(file: &Settings, key: &str) -> Result<Vec<u32>> {
    Ok(match file.optional(key)? {
        None => Vec::new(),
        Some(Ids::One(id)) => vec![id],
        Some(Ids::Several(ids)) => ids,
    })
}

impl GenerationConfig {
    /// The tokens that every output may have, however short its source.
    const EXTRA_TOKENS: usize = 16;

    /// Reads `generation_config.json` or, where there is none, the same keys of `config.json`.
    pub(super) fn read(
        files: &ModelFiles,
        config_file: &Settings,
        config: &mut ModelConfig,
        default_eos_token: Option<u32>,
    ) -> Result<Self> {
        let own_file = Settings::read_if_present(files, GENERATION_CONFIG)?;
        let file = own_file.as_ref().unwrap_or(config_file);
        config.start_token = file.optional("decoder_start_token_id")?.or(config.start_token);
        let mut eos_tokens = ids(config_file, "eos_token_id")?;
        if eos_tokens.is_empty() {
            eos_tokens.extend(default_eos_token);
        }
        let mut generation = Self::parse(file, eos_tokens, config)?;
        generation.max_length.take_if(|max_length| *max_length == OLD_DEFAULT_LENGTH);
        Ok(generation)
    }

    /// `default_eos_tokens` are used where the file names no end token.
    pub(super) fn parse(
        file: &Settings,
        default_eos_tokens: Vec<u32>,
        config: &ModelConfig,
    ) -> Result<Self> {
        warn_of_unsupported(file, config);
        let default = Self::default();
        let length = |new_tokens_key, total_key| -> Result<_> {
            Ok(file
                .optional(new_tokens_key)?
                .map(Length::NewTokens)
                .or(file.optional(total_key)?.map(Length::Total)))
        };
        let eos_tokens = Some(ids(file, "eos_token_id")?)
            .filter(|eos_tokens| !eos_tokens.is_empty())
            .unwrap_or(default_eos_tokens);
        let mut bad_words: Vec<Vec<u32>> = file.or("bad_words_ids", Vec::new())?;
        bad_words.retain(|words| {
            !matches!(words[..], [only] if eos_tokens.contains(&only)) && !words.is_empty()
        });
        bad_words.extend(ids(file, "suppress_tokens")?.into_iter().map(|id| vec![id]));

        let generation = Self {
            eos_tokens,
            num_beams: file.or("num_beams", default.num_beams)?,
            length_penalty: file.or("length_penalty", default.length_penalty)?,
            early_stopping: match &file.json["early_stopping"] {
                Value::Bool(true) => EarlyStopping::Always,
                never if never == "never" => EarlyStopping::Never,
                _ => default.early_stopping,
            },
            do_sample: file.or("do_sample", default.do_sample)?,
            temperature: file.or("temperature", default.temperature)?,
            top_k: file.or("top_k", default.top_k)?,
            top_p: file.or("top_p", default.top_p)?,
            repetition_penalty: file.or("repetition_penalty", default.repetition_penalty)?,
            no_repeat_ngram: file.or("no_repeat_ngram_size", default.no_repeat_ngram)?,
            bad_words,
            forced_bos_token: file.optional("forced_bos_token_id")?,
            forced_eos_token: ids(file, "forced_eos_token_id")?.first().copied(),
            renormalize_logits: file.or("renormalize_logits", default.renormalize_logits)?,
            max_length: length("max_new_tokens", "max_length")?,
            min_length: length("min_new_tokens", "min_length")?,
            ..default
        };
        let forced =
            [generation.forced_bos_token, generation.forced_eos_token].into_iter().flatten();
        match forced.max().filter(|&id| id as usize >= config.vocab_size) {
            Some(id) => {
                Err(file.refuse(format!("the forced token {id} is outside the vocabulary")))
            }
            None => Ok(generation),
        }
    }

    /// The inverse of [`parse`](Self::parse). It writes the end tokens, and each value that is not a default.
    pub(super) fn to_json(&self) -> Map<String, Value> {
        let (mut all, defaults) = (self.every_key(), Self::default().every_key());
        all.retain(|key, value| key == "eos_token_id" || defaults[key] != *value);
        all
    }

    /// Removes the generation settings from a `config.json`, where old models keep them.
    pub(super) fn remove_from(config: &mut Map<String, Value>) {
        let keys = Self::default().every_key().into_iter().chain(unsupported());
        keys.filter(|(key, _)| key != "eos_token_id")
            .for_each(|(key, _)| drop(config.remove(&key)));
    }

    fn every_key(&self) -> Map<String, Value> {
        // 0.6 is then written as 0.6, and not as the f64 that the f32 equals.
        let short = |number: f32| number.to_string().parse::<f64>().ok();
        let either = |length| match length {
            Some(Length::NewTokens(tokens)) => (Some(tokens), None),
            Some(Length::Total(tokens)) => (None, Some(tokens)),
            None => (None, None),
        };
        let (max_length, min_length) = (either(self.max_length), either(self.min_length));
        // `transformers` ignores an end token in `bad_words_ids`, but not in `suppress_tokens`.
        let (suppressed, bad_words): (Vec<_>, Vec<_>) = self
            .bad_words
            .iter()
            .cloned()
            .partition(|words| matches!(words[..], [only] if self.eos_tokens.contains(&only)));
        let keys = [
            (
                "eos_token_id",
                if let [end] = self.eos_tokens[..] { json!(end) } else { json!(self.eos_tokens) },
            ),
            ("num_beams", json!(self.num_beams)),
            ("length_penalty", json!(short(self.length_penalty))),
            (
                "early_stopping",
                match self.early_stopping {
                    EarlyStopping::Always => json!(true),
                    EarlyStopping::Heuristic => json!(false),
                    EarlyStopping::Never => json!("never"),
                },
            ),
            ("do_sample", json!(self.do_sample)),
            ("temperature", json!(short(self.temperature))),
            ("top_k", json!(self.top_k)),
            ("top_p", json!(short(self.top_p))),
            ("repetition_penalty", json!(short(self.repetition_penalty))),
            ("no_repeat_ngram_size", json!(self.no_repeat_ngram)),
            ("bad_words_ids", json!(bad_words)),
            ("suppress_tokens", json!(suppressed.concat())),
            ("forced_bos_token_id", json!(self.forced_bos_token)),
            ("forced_eos_token_id", json!(self.forced_eos_token)),
            ("renormalize_logits", json!(self.renormalize_logits)),
            ("max_new_tokens", json!(max_length.0)),
            ("max_length", json!(max_length.1)),
            ("min_new_tokens", json!(min_length.0)),
            ("min_length", json!(min_length.1)),
        ];
        keys.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }

    /// The length ratio that is enough for 99.9% of these `[source, target]` lengths.
    pub fn length_ratio_for(lengths: impl Iterator<Item = [usize; 2]>) -> f32 {
        let ratio = |[source, target]: [usize; 2]| {
            target.saturating_sub(Self::EXTRA_TOKENS / 2) as f32 / source as f32
        };
        let mut ratios: Vec<_> = lengths.map(ratio).collect();
        let high = ratios.len() * 999 / 1000;
        ratios.select_nth_unstable_by(high, f32::total_cmp).1.ceil().max(2.0)
    }

    /// The most tokens to generate for a source of this length, where there is no `max_length`.
    pub fn default_max_new_tokens(&self, source_tokens: usize) -> usize {
        Self::EXTRA_TOKENS.saturating_add((self.length_ratio * source_tokens as f32) as usize)
    }
}

fn unsupported() -> Map<String, Value> {
    serde_json::from_str(UNSUPPORTED).expect("it is JSON")
}

fn warn_of_unsupported(file: &Settings, config: &ModelConfig) {
    let mut unsupported = unsupported();
    if config.mel_bins.is_some() {
        // `SpeechConfig` reads the first. The second has no effect on an output that must start with
        // a timestamp.
        unsupported.remove("forced_decoder_ids");
        unsupported.remove("begin_suppress_tokens");
    }
    for (key, neutral) in unsupported {
        let value = &file.json[&key];
        if !(value.is_null()
            || *value == neutral
            || (neutral.is_number() && value.as_f64() == neutral.as_f64()))
        {
            log::warn!("{}: wgformer does not honour {key} = {value}", file.path.display());
        }
    }
}
