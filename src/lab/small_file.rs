//! Reads a user's shader or earlier results.

use std::path::Path;

use crate::error::{Error, Result};
use crate::text::Lines;

/// The text with plain line feeds, however it was saved.
pub(super) fn read(path: &Path, most_mebibytes: usize) -> Result<String> {
    let mut text = String::new();
    for line in Lines::open(path)? {
        text += &line?;
        text.push('\n');
        if text.len() > most_mebibytes << 20 {
            let problem =
                format!("it is over the limit of {most_mebibytes} MiB; is it the right file?");
            return Err(Error::in_file(path, problem));
        }
    }
    Ok(text)
}
