//! Calls into the `tokenizers` crate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Error;

pub(super) fn failure(error: impl std::fmt::Display) -> Error {
    Error::Setting(format!("the tokenizer failed: {error}"))
}

/// The `tokenizers` library trusts its files, and panics on some whose parts contradict each other.
pub(super) fn guarded<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> tokenizers::Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("its parts do not fit together".into()))
}

/// A `tokenizer.json`, without any padding or truncation that it asks for.
pub(super) fn parse_library(json: &serde_json::Value) -> tokenizers::Result<tokenizers::Tokenizer> {
    if !(json["decoder"].is_object() || json["decoder"].is_null()) {
        return Err("its decoder is not an object".into());
    }
    let mut library: tokenizers::Tokenizer = guarded(|| json.to_string().parse())?;
    library.with_padding(None).with_truncation(None)?;
    Ok(library)
}
