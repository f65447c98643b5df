//! LibreTranslate's `/translate` and `/languages`.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde_json::{Value, json};
use wgformer::{TranslateOptions, Translation, Translator, language_tag};

use super::errors::{ApiError, TEXT_IS_UNKNOWN, with_warnings};
use super::fields::Fields;
use super::guards::bearer_key;
use super::models::choose;
use super::state::Shared;
use crate::Outcome;

const MAX_ALTERNATIVES: usize = 15;
/// Each beam has its own key/value cache, so a longer line gets no alternatives.
const MAX_BYTES_FOR_ALTERNATIVES: usize = 2_000;
/// Each line break, end of a sentence or tag can start another sequence to decode.
const MAX_BREAKS: usize = 20_000;

pub struct ServedTranslator {
    translator: Translator,
    /// The flags' settings, without languages.
    options: TranslateOptions,
    /// The source languages, and the target languages. If a side has none, it accepts any.
    languages: [Vec<Language>; 2],
}

struct Language {
    /// As the API names it.
    tag: String,
    /// As the model does. `None` if it takes no language.
    code: Option<String>,
}

impl ServedTranslator {
    /// The language flags choose among a model's languages, or name those of a model that states none.
    pub fn new(name: &str, translator: Translator, flags: &TranslateOptions) -> Outcome<Self> {
        let info = translator.model_info();
        let mut options = flags.clone();
        // A model that was fine-tuned for one pair serves only that.
        let source = options.source_lang.take().or(info.source_lang);
        let target = options.target_lang.take().or(info.target_lang);
        let mut target_codes = info.target_languages;
        // T5's prefix chooses one of its languages, or another task.
        if options.prefix.is_some() {
            target_codes
                .retain(|code| translator.tokenize("", &options.clone().target_lang(code)).is_ok());
        }
        let side = |codes: Vec<String>, flag: Option<String>| -> Outcome<_> {
            let mut languages = Vec::from_iter(
                codes
                    .into_iter()
                    .map(|code| Language { tag: language_tag(&code), code: Some(code) }),
            );
            let Some(flag) = flag else { return Ok(languages) };
            if languages.is_empty() {
                return Ok(vec![Language { tag: language_tag(&flag), code: None }]);
            }
            let index = find(&languages, &flag).ok_or_else(|| {
                crate::Failure::BadInput(format!("{name} lacks the language {flag:?}"))
            })?;
            Ok(vec![languages.swap_remove(index)])
        };
        let languages = [side(info.source_languages, source)?, side(target_codes, target)?];
        if languages.iter().any(Vec::is_empty) {
            log::warn!(
                "{name} does not state its languages, so /languages cannot list it; --source-lang and --target-lang name them"
            );
        }
        // Wrong flags should end the command, and not fail each request.
        let mut trial = options.clone();
        trial.target_lang = languages[1].first().and_then(|language| language.code.clone());
        translator.tokenize("", &trial)?;
        Ok(Self { translator, options, languages })
    }

    /// The options for these languages, if it has them. `auto` fits a model with one source language.
    fn options_for(&self, wanted: [&str; 2]) -> Option<TranslateOptions> {
        let code = |side: usize| match &self.languages[side][..] {
            [] => Some(None),
            [only] if side == 0 && wanted[0] == "auto" => Some(only.code.clone()),
            languages => Some(languages[find(languages, wanted[side])?].code.clone()),
        };
        let mut options = self.options.clone();
        options.source_lang = code(0)?;
        options.target_lang = code(1)?;
        Some(options)
    }
}

fn find(languages: &[Language], wanted: &str) -> Option<usize> {
    // LibreTranslate has its own codes for traditional Chinese and Brazilian Portuguese.
    let tag = match wanted {
        "zt" => "zh-Hant".into(),
        "pb" => "pt".into(),
        _ => language_tag(wanted),
    };
    let without_script = |tag: &str| tag.trim_end_matches("-Hans").to_owned();
    let exact = languages.iter().position(|each| each.code.as_deref() == Some(wanted));
    exact.or_else(|| {
        languages.iter().position(|each| without_script(&each.tag) == without_script(&tag))
    })
}

pub async fn languages(State(server): Shared) -> Json<Value> {
    let mut targets_of = BTreeMap::<&str, BTreeSet<&str>>::new();
    for served in &server.models.translators {
        let [sources, targets] =
            served.model.languages.each_ref().map(|side| side.iter().map(|each| each.tag.as_str()));
        for source in sources {
            targets_of
                .entry(source)
                .or_default()
                .extend(targets.clone().filter(|&target| target != source));
        }
        for target in targets {
            targets_of.entry(target).or_default();
        }
    }
    let describe = |(tag, targets): (&str, _)| {
        let (code, script) = tag.split_once('-').unwrap_or((tag, ""));
        let language =
            isolang::Language::from_639_1(code).or_else(|| isolang::Language::from_639_3(code));
        let name = language.map_or(tag, |language| language.to_name());
        let name = if script == "Hant" { format!("{name} (traditional)") } else { name.into() };
        json!({"code": tag, "name": name, "targets": targets})
    };
    Json(targets_of.into_iter().map(describe).collect())
}

