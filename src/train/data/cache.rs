//! Where learned tokenizers and tokenized corpora are kept from one start to the next.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::files::FileBytes;

pub(in crate::train) trait DataCache {
    /// Returns the entry for `key`. If there is none that `parse` accepts, `fill` writes it first.
    fn get_or_fill<T>(
        &self,
        extension: &str,
        key: &impl Serialize,
        parse: impl Fn(FileBytes) -> Option<T>,
        fill: impl FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<T>;
}

/// Keeps nothing: each entry is made afresh, in memory.
pub(in crate::train) struct NoCache;

impl DataCache for NoCache {
    fn get_or_fill<T>(
        &self,
        _: &str,
        _: &impl Serialize,
        parse: impl Fn(FileBytes) -> Option<T>,
        mut fill: impl FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<T> {
        let mut bytes = Vec::new();
        fill(&mut bytes).map_err(Error::writing(Path::new("the tokenized corpus")))?;
        Ok(parse(FileBytes::new(bytes)).expect("what was just written can be read"))
    }
}
