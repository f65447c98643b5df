//! Which languages a model can be asked for, and how a request for one reaches the model.
//!
//! M2M100 and NLLB take language tokens. A multilingual Marian model takes a tag such as `>>de<<`
//! before the source. T5 takes a prefix that its config names. Other models have one fixed pair of
//! languages, or none that they state. A language that would change nothing is refused.

use serde_json::Value;

use super::file_names::TOKENIZER_CONFIG;
use super::model::Model;
use super::prompt::Prompt;
use crate::error::{Error, Result};
use crate::text::{is_single_language, same_language};

/// The most choices that an error lists.
const MAX_CHOICES: usize = 16;

/// One entry of T5's `task_specific_params`.
struct Task {
    prefix: String,
    /// The source and the target language, if the task is a translation.
    languages: Option<[String; 2]>,
}

/// The codes that a model accepts, and the texts of which it expects one before each input.
#[derive(Default)]
pub(super) struct Languages {
    pub sources: Vec<String>,
    pub targets: Vec<String>,
    pub input_prefixes: Vec<String>,
}

impl Model {
    /// Fills in what a caller left out from the stored prompt, and turns the caller's languages into
    /// the form that the model takes.
    pub fn resolve_prompt(&self, requested: Prompt) -> Result<Prompt> {
        let stored = self.prompt.clone();
        let mut prompt = Prompt {
            prefix: requested.prefix.clone().or(stored.prefix),
            source_lang: requested.source_lang.clone().or(stored.source_lang),
            target_lang: requested.target_lang.clone().or(stored.target_lang),
        };
        let asks_for_language = requested.source_lang.is_some() || requested.target_lang.is_some();
        if !asks_for_language || self.tokenizers.source.has_languages() {
            return Ok(prompt);
        }

        let Languages { sources, targets, .. } = self.languages();
        // A model whose source is a group of languages recognises each of them by itself.
        let reads_many = sources.is_empty() && self.stated_language("source_lang").is_some();
        if let Some(source) = requested.source_lang.as_ref().filter(|_| !reads_many) {
            choose("source_lang", source, &sources)?;
        }
        let Some(target) = &requested.target_lang else { return Ok(prompt) };
        let target = choose("target_lang", target, &targets)?;
        prompt.target_lang = Some(target.into());

        if let Some(of_task) = self.translation_prefix(requested.source_lang.as_deref(), target) {
            let prefix = prompt.prefix.get_or_insert_with(|| of_task.clone());
            if prefix.trim() != of_task.trim() {
                return Err(Error::Setting(format!(
                    "`target_lang` means the prefix {of_task:?} for this model, and `prefix` is \
                     {prefix:?}; give only one of them"
                )));
            }
        } else if requested.prefix.is_none()
            && let Some(prefix) = &mut prompt.prefix
            && let Some((_, rest)) = prefix.strip_prefix(">>").and_then(|tag| tag.split_once("<< "))
        {
            // An exported Marian model has its default tag in its prefix.
            *prefix = rest.into();
        }
        Ok(prompt)
    }

    /// The prefix that tells T5 to translate between these languages, if its config names one.
    pub fn translation_prefix(&self, source: Option<&str>, target: &str) -> Option<String> {
        let Languages { targets, .. } = self.languages();
        let target = choose("target_lang", target, &targets).ok()?;
        let is_wanted = |[from, to]: &[String; 2]| {
            to == target && source.is_none_or(|code| same_language(code, from))
        };
        let mut tasks = self.tasks().into_iter();
        tasks.find(|task| task.languages.as_ref().is_some_and(is_wanted)).map(|task| task.prefix)
    }

    /// The prefixes of all of T5's tasks. Other families have none.
    pub fn task_prefixes(&self) -> Vec<String> {
        self.tasks().into_iter().map(|task| task.prefix).collect()
    }