pub async fn translate(
    State(server): Shared,
    headers: HeaderMap,
    fields: Fields,
) -> Result<Response, ApiError> {
    if !server.accepts_key(fields.text("api_key")?) && !server.accepts_key(bearer_key(&headers)) {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "the API key is missing or wrong; send it as \"api_key\"",
        ));
    }
    let texts = fields.texts("q")?;
    let [source, target] = [fields.required_text("source")?, fields.required_text("target")?];
    let is_html = fields.choice("format", &["text", "html"])? == "html";
    let alternatives = fields.count("alternatives")?.unwrap_or(0);
    if alternatives > MAX_ALTERNATIVES {
        return Err(ApiError::bad_request(format!(
            "\"alternatives\" is over the limit of {MAX_ALTERNATIVES}"
        )));
    }
    let breaks =
        texts.iter().map(|text| text.matches(['\n', '\t', '<', '.', '!', '?', '。']).count());
    if breaks.sum::<usize>() > MAX_BREAKS {
        return Err(ApiError::too_large(format!(
            "\"q\" is over the limit of {MAX_BREAKS} lines, sentences and tags"
        )));
    }
    let mut candidates = Vec::from_iter(&server.models.translators);
    if fields.text("model")?.is_some() {
        candidates = vec![choose(&server.models.translators, "translator", &fields)?];
    }
    let candidates = candidates
        .iter()
        .filter_map(|each| Some((&each.model, each.model.options_for([source, target])?)));
    // A model that states the languages comes before one that accepts any.
    let unstated = |(served, _): &(&ServedTranslator, _)| {
        served.languages.iter().filter(|side| side.is_empty()).count()
    };
    let Some((served, mut options)) = candidates.min_by_key(unstated) else {
        let advice = if source == "auto" {
            "languages are not detected, so name the source"
        } else {
            "see /languages"
        };
        return Err(ApiError::bad_request(format!(
            "{source:.40} to {target:.40} is not supported; {advice}"
        )));
    };
    options.keep_markup |= is_html;
    let translator = &served.translator;
    let (lines, texts) = Text::split_all(&texts, options.keep_markup);
    // Alternatives are of a whole line. Tags can hide the ends of its sentences.
    let is_one_sentence = |line: &&str| {
        line.len() <= MAX_BYTES_FOR_ALTERNATIVES
            && !translator.suggests_splitting(line, &options)
            && !(options.keep_markup && line.trim_end_matches(|each| each != '.').contains(".<"))
    };
    let gives_alternatives = alternatives > 0 && lines.iter().all(is_one_sentence);
    if gives_alternatives {
        options.n_best = Some(alternatives + 1);
        options.beam = options.beam.map(|beam| beam.max(alternatives + 1));
    } else {
        // Every text is split alike, unless the model summarises or continues texts.
        options.split_sentences = translator.suggests_splitting("It is. It is.", &options);
    }
    let translations = translator.translate_async(&lines, &options).await?;
    let tokens = |count: fn(&Translation) -> usize| translations.iter().map(count).sum();
    server
        .metrics
        .count_tokens(tokens(|each| each.input_tokens), tokens(|each| each.token_ids.len()));

    let one_or_list = |values: Vec<Value>| match fields.get("q").is_some_and(Value::is_array) {
        true => Value::from(values),
        false => values.into_iter().next().unwrap_or_default(),
    };
    let mut rest = &translations[..];
    let versions = Vec::from_iter(texts.iter().map(|text| text.versions(&mut rest, alternatives)));
    let mut body =
        json!({"translatedText": one_or_list(versions.iter().map(|all| json!(all[0])).collect())});
    if alternatives > 0 {
        body["alternatives"] = one_or_list(versions.iter().map(|all| json!(all[1..])).collect());
    }
    if let ("auto", [only]) = (source, &served.languages[0][..]) {
        // It is assumed, and not detected.
        body["detectedLanguage"] =
            one_or_list(vec![json!({"language": only.tag, "confidence": 0}); texts.len()]);
    }
    let any = |test: fn(&Translation) -> bool| translations.iter().any(test);
    let warnings = [
        (any(|each| each.cut_off), "an output was cut off at its length limit"),
        (
            any(|each| !each.unknown_input.is_empty() || each.unknown_output_tokens > 0),
            TEXT_IS_UNKNOWN,
        ),
        (
            any(|each| each.terms.iter().any(|term| !term.used)),
            "an output lacks a term of the glossary",
        ),
        (
            alternatives > 0 && !gives_alternatives,
            "a request with a long line, or one of several sentences, gets no alternatives",
        ),
    ];
    Ok(with_warnings(Json(body), &warnings))
}

/// The white space before and after each line of a text, which is translated without it.
struct Text<'a>(Vec<[&'a str; 2]>);

impl<'a> Text<'a> {
    /// Also returns the lines of all the texts. The library divides a text with markup itself.
    fn split_all(texts: &[&'a str], has_markup: bool) -> (Vec<&'a str>, Vec<Self>) {
        let mut lines = Vec::new();
        let mut split = |text: &&'a str| {
            let margins = text.split_inclusive(|each| each == '\n' && !has_markup).map(|line| {
                let (before, rest) = line.split_at(line.len() - line.trim_start().len());
                let (words, after) = rest.split_at(rest.trim_end().len());
                lines.push(words);
                [before, after]
            });
            Self(margins.collect())
        };
        let texts = texts.iter().map(&mut split).collect();
        (lines, texts)
    }

    /// Takes its lines' translations, and gives its best translation and then the distinct others.
    fn versions(&self, translations: &mut &[Translation], alternatives: usize) -> Vec<String> {
        let own = translations.split_off(..self.0.len()).unwrap_or_default();
        let mut versions = Vec::new();
        for rank in 0..=alternatives {
            let line = |([before, after], best): (&[&str; 2], &Translation)| {
                let other = rank.checked_sub(1).and_then(|index| best.alternatives.get(index));
                format!("{before}{}{after}", other.unwrap_or(best).text)
            };
            let version: String = self.0.iter().zip(own).map(line).collect();
            if !versions.contains(&version) {
                versions.push(version);
            }
        }
        versions
    }
}
