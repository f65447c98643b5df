//! Detects a file's format from its extension, or else from how it starts.

use super::file::CorpusFile;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Tsv,
    Csv,
    JsonLines,
    Tmx,
}

impl Format {
    pub fn of(file: &CorpusFile) -> Result<Self> {
        let head = file.head()?;
        let format = Self::by_name(file).unwrap_or_else(|| Self::by_content(head.trim_start()));
        if format != Self::Tmx {
            check_lines(file, &head)?;
        }
        Ok(format)
    }

    pub fn by_name(file: &CorpusFile) -> Option<Self> {
        match file.extension().as_str() {
            "tsv" | "tab" => Some(Self::Tsv),
            "csv" => Some(Self::Csv),
            "jsonl" | "ndjson" | "json" => Some(Self::JsonLines),
            "tmx" => Some(Self::Tmx),
            _ => None,
        }
    }

    /// Commas alone do not make a file CSV, since plain sentences have them too.
    fn by_content(head: &str) -> Self {
        let first_line = head.lines().next().unwrap_or_default().trim_end();
        if ["<?xml", "<!DOCTYPE tmx", "<tmx"].iter().any(|start| head.starts_with(start)) {
            Self::Tmx
        } else if first_line.starts_with('{') && !first_line.contains('\t') {
            Self::JsonLines
        } else {
            Self::Tsv
        }
    }
}

/// Refuses, by the start of its text, a file that is not made of lines.
pub(super) fn check_lines(file: &CorpusFile, head: &str) -> Result<()> {
    if head.starts_with("PK\u{3}\u{4}") {
        return Err(file.error("it is a workbook or a ZIP file; save it as CSV, or unpack it"));
    }
    if !head.contains('\n') && head.trim().contains('\r') {
        return Err(
            file.error("lines end in a carriage return alone; save the file with LF or CRLF")
        );
    }
    Ok(())
}