    pub(super) fn languages(&self) -> Languages {
        let tokenizer = &self.tokenizers.source;
        if tokenizer.has_languages() {
            let codes = tokenizer.language_codes();
            return Languages { sources: codes.clone(), targets: codes, ..Languages::default() };
        }
        let fixed = |stored: &Option<String>, key| {
            let stated = || self.stated_language(key).filter(|code| is_single_language(code));
            Vec::from_iter(stored.clone().or_else(stated))
        };
        let mut languages = Languages {
            sources: fixed(&self.prompt.source_lang, "source_lang"),
            targets: fixed(&self.prompt.target_lang, "target_lang"),
            input_prefixes: Vec::new(),
        };
        let tags = tokenizer.language_tags();
        if !tags.is_empty() {
            languages.input_prefixes = tags.iter().map(|tag| format!(">>{tag}<< ")).collect();
            languages.targets = tags;
        }
        for task in self.tasks() {
            languages.input_prefixes.push(task.prefix);
            if let Some([source, target]) = task.languages {
                languages.sources.push(source);
                languages.targets.push(target);
            }
        }
        for codes in [&mut languages.sources, &mut languages.targets] {
            codes.sort();
            codes.dedup();
        }
        languages
    }

    /// A language that `tokenizer_config.json` names, as OPUS-MT's and our exports' do.
    fn stated_language(&self, key: &str) -> Option<String> {
        let config: Value = self.origin.as_ref()?.files.json(TOKENIZER_CONFIG).ok()?;
        config[key].as_str().map(String::from)
    }

    /// The tasks that the model still does. Fine-tuning it for one language or prefix ends the others.
    fn tasks(&self) -> Vec<Task> {
        let origin = self.origin.as_ref().filter(|_| self.prompt.target_lang.is_none());
        let tasks =
            origin.and_then(|origin| origin.config.json["task_specific_params"].as_object());
        let is_kept = |prefix: &&str| {
            !prefix.trim().is_empty() && self.prompt.prefix.as_ref().is_none_or(|own| own == prefix)
        };
        let task = |(name, settings): (&String, &Value)| {
            let pair = name.strip_prefix("translation_").and_then(|pair| pair.split_once("_to_"));
            let prefix = settings["prefix"].as_str().filter(is_kept)?.into();
            Some(Task { prefix, languages: pair.map(|(from, to)| [from.into(), to.into()]) })
        };
        tasks.into_iter().flatten().filter_map(task).collect()
    }
}

