//! What every call from JavaScript needs: JSON in and out, callbacks, errors and cancelling.

use std::pin::pin;

use futures_util::future::{Either, select};
use js_sys::{Function, Promise};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;
use wgformer::{Error, ErrorKind};

pub type Result<T> = std::result::Result<T, Failure>;

/// What a call throws: one of our errors as JSON, or whatever a callback threw.
pub struct Failure(JsValue);

impl Failure {
    pub fn new(kind: ErrorKind, message: &str, line: Option<usize>) -> Self {
        let error = serde_json::json!({ "kind": kind, "message": message, "line": line });
        Self(format!("wgformer:{error}").into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let line = if let Error::File { line, .. } = error { line } else { None };
        Self::new(error.kind(), &error.to_string(), line)
    }
}

impl From<JsValue> for Failure {
    fn from(thrown: JsValue) -> Self {
        Self(thrown)
    }
}

impl From<Failure> for JsValue {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        // A position in the JSON means nothing to a caller who wrote an object.
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        Error::Setting(format!("an option is wrong: {problem}")).into()
    })
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys")
}

/// Calls a JavaScript function with one value, as JSON.
pub fn call_with(callback: &Function, value: &impl Serialize) -> Result<JsValue> {
    Ok(callback.call1(&JsValue::NULL, &to_json(value).into())?)
}

/// Runs `work`, or drops it as soon as `cancelled` resolves.
pub async fn unless_cancelled<T, E>(
    cancelled: Promise,
    work: impl Future<Output = std::result::Result<T, E>>,
) -> Result<T>
where
    Failure: From<E>,
{
    match select(JsFuture::from(cancelled), pin!(work)).await {
        Either::Left(_) => Err(<Failure as From<Error>>::from(Error::Cancelled)),
        Either::Right((result, _)) => Ok(result?),
    }
}
