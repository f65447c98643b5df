//! How a model says that it should be decoded. The meanings are those of `transformers`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::settings::Settings;
use crate::error::Result;
use crate::model::ModelConfig;
use crate::text::END;

pub(super) const GENERATION_CONFIG: &str = "generation_config.json";

/// `transformers` used to write its own default `max_length` into every config. It says nothing of
/// the model, and would cut ordinary sentences short.
const OLD_DEFAULT_LENGTH: Length = Length::Whole(20);

/// When a beam search that has enough finished outputs gives up on its unfinished ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stopping {
    AtOnce,
    /// Once none would beat them by ending now.
    WhenBehind,
    /// Once none could beat them at any length.
    WhenHopeless,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Generation {
    pub ends: Vec<u32>,
    pub beams: usize,
    pub length_penalty: f32,
    pub stopping: Stopping,
    pub samples: bool,
    pub temperature: f32,
    pub top_k: usize,
    pub top_p: f32,
    pub repetition_penalty: f32,
    pub no_repeat_ngram: usize,
    /// Each one's last token is banned after the others.
    pub banned: Vec<Vec<u32>>,
    pub forced_first: Option<u32>,
    pub forced_last: Option<u32>,
    pub renormalise: bool,
    pub longest: Option<Length>,
    pub shortest: Option<Length>,
    /// Without `longest`, an output may have this many tokens for each source token, and some more.
    pub length_ratio: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    Generated(usize),
    /// The start token or the prompt included.
    Whole(usize),
}

impl Length {
    pub fn generated(self, given: usize) -> usize {
        match self {
            Self::Generated(tokens) => tokens,
            Self::Whole(tokens) => tokens.saturating_sub(given),
        }
    }
}

/// Our own models'.
impl Default for Generation {
    fn default() -> Self {
        Self {
            ends: vec![END],
            beams: 1,
            length_penalty: 1.0,
            stopping: Stopping::WhenBehind,
            samples: false,
            temperature: 1.0,
            top_k: 50,
            top_p: 1.0,
            repetition_penalty: 1.0,
            no_repeat_ngram: 0,
            banned: Vec::new(),
            forced_first: None,
            forced_last: None,
            renormalise: false,
            longest: None,
            shortest: None,
            length_ratio: 3.0,
        }
    }
}

/// The settings that would change an output and that we do not honour, each with its idle value.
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

impl Generation {
    /// The tokens that every output may have, however short its source.
    const FREE_TOKENS: usize = 16;

    /// Reads `generation_config.json` or, where there is none, the same keys of `config.json`.
    pub(super) fn read(
        config_file: &Settings,
        config: &mut ModelConfig,
        usual_end: Option<u32>,
    ) -> Result<Self> {
        let own_file = Settings::read_if_present(config_file.folder().join(GENERATION_CONFIG))?;
        let file = own_file.as_ref().unwrap_or(config_file);
        config.start_token = file.optional("decoder_start_token_id")?.or(config.start_token);
        let mut ends = ids(config_file, "eos_token_id")?;
        if ends.is_empty() {
            ends.extend(usual_end);
        }
        let mut generation = Self::parse(file, ends, config)?;
        generation.longest.take_if(|longest| *longest == OLD_DEFAULT_LENGTH);
        Ok(generation)
    }

    /// `usual_ends` stand in where the file names no end token.
    pub(super) fn parse(
        file: &Settings,
        usual_ends: Vec<u32>,
        config: &ModelConfig,
    ) -> Result<Self> {
        warn_of_unsupported(file);
        let default = Self::default();
        let length = |generated, whole| -> Result<_> {
            Ok(file
                .optional(generated)?
                .map(Length::Generated)
                .or(file.optional(whole)?.map(Length::Whole)))
        };
        let ends =
            Some(ids(file, "eos_token_id")?).filter(|ends| !ends.is_empty()).unwrap_or(usual_ends);
        let mut banned: Vec<Vec<u32>> = file.or("bad_words_ids", Vec::new())?;
        banned.retain(|words| {
            !matches!(words[..], [only] if ends.contains(&only)) && !words.is_empty()
        });
        banned.extend(ids(file, "suppress_tokens")?.into_iter().map(|id| vec![id]));

        let generation = Self {
            ends,
            beams: file.or("num_beams", default.beams)?,
            length_penalty: file.or("length_penalty", default.length_penalty)?,
            stopping: match &file.json["early_stopping"] {
                Value::Bool(true) => Stopping::AtOnce,
                never if never == "never" => Stopping::WhenHopeless,
                _ => default.stopping,
            },
            samples: file.or("do_sample", default.samples)?,
            temperature: file.or("temperature", default.temperature)?,
            top_k: file.or("top_k", default.top_k)?,
            top_p: file.or("top_p", default.top_p)?,
            repetition_penalty: file.or("repetition_penalty", default.repetition_penalty)?,
            no_repeat_ngram: file.or("no_repeat_ngram_size", default.no_repeat_ngram)?,
            banned,
            forced_first: file.optional("forced_bos_token_id")?,
            forced_last: ids(file, "forced_eos_token_id")?.first().copied(),
            renormalise: file.or("renormalize_logits", default.renormalise)?,
            longest: length("max_new_tokens", "max_length")?,
            shortest: length("min_new_tokens", "min_length")?,
            ..default
        };
        let forced = [generation.forced_first, generation.forced_last].into_iter().flatten();
        match forced.max().filter(|&id| id as usize >= config.vocab_size) {
            Some(id) => {
                Err(file.refuse(format!("the forced token {id} is outside the vocabulary")))
            }
            None => Ok(generation),
        }
    }

