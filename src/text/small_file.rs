//! Reads a user's settings, shader or earlier results.

use std::path::Path;

use super::Lines;
use crate::error::{Error, Result};

/// The text with plain line feeds, however it was saved.
pub fn read_small_file(path: &Path, most_mebibytes: usize) -> Result<String> {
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
