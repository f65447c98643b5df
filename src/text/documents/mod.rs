//! Documents whose text can be translated in place: gettext PO, XLIFF, SRT and WebVTT.
//!
//! Each format finds the texts to translate, and turns their translations into [`Edit`]s of the file.
//! Nothing is serialised again, so all that lies outside those edits stays as it was.

mod cues;
mod format;
mod po;
mod source_file;
mod subtitles;
#[cfg(test)]
mod tests;
mod xliff;
mod xliff_inline;

use std::ops::Range;
use std::path::Path;

pub use format::DocumentFormat;
pub(in crate::text) use source_file::{SourceFile, text_within};

use crate::error::{Error, Result};

/// A gettext PO, XLIFF 1.2 or 2, SRT or WebVTT file, for
/// [`Translator::translate_document`](crate::Translator::translate_document).
pub struct Document {
    file: SourceFile,
    format: DocumentFormat,
    contents: Box<dyn Contents + Send + Sync>,
}

/// What a format has found in a file.
trait Contents {
    /// The texts to translate, with their markup, each with its position in the file.
    fn texts(&self) -> Vec<(usize, &str)>;

    /// The changes that put in a translation of each text. `language` is theirs, if that is known.
    fn edits(
        &self,
        file: &SourceFile,
        translations: &[String],
        language: Option<&str>,
    ) -> Vec<Edit>;

    /// The source and the target language, where the file states them.
    fn languages(&self) -> [Option<&str>; 2] {
        [None, None]
    }

    /// The units that the file has, as a corpus.
    fn pairs(&self) -> &[Pair] {
        &[]
    }
}

/// Replaces a part of the file.
struct Edit {
    range: Range<usize>,
    text: String,
}

/// A unit of a bilingual file, without inline codes.
pub(in crate::text) struct Pair {
    pub position: usize,
    pub source: String,
    /// Empty if there is none.
    pub target: String,
    /// Whether the target is marked as a draft, as ours are.
    pub needs_review: bool,
}

impl Document {
    /// Reads a file of up to 256 MiB. Its contents, or else its extension, show its format.
    ///
    /// # Errors
    /// [`Error::File`] if it has another format, or is malformed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(SourceFile::open(path.as_ref())?)
    }

    /// Reads from any source of bytes. Errors refer to it as `name`.
    pub fn from_reader(
        name: impl AsRef<Path>,
        bytes: impl std::io::Read + Send + 'static,
    ) -> Result<Self> {
        Self::parse(SourceFile::read(name.as_ref(), bytes)?)
    }

    fn parse(file: SourceFile) -> Result<Self> {
        let Some(format) = DocumentFormat::detect(&file.name, &file.text)? else {
            return Err(Error::in_file(&file.name, "it is not gettext PO, XLIFF, SRT or WebVTT"));
        };
        let contents: Box<dyn Contents + Send + Sync> = match format {
            DocumentFormat::Po => Box::new(po::Catalog::parse(&file)?),
            DocumentFormat::Xliff => Box::new(xliff::Xliff::parse(&file)?),
            DocumentFormat::Srt | DocumentFormat::WebVtt => {
                Box::new(subtitles::Subtitles::new(&file, cues::parse(&file, format)?))
            }
        };
        Ok(Self { file, format, contents })
    }

    /// Its format, which is also that of its translation.
    pub fn format(&self) -> DocumentFormat {
        self.format
    }

    pub(crate) fn name(&self) -> &Path {
        &self.file.name
    }

    /// The texts that lack a translation, each with its line.
    pub(crate) fn texts(&self) -> Vec<(usize, &str)> {
        let texts = self.contents.texts().into_iter();
        texts.map(|(position, text)| (self.file.line_at(position), text)).collect()
    }

    pub(crate) fn languages(&self) -> [Option<&str>; 2] {
        self.contents.languages()
    }

    /// Its units, each with its line.
    pub(in crate::text) fn pairs(&self) -> impl Iterator<Item = (usize, &Pair)> {
        self.contents.pairs().iter().map(|pair| (self.file.line_at(pair.position), pair))
    }

    /// The file with a translation, made with `keep_markup`, of each of its [`texts`](Self::texts).
    pub(crate) fn with_translations(
        &self,
        translations: &[&str],
        language: Option<&str>,
    ) -> String {
        let sources = self.contents.texts();
        let unescape = |(&translation, (_, source)): (&&str, (usize, &str))| {
            let is_xml = match self.format {
                DocumentFormat::WebVtt => true,
                // SRT has tags, but no entities.
                DocumentFormat::Srt => has_entities(source),
                _ => has_entities(source) || has_end_tag(source),
            };
            // Elsewhere, an `&` that the model wrote needs no escape.
            match is_xml {
                true => translation.into(),
                false => {
                    translation.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
                }
            }
        };
        let translations = Vec::from_iter(translations.iter().zip(sources).map(unescape));
        let mut edits = self.contents.edits(&self.file, &translations, language);
        edits.sort_by_key(|edit| edit.range.start);
        let mut result = String::new();
        let mut position = 0;
        for Edit { range, text } in edits {
            result.extend([&self.file.text[position..range.start], &text]);
            position = range.end;
        }
        result + &self.file.text[position..]
    }

    /// Whether the file was not in UTF-8 with line feeds, as its translation is.
    pub(crate) fn was_converted(&self) -> bool {
        self.file.was_converted
    }
}

fn has_entities(text: &str) -> bool {
    ["&lt;", "&gt;", "&amp;"].iter().any(|entity| text.contains(entity))
}

/// Besides those that stand for XLIFF's inline codes.
fn has_end_tag(text: &str) -> bool {
    text.matches("</").count() > text.matches(&format!("</{}", xliff_inline::PREFIX)).count()
}

impl std::fmt::Debug for Document {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Document({:?}, {:?})", self.file.name, self.format)
    }
}
