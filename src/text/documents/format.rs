//! Tells a document from lines of plain text.

use std::path::Path;
use std::sync::LazyLock;

use regex::RegexSet;

use crate::error::{Error, ErrorKind, Result};

/// A format that a [`Document`](super::Document) may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DocumentFormat {
    /// A gettext catalogue or template.
    Po,
    /// XLIFF 1.2 or 2.
    Xliff,
    /// SubRip subtitles.
    Srt,
    /// WebVTT subtitles.
    WebVtt,
}

/// A format that we translate, or the name of one that we do not.
type Found = std::result::Result<DocumentFormat, &'static str>;

/// What the start of each format matches. The first that matches counts.
const BY_CONTENT: [(&str, Found); 12] = [
    (r"\A\s*(<[?!][^>]*>\s*|<!--(?s:.*?)-->\s*)*<(\w+:)?xliff[\s>]", Ok(DocumentFormat::Xliff)),
    (r"\AWEBVTT(\s|\z)", Ok(DocumentFormat::WebVtt)),
    (r"\A\s*([0-9]+\s*\n)?[0-9]+:[0-9:]+[,.][0-9]+ *--> *[0-9]", Ok(DocumentFormat::Srt)),
    (r#"\A(\s*#.*\n)*\s*msg(id|ctxt) +""#, Ok(DocumentFormat::Po)),
    (r"(?i)\A\s*(<\?xml[^>]*>\s*)?(<!doctype html|<html[\s>])", Err("an HTML page")),
    (r"(?i)\A\s*<(\?xml\s|!doctype\s|tmx[\s>]|resources>|tt\s)", Err("an XML file")),
    (r"\A\{\\rtf", Err("an RTF document")),
    (r"\A\s*\[Script Info\]", Err("an ASS or SSA subtitle file")),
    (r"\A[0-9]+:[0-9:.]+,[0-9]+:[0-9:.]+\r?\n", Err("an SBV subtitle file")),
    (r"\A\{[0-9]+\}\{[0-9]+\}.*\n\{[0-9]+\}\{[0-9]+\}", Err("a MicroDVD subtitle file")),
    (r"\A\s*\\documentclass", Err("a LaTeX document")),
    (r#"\A\s*[\[{]\s*\n\s*["{]"#, Err("a JSON file")),
];

const BY_EXTENSION: [(&str, Found); 9] = [
    ("html htm xhtml", Err("an HTML page")),
    ("xml tmx tbx resx dita ttml dfxp svg", Err("an XML file")),
    ("json jsonl arb xcstrings", Err("a JSON file")),
    ("yaml yml", Err("a YAML file")),
    ("properties strings ftl ini toml", Err("a file of keys and values")),
    ("md markdown rst adoc tex", Err("a document with block markup")),
    ("ass ssa sbv smi", Err("a subtitle file of another kind")),
    ("mo gmo", Err("a compiled gettext catalogue")),
    ("doc docx odt rtf pdf epub pptx xlsx idml", Err("an office document")),
];

impl DocumentFormat {
    /// The format that a file's first lines show, or else its name. It is `None` for plain text.
    ///
    /// # Errors
    /// [`Error::File`] for another kind of document, which translating its lines would ruin.
    pub fn detect(name: impl AsRef<Path>, start: &str) -> Result<Option<Self>> {
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(BY_CONTENT.map(|(pattern, _)| pattern)).expect("the patterns are valid")
        });
        let name = name.as_ref();
        let file_name = name.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let extension = file_name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1;
        let by_content = PATTERNS.matches(start).iter().next().map(|index| BY_CONTENT[index].1);
        let mut ours = [Self::Po, Self::Xliff, Self::Srt, Self::WebVtt].into_iter();
        let by_our_name = ours.find(|format| format.extensions().contains(&extension)).map(Ok);
        let other =
            BY_EXTENSION.iter().find(|(list, _)| list.split(' ').any(|each| each == extension));
        let found = by_content.filter(Found::is_ok).or(by_our_name).or(by_content);
        let found = found.or(other.map(|&(_, found)| found));
        // A table of one column is a list of texts.
        let separators: &[_] = if extension == "csv" { &[',', ';', '\t'] } else { &['\t'] };
        let mut rows = start.lines().filter(|row| !row.is_empty()).take(5).peekable();
        let is_table = ["csv", "tsv"].contains(&extension)
            && rows.peek().is_some()
            && rows.all(|row| row.contains(separators));
        let found = found.or(is_table.then_some(Err("a table")));
        found.transpose().map_err(|kind| {
            let problem = format!(
                "it is {kind}, which translating line by line would ruin; convert it to XLIFF, PO, \
                 SRT or WebVTT, or to a .txt file with one text on each line"
            );
            Error::file(ErrorKind::Unsupported, name, problem)
        })
    }

    /// The extensions of its files, the usual one first.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Po => &["po", "pot"],
            Self::Xliff => &["xlf", "xliff", "sdlxliff", "mqxliff", "mxliff"],
            Self::Srt => &["srt"],
            Self::WebVtt => &["vtt"],
        }
    }
}
