//! A request's named values, whether they came as JSON, as a form or in the URL.

use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::header;
use serde_json::{Map, Value};

use super::errors::ApiError;

const MAX_TEXTS: usize = 2_048;
const MAX_CHARACTERS: usize = 100_000;

#[derive(Default)]
pub struct Fields {
    values: Map<String, Value>,
    /// The upload that is named `file`.
    pub file: Option<Bytes>,
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let malformed = |error: &dyn std::fmt::Display| {
            ApiError::bad_request(format!("the body is malformed: {error}"))
        };
        let mut fields = Self::default();
        fields.add_form(request.uri().query().unwrap_or_default().as_bytes())?;
        let content_type = request
            .headers()
            .get(header::CONTENT_TYPE)
            .map(|value| value.as_bytes().to_ascii_lowercase());
        let content_type = content_type.unwrap_or_default();
        if content_type.starts_with(b"multipart/") {
            let mut parts =
                Multipart::from_request(request, state).await.map_err(|error| malformed(&error))?;
            while let Some(part) = parts.next_field().await.map_err(|error| malformed(&error))? {
                let name = part.name().unwrap_or_default().to_owned();
                let bytes = part.bytes().await.map_err(|error| malformed(&error))?;
                if name == "file" {
                    fields.file = Some(bytes);
                } else {
                    fields.add(&name, str::from_utf8(&bytes).map_err(|_| not_utf8())?);
                }
            }
            return Ok(fields);
        }
        let body = Bytes::from_request(request, state).await.map_err(|error| malformed(&error))?;
        // `curl -d` calls JSON a form, and no form starts with a brace.
        if content_type.starts_with(b"application/json") || body.starts_with(b"{") {
            let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
            let values: Map<_, _> =
                serde_json::from_slice(json).map_err(|error| malformed(&error))?;
            fields.values.extend(values);
        } else {
            fields.add_form(&body)?;
        }
        Ok(fields)
    }
}

fn not_utf8() -> ApiError {
    ApiError::bad_request("the form is not in UTF-8")
}

impl Fields {
    fn add_form(&mut self, form: &[u8]) -> Result<(), ApiError> {
        percent_encoding::percent_decode(form).decode_utf8().map_err(|_| not_utf8())?;
        form_urlencoded::parse(form).for_each(|(name, value)| self.add(&name, &value));
        Ok(())
    }

    /// A form gives a list by repeating a name, or by ending it in `[]`.
    fn add(&mut self, name: &str, value: &str) {
        let slot = self.values.entry(name.trim_end_matches("[]")).or_insert(Value::Null);
        match slot.take() {
            Value::Null if !name.ends_with("[]") => *slot = value.into(),
            Value::Null => *slot = vec![value].into(),
            Value::Array(mut list) => {
                list.push(value.into());
                *slot = list.into();
            }
            first => *slot = vec![first, value.into()].into(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name).filter(|value| !value.is_null())
    }

    /// An empty text counts as none.
    pub fn text(&self, name: &str) -> Result<Option<&str>, ApiError> {
        let Some(value) = self.get(name) else { return Ok(None) };
        Ok(Some(checked_text(name, value)?).filter(|text| !text.is_empty()))
    }

    pub fn required_text(&self, name: &str) -> Result<&str, ApiError> {
        self.text(name)?.ok_or_else(|| missing(name))
    }

    /// One text, or a list. An object's `text` is a text too.
    pub fn texts(&self, name: &str) -> Result<Vec<&str>, ApiError> {
        let value = self.get(name).ok_or_else(|| missing(name))?;
        let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if list.len() > MAX_TEXTS {
            return Err(ApiError::too_large(format!(
                "{name:?} is over the limit of {MAX_TEXTS} texts"
            )));
        }
        list.iter().map(|item| checked_text(name, item.get("text").unwrap_or(item))).collect()
    }

    /// A number or a truth value, which a form gives as text.
    pub fn parsed<T: std::str::FromStr>(
        &self,
        name: &str,
        expected: &str,
    ) -> Result<Option<T>, ApiError> {
        let Some(value) = self.get(name).filter(|value| *value != "") else { return Ok(None) };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
        text.parse()
            .map(Some)
            .map_err(|_| ApiError::bad_request(format!("{name:?} must be {expected}")))
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>, ApiError> {
        self.parsed(name, "a whole number that is not negative")
    }

    /// One of `choices`, by default the first.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str, ApiError> {
        let given = self.text(name)?.unwrap_or(choices[0]);
        let found = choices.iter().find(|choice| **choice == given).copied();
        found.ok_or_else(|| {
            ApiError::bad_request(format!("{name:?} must be one of {}", choices.join(", ")))
        })
    }
}

pub fn missing(name: &str) -> ApiError {
    ApiError::bad_request(format!("the parameter {name:?} is missing"))
}

fn checked_text<'a>(name: &str, value: &'a Value) -> Result<&'a str, ApiError> {
    match value.as_str() {
        Some(text) if text.chars().count() <= MAX_CHARACTERS => Ok(text),
        Some(_) => Err(ApiError::too_large(format!(
            "a text of {name:?} is over the limit of {MAX_CHARACTERS} characters"
        ))),
        None => Err(ApiError::bad_request(format!(
            "{name:?} takes only text, and no numbers or token ids"
        ))),
    }
}