    /// What [`parse`](Self::parse) reads: the end tokens, and whatever is not at its default.
    pub(super) fn to_json(&self) -> Map<String, Value> {
        let (mut all, defaults) = (self.every_key(), Self::default().every_key());
        all.retain(|key, value| key == "eos_token_id" || defaults[key] != *value);
        all
    }

    /// Takes what is about decoding out of a `config.json`, where old models keep it.
    pub(super) fn remove_from(config: &mut Map<String, Value>) {
        let keys = Self::default().every_key().into_iter().chain(unsupported());
        keys.filter(|(key, _)| key != "eos_token_id")
            .for_each(|(key, _)| drop(config.remove(&key)));
    }

    fn every_key(&self) -> Map<String, Value> {
        // 0.6 is then written as 0.6, and not as the f64 that the f32 equals.
        let short = |number: f32| number.to_string().parse::<f64>().ok();
        let either = |length| match length {
            Some(Length::Generated(tokens)) => (Some(tokens), None),
            Some(Length::Whole(tokens)) => (None, Some(tokens)),
            None => (None, None),
        };
        let (longest, shortest) = (either(self.longest), either(self.shortest));
        // `transformers` lets an end token through `bad_words_ids`.
        let (suppressed, bad_words): (Vec<_>, Vec<_>) = self
            .banned
            .iter()
            .cloned()
            .partition(|words| matches!(words[..], [only] if self.ends.contains(&only)));
        let keys = [
            ("eos_token_id", if let [end] = self.ends[..] { json!(end) } else { json!(self.ends) }),
            ("num_beams", json!(self.beams)),
            ("length_penalty", json!(short(self.length_penalty))),
            (
                "early_stopping",
                match self.stopping {
                    Stopping::AtOnce => json!(true),
                    Stopping::WhenBehind => json!(false),
                    Stopping::WhenHopeless => json!("never"),
                },
            ),
            ("do_sample", json!(self.samples)),
            ("temperature", json!(short(self.temperature))),
            ("top_k", json!(self.top_k)),
            ("top_p", json!(short(self.top_p))),
            ("repetition_penalty", json!(short(self.repetition_penalty))),
            ("no_repeat_ngram_size", json!(self.no_repeat_ngram)),
            ("bad_words_ids", json!(bad_words)),
            ("suppress_tokens", json!(suppressed.concat())),
            ("forced_bos_token_id", json!(self.forced_first)),
            ("forced_eos_token_id", json!(self.forced_last)),
            ("renormalize_logits", json!(self.renormalise)),
            ("max_new_tokens", json!(longest.0)),
            ("max_length", json!(longest.1)),
            ("min_new_tokens", json!(shortest.0)),
            ("min_length", json!(shortest.1)),
        ];
        keys.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }

    /// The length ratio that lets all but the oddest thousandth of these pairs' targets through.
    pub fn length_ratio_for(lengths: impl Iterator<Item = [usize; 2]>) -> f32 {
        let ratio = |[source, target]: [usize; 2]| {
            target.saturating_sub(Self::FREE_TOKENS / 2) as f32 / source as f32
        };
        let mut ratios: Vec<_> = lengths.map(ratio).collect();
        let high = ratios.len() * 999 / 1000;
        ratios.select_nth_unstable_by(high, f32::total_cmp).1.ceil().max(2.0)
    }

    /// The most tokens to generate for a source of this length, after `given` tokens.
    pub fn limit(&self, source_tokens: usize, given: usize) -> usize {
        let by_source =
            Self::FREE_TOKENS.saturating_add((self.length_ratio * source_tokens as f32) as usize);
        self.longest.map_or(by_source, |longest| longest.generated(given))
    }
}

fn unsupported() -> Map<String, Value> {
    serde_json::from_str(UNSUPPORTED).expect("it is JSON")
}

fn warn_of_unsupported(file: &Settings) {
    for (key, idle) in unsupported() {
        let value = &file.json[&key];
        if !(value.is_null()
            || *value == idle
            || (idle.is_number() && value.as_f64() == idle.as_f64()))
        {
            log::warn!("{}: wgformer does not honour {key} = {value}", file.path.display());
        }
    }
}
