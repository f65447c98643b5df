//! Calls into the `tokenizers` crate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Error;

pub(super) fn tokenizer_error(error: impl std::fmt::Display) -> Error {
    Error::Setting(format!("the tokenizer failed: {error}"))
}

/// Turns a panic into an error. The `tokenizers` crate panics on some inconsistent files.
pub(super) fn catch_panic<T>(
    work: impl FnOnce() -> tokenizers::Result<T>,
) -> tokenizers::Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("its vocabulary and its settings are inconsistent".into()))
}

/// Parses a `tokenizer.json`, and turns off any padding or truncation that it asks for.
pub(super) fn parse_tokenizer_json(
    json: &serde_json::Value,
) -> tokenizers::Result<tokenizers::Tokenizer> {
    if !(json["decoder"].is_object() || json["decoder"].is_null()) {
        return Err("its decoder is not an object".into());
    }
    let mut backend: tokenizers::Tokenizer = catch_panic(|| json.to_string().parse())?;
    backend.with_padding(None).with_truncation(None)?;
    Ok(backend)
}
