//! What Whisper adds to `generation_config.json`: its language, task and timestamp tokens.

use std::collections::BTreeMap;

use super::file_names::{CONFIG, GENERATION_CONFIG, PREPROCESSOR_CONFIG};
use super::loading::read_architecture;
use super::options::Purpose;
use super::settings::Settings;
use crate::error::{Error, Result, note, require};
use crate::files::ModelFiles;
use crate::graph::{HOP_LENGTH, N_FFT, SAMPLE_RATE};
use crate::text::same_language;

const ENGLISH: &str = "en";
/// The value of `language` that asks for detection.
const AUTO: &str = "auto";
/// Whisper's codes and names that are not ISO 639-1's, each code with another spelling.
const ALIASES: [(&str, &str); 6] = [
    ("haw", "hawaiian"),
    ("ht", "haitian creole"),
    ("jw", "jv"),
    ("my", "myanmar"),
    ("nn", "nynorsk"),
    ("yue", "cantonese"),
];

pub(crate) struct SpeechConfig {
    /// The token of each language code, such as `de`. It is empty in an English-only model.
    pub languages: BTreeMap<String, u32>,
    /// The tokens of `transcribe` and `translate`. It is empty in an English-only model.
    tasks: BTreeMap<String, u32>,
    /// The language that a fine-tuned model was saved with, as a code or a name.
    default_language: Option<String>,
    pub translates_by_default: bool,
    /// `<|notimestamps|>`. It follows `<|nospeech|>`, and all later tokens are timestamps.
    no_timestamps: u32,
    /// The latest timestamp that a window's output may start with, counted from `<|0.00|>`.
    pub max_initial_timestamp_index: Option<u32>,
}

impl SpeechConfig {
    pub fn read(files: &ModelFiles) -> Result<Self> {
        let vocab_size = read_architecture(files, Purpose::Transcribing)?.vocab_size;
        if let Some(features) = Settings::read_if_present(files, PREPROCESSOR_CONFIG)? {
            features.only("sampling_rate", SAMPLE_RATE)?;
            features.only("hop_length", HOP_LENGTH)?;
            features.only("n_fft", N_FFT)?;
        }
        let name = if files.contains(GENERATION_CONFIG) { GENERATION_CONFIG } else { CONFIG };
        let file = Settings::read(files, name)?;
        let lacks_tokens = || {
            file.unsupported(format!(
                "it does not name Whisper's special tokens; copy {GENERATION_CONFIG} from the \
                 model that this one was fine-tuned from"
            ))
        };
        let no_timestamps: u32 =
            file.optional("no_timestamps_token_id")?.ok_or_else(lacks_tokens)?;
        let is_multilingual = file.or("is_multilingual", !file.json["lang_to_id"].is_null())?;
        let tokens = |key| -> Result<BTreeMap<String, u32>> {
            let listed = file.or(key, BTreeMap::<String, u32>::new())?;
            let listed = listed.into_iter().filter(|_| is_multilingual);
            Ok(listed.map(|(name, id)| (without_brackets(&name), id)).collect())
        };
        let languages = tokens("lang_to_id")?;
        let tasks = tokens("task_to_id")?;
        if is_multilingual && (languages.is_empty() || !tasks.contains_key("transcribe")) {
            return Err(lacks_tokens());
        }
        let are_in_order = no_timestamps > 0
            && u64::from(no_timestamps) + 1 < vocab_size as u64
            && languages.values().chain(tasks.values()).all(|&id| id < no_timestamps);
        if !are_in_order {
            return Err(file.refuse(
                "no_timestamps_token_id must come after the language and task tokens, and before \
                 the end of the vocabulary",
            ));
        }

        // Older files give the language and the task as tokens to force.
        let forced: Vec<(usize, Option<u32>)> = file.or("forced_decoder_ids", Vec::new())?;
        let default = |key, tokens: &BTreeMap<String, u32>| -> Result<_> {
            let is_forced = |id| forced.iter().any(|&(_, token)| token == Some(id));
            let forced =
                tokens.iter().find(|&(_, &id)| is_forced(id)).map(|(name, _)| name.clone());
            Ok(file.optional::<String>(key)?.map(|name| without_brackets(&name)).or(forced))
        };
        let default_language = default("language", &languages)?.filter(|_| is_multilingual);
        if let Some(language) = &default_language {
            note!(
                "{name} sets the language {language:?}, unless `language` gives another or {AUTO:?}"
            );
        }
        let translates_by_default =
            default("task", &tasks)?.is_some_and(|task| task == "translate");
        if translates_by_default {
            note!("{name} makes the model translate into English, unless `task` says otherwise");
        }
        Ok(Self {
            default_language,
            translates_by_default,
            max_initial_timestamp_index: file.optional("max_initial_timestamp_index")?,
            languages,
            tasks,
            no_timestamps,
        })
    }

    pub fn language_codes(&self) -> impl Iterator<Item = &str> {
        self.languages
            .keys()
            .map(String::as_str)
            .chain(self.languages.is_empty().then_some(ENGLISH))
    }

    /// The model's code for the wanted or the default language. `None` means that it must be detected.
    pub fn language_code(&self, wanted: Option<&str>) -> Result<Option<&str>> {
        let wanted = wanted.or(self.default_language.as_deref()).unwrap_or(AUTO);
        if wanted.eq_ignore_ascii_case(AUTO) {
            return Ok(self.languages.is_empty().then_some(ENGLISH));
        }
        let is_wanted = |code: &&str| {
            same_language(code, wanted)
                || ALIASES.iter().any(|(own, other)| own == code && same_language(other, wanted))
        };
        let exact = self.language_codes().find(|&code| code == wanted);
        exact.or_else(|| self.language_codes().find(is_wanted)).map(Some).ok_or_else(|| {
            let codes = Vec::from_iter(self.language_codes()).join(", ");
            Error::Setting(format!("`language` is {wanted:?}, but this model knows only {codes}"))
        })
    }

    /// An English-only model has no task token.
    pub fn task_token(&self, translates: bool) -> Result<Option<u32>> {
        let token = self.tasks.get(if translates { "translate" } else { "transcribe" }).copied();
        require!(
            token.is_some() || !translates,
            "`task` is translate, but this model only transcribes; choose a multilingual one"
        );
        Ok(token)
    }

    pub fn no_speech(&self) -> u32 {
        self.no_timestamps - 1
    }

    /// `<|0.00|>`
    pub fn first_timestamp(&self) -> u32 {
        self.no_timestamps + 1
    }
}

/// `<|de|>` gives `de`.
fn without_brackets(token: &str) -> String {
    token.trim_matches(['<', '|', '>']).into()
}
