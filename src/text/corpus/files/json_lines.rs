//! JSON Lines: an object on each line, with the texts at its top or under `translation`.

use std::borrow::Cow;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::file::CorpusFile;
use super::names::{self, quoted};
use crate::error::{Error, Result};
use crate::text::corpus::options::CorpusOptions;
use crate::text::corpus::summary::{OnRow, trim};

/// Keys are gathered from this many objects, since any one may lack a language.
const SAMPLE_OBJECTS: usize = 1_000;
const MAX_KEYS: usize = 1_000;
const NESTED: &str = "translation";

#[derive(Clone, Debug)]
pub(super) struct Layout {
    keys: [String; 2],
}

pub(super) fn detect_layout(file: &CorpusFile, options: &CorpusOptions) -> Result<Layout> {
    let (mut lines, mut objects, mut keys) = (file.lines(), 0, Vec::new());
    while objects < SAMPLE_OBJECTS
        && let Some((line, text)) = lines.advance()?
    {
        let Some(object) = parse(file, line, text)? else { continue };
        objects += 1;
        let found = match object.get(NESTED) {
            Some(Value::Object(_)) => {
                serde_json::from_str(trim(text)).map(|Nested { translation }| translation)
            }
            _ => serde_json::from_str(trim(text)),
        };
        let Keys(found) = found.map_err(|error| file.error_at(line, explain(&error)))?;
        for key in found {
            if keys.len() == MAX_KEYS || key.len() > MAX_KEYS {
                let problem = format!("the limit is {MAX_KEYS} keys, of {MAX_KEYS} bytes each");
                return Err(file.error_at(line, problem));
            }
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
    }
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    if keys.is_empty() {
        return Ok(Layout { keys: Default::default() });
    }
    let chosen = names::choose(&keys, options).map_err(|problem| file.error(problem))?;
    let columns = chosen.or_else(|| names::only_two(&keys, options)).ok_or_else(|| {
        file.error(format!(
            "it has {}; name the source and the target with `source_lang` and `target_lang`, or `columns`",
            quoted(&keys)
        ))
    })?;
    let [source, target] = columns.map(|index| keys[index]);
    if chosen.is_none() {
        file.note(format!(
            "reading {} as the source and {} as the target, in the file's order; `columns` picks others",
            quoted([source]),
            quoted([target])
        ));
    }
    Ok(Layout { keys: [source.into(), target.into()] })
}

impl Layout {
    pub fn read<E: From<Error>>(
        &self,
        file: &CorpusFile,
        on_row: OnRow<E>,
    ) -> std::result::Result<(), E> {
        let mut lines = file.lines();
        while let Some((line, text)) = lines.advance()? {
            let Some(object) = parse(file, line, text)? else {
                on_row(line, Some(""), Some(""))?;
                continue;
            };
            let texts = object.get(NESTED).and_then(Value::as_object).unwrap_or(&object);
            let side = |key: &String| match texts.get(key) {
                None | Some(Value::Null) => Ok(None),
                Some(Value::String(text)) => Ok(Some(Cow::from(text))),
                // A fraction would not come back as it was written.
                Some(Value::Number(number)) if !number.is_f64() => {
                    Ok(Some(number.to_string().into()))
                }
                Some(_) => Err(file.error_at(line, format!("{} is not a string", quoted([key])))),
            };
            on_row(line, side(&self.keys[0])?.as_deref(), side(&self.keys[1])?.as_deref())?;
        }
        Ok(())
    }
}

/// `None` for a blank line.
fn parse(file: &CorpusFile, line: usize, text: &str) -> Result<Option<Map<String, Value>>> {
    let parsed = Some(trim(text)).filter(|text| !text.is_empty()).map(serde_json::from_str);
    parsed.transpose().map_err(|error| file.error_at(line, explain(&error)))
}

fn explain(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let fault = match message.rsplit_once(" at line ").map_or(&*message, |(fault, _)| fault) {
        "recursion limit exceeded" => return "it is nested past the limit of 127 levels".into(),
        // These would quote the line, however long.
        _ if error.is_data() => "this is not one object".into(),
        fault => format!("{fault} at column {}", error.column()),
    };
    format!(
        r#"{fault}; JSON Lines has an object such as {{"source": "…", "target": "…"}} on each line"#
    )
}

#[derive(serde::Deserialize)]
struct Nested {
    translation: Keys,
}

/// An object's keys in the file's order, which [`Map`] forgets.
struct Keys(Vec<String>);

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Keys(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some((key, IgnoredAny)) = map.next_entry()? {
            self.0.push(key);
        }
        Ok(self)
    }
}