/// The choice that `code` names: itself, or the only one that is the same language.
fn choose<'a>(setting: &str, code: &str, choices: &'a [String]) -> Result<&'a str> {
    if let Some(exact) = choices.iter().find(|choice| *choice == code) {
        return Ok(exact);
    }
    let (mut listed, others): (Vec<&str>, Vec<&str>) =
        choices.iter().map(String::as_str).partition(|choice| same_language(choice, code));
    match listed[..] {
        [only] => return Ok(only),
        [] => listed = others,
        _ => {}
    }
    let problem = match listed.len() {
        0 => "this model takes no language, so it would change nothing; leave it out".into(),
        1..=MAX_CHOICES => format!("this model takes only {}", listed.join(", ")),
        count => format!(
            "must be one of this model's {count} codes, such as {}",
            listed[..MAX_CHOICES].join(", ")
        ),
    };
    Err(Error::Setting(format!("`{setting}` is {code:?}, but {problem}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::NormPlace;
    use crate::pretrained::file_names::CONFIG;
    use crate::pretrained::tests::{
        edit_json, hugging_face, load, own, prompt, saved, with_tokenizer,
    };
    use crate::text::TokenizerKind::Chars;

    /// The text that a request puts before each source, or its error.
    fn prefix_for(model: &Model, [prefix, source, target]: [&str; 3]) -> String {
        let resolved = model.resolve_prompt(prompt(prefix, source, target));
        let applied = resolved.and_then(|prompt| {
            prompt.apply(&mut model.tokenizers.clone(), &mut model.generation.clone())
        });
        applied.unwrap_or_else(|error| error.to_string())
    }

    fn exported(model: &Model) -> Model {
        let out = tempfile::tempdir().unwrap();
        crate::export(saved(model), &out, &Default::default()).unwrap();
        load(out.path()).unwrap().into_model()
    }

    #[test]
    fn a_target_language_picks_one_of_t5s_prefixes() {
        let folder = hugging_face("t5");
        edit_json(&folder.path().join(CONFIG), |json| {
            json["task_specific_params"] = json!({
                "summarization": {"prefix": "sum: "},
                "translation_en_to_de": {"prefix": "German: "},
                "translation_en_to_fr": {"prefix": "French: "},
            })
        });
        let mut model = load(folder.path()).unwrap().into_model();
        assert_eq!(prefix_for(&model, ["", "", ""]), "");
        assert_eq!(prefix_for(&model, ["", "", "fr"]), "French: ");
        assert_eq!(prefix_for(&model, ["French:", "en-GB", "fra_Latn"]), "French:");
        assert!(prefix_for(&model, ["", "", "es"]).ends_with("takes only de, fr"));
        assert!(prefix_for(&model, ["", "de", "fr"]).ends_with("takes only en"));
        assert!(prefix_for(&model, ["German: ", "", "fr"]).contains("give only one"));
        assert_eq!(model.languages().input_prefixes, ["sum: ", "German: ", "French: "]);

        // Fine-tuned without a prefix, it must not get one now.
        model.prompt = prompt("", "en", "fr");
        assert_eq!(prefix_for(&model, ["", "", "fr"]), "");
        assert!(prefix_for(&model, ["", "", "de"]).ends_with("takes only fr"));
    }

    #[test]
    fn a_regional_code_picks_its_own_task_before_that_of_its_language() {
        let folder = hugging_face("t5");
        edit_json(&folder.path().join(CONFIG), |json| {
            json["task_specific_params"] = json!({
                "translation_en_to_pt": {"prefix": "Portuguese: "},
                "translation_en_to_pt-BR": {"prefix": "Brazilian: "},
            })
        });
        let model = load(folder.path()).unwrap().into_model();
        assert_eq!(prefix_for(&model, ["", "", "pt"]), "Portuguese: ");
        assert_eq!(prefix_for(&model, ["", "", "pt-BR"]), "Brazilian: ");
    }

    #[test]
    fn a_model_of_one_pair_takes_only_that_pair() {
        let folder = hugging_face("marian");
        let unstated = load(folder.path()).unwrap().into_model();
        assert!(prefix_for(&unstated, ["", "", "de"]).contains("takes no language"));
        edit_json(&folder.path().join(TOKENIZER_CONFIG), |json| {
            json["source_lang"] = "eng".into();
            json["target_lang"] = "deu".into();
        });
        let marian = load(folder.path()).unwrap().into_model();
        let ours = Model { prompt: prompt("", "eng", "deu"), ..own(NormPlace::Pre, 6, [Chars; 2]) };
        for model in [&exported(&ours), &ours, &marian] {
            assert_eq!(prefix_for(model, ["", "en", "de"]), "");
            assert!(prefix_for(model, ["", "en", "fr"]).ends_with("takes only deu"));
            assert!(prefix_for(model, ["", "de", ""]).ends_with("takes only eng"));
        }
    }

    #[test]
    fn an_export_keeps_its_prefix_and_a_language_replaces_its_tag() {
        let model =
            Model { prompt: prompt("say: ", "", "de"), ..with_tokenizer("marian", "marian") };
        for model in [&exported(&model), &model] {
            assert_eq!(prefix_for(model, ["", "", ""]), ">>de<< say: ");
            assert_eq!(prefix_for(model, ["", "", "German"]), ">>de<< say: ");
            assert!(prefix_for(model, ["", "", "xx"]).ends_with("takes only de"));
        }
        let exported_for_french = Model { prompt: prompt(">>fr<< say: ", "", ""), ..model };
        assert_eq!(prefix_for(&exported_for_french, ["", "", "de"]), ">>de<< say: ");
    }
}
