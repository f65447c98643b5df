//! Detects a file's format from its extension, or else from how it starts.

use super::file::CorpusFile;
use crate::error::Result;
use crate::text::DocumentFormat;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Tsv,
    Csv,
    Json,
    Tmx,
    /// Gettext PO or XLIFF.
    Bilingual,
}

impl Format {
    pub fn of(file: &CorpusFile) -> Result<Self> {
        let head = file.head()?;
        if let Ok(Some(DocumentFormat::Po | DocumentFormat::Xliff)) =
            DocumentFormat::detect(&file.path, &head)
        {
            return Ok(Self::Bilingual);
        }
        let format = Self::by_name(file).unwrap_or_else(|| Self::by_content(head.trim_start()));
        if format != Self::Tmx {
            check_plain_lines(file, &head)?;
        }
        Ok(format)
    }

    pub fn by_name(file: &CorpusFile) -> Option<Self> {
        match file.extension().as_str() {
            "tsv" | "tab" => Some(Self::Tsv),
            "csv" => Some(Self::Csv),
            "jsonl" | "ndjson" | "json" => Some(Self::Json),
            "tmx" => Some(Self::Tmx),
            _ => None,
        }
    }

    /// Commas alone do not make a file CSV, since plain sentences have them too.
    fn by_content(head: &str) -> Self {
        let first_line = head.lines().next().unwrap_or_default().trim_end();
        let start: String = head.chars().filter(|each| !each.is_whitespace()).take(3).collect();
        let is_json = ["{", "[{\"", "[[\"", "[\""].iter().any(|each| start.starts_with(each));
        if ["<?xml", "<!DOCTYPE tmx", "<tmx"].iter().any(|start| head.starts_with(start)) {
            Self::Tmx
        } else if is_json && !first_line.contains('\t') {
            Self::Json
        } else {
            Self::Tsv
        }
    }
}

/// Refuses a document whose markup would otherwise be read as sentences.
pub(super) fn check_plain_lines(file: &CorpusFile, head: &str) -> Result<()> {
    let head = head.trim_start().to_lowercase();
    let starts_with = |starts: &[&str]| starts.iter().any(|start| head.starts_with(start));
    let has_line = |test: &dyn Fn(&str) -> bool| head.lines().take(40).any(test);
    let is_cue = |line: &str| {
        let is_time =
            |text: &str| text.starts_with(|each: char| each.is_ascii_digit()) && text.contains(':');
        let cue =
            line.split_once(" --> ").filter(|(start, _)| !start.contains(char::is_alphabetic));
        cue.is_some_and(|(start, end)| is_time(start) && is_time(end))
    };
    let kind = if starts_with(&["<srcset", "<refset", "<tstset", "<mteval", "<doc ", "<seg id="]) {
        "SGML; put the text of each <seg> on a line of its own"
    } else if starts_with(&["<tmx"]) || (starts_with(&["<?xml", "<!"]) && head.contains("<tmx")) {
        "TMX, which holds both languages; name it alone, and end its name in .tmx"
    } else if starts_with(&["<xliff"]) || (starts_with(&["<?xml"]) && head.contains("<xliff")) {
        "XLIFF, which holds both languages; name it alone"
    } else if starts_with(&["<?xml", "<!doctype", "<html"]) {
        "XML or HTML, and not TMX or XLIFF; convert it to one of those, or to TSV"
    } else if has_line(&is_cue) {
        "a subtitle file; put each pair of sentences on a line, without the times"
    } else if has_line(&|line| line.starts_with("msgstr \"")) {
        "a gettext PO file, which holds both languages; name it alone, and end its name in .po"
    } else if starts_with(&["version https://git-lfs"]) {
        "a Git LFS pointer, and not the data; run `git lfs pull`"
    } else {
        return Ok(());
    };
    Err(file.error(format!("it is {kind}")))
}
