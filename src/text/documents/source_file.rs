//! A whole file as UTF-8 text with line feeds, however it was saved.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::Event;
use regex::bytes::Regex;
use roxmltree::{Node, ParsingOptions};

use crate::error::{Error, Result};
use crate::text::lines::{NOT_TEXT, decode, is_text, read_error};

const MAX_MEBIBYTES: u64 = 256;
/// The XML parser recurses for each level.
const MAX_DEPTH: usize = 64;

/// Captures the encoding that an XML declaration or a PO header names.
static DECLARED_ENCODING: LazyLock<Regex> = LazyLock::new(|| {
    let xml = r#"\A\s*<\?xml[^>]*encoding\s*=\s*["']"#;
    let po = r#"(?m:^)(?:msgstr )?"(?:[^"\n]*\\n)?Content-Type:[^"\n]*charset="#;
    Regex::new(&format!(r"(?-u)(?:{xml}|{po})([\w.:-]+)")).expect("the pattern is valid")
});

pub(in crate::text) struct SourceFile {
    pub name: PathBuf,
    /// Any encoding that it declares has been changed to UTF-8 too.
    pub text: String,
    /// Whether it had another encoding, a byte-order mark or carriage returns.
    pub was_converted: bool,
    line_ends: Vec<usize>,
}

impl SourceFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path, std::fs::File::open(path).map_err(|error| read_error(path, error))?)
    }

    pub fn read(name: &Path, bytes: impl Read + Send + 'static) -> Result<Self> {
        let read_all = |bytes: &mut dyn Read| {
            let mut all = Vec::new();
            let read = bytes.take((MAX_MEBIBYTES << 20) + 1).read_to_end(&mut all);
            if read.map_err(|error| read_error(name, error))? as u64 > MAX_MEBIBYTES << 20 {
                return Err(Error::in_file(
                    name,
                    format!("it is over the limit of {MAX_MEBIBYTES} MiB"),
                ));
            }
            Ok(all)
        };
        let saved = read_all(&mut { bytes })?;
        let saved_length = saved.len();
        let decoded = decode(Cursor::new(saved), None).map_err(|error| read_error(name, error));
        let (mut reader, mut is_converted) = decoded?;
        let mut bytes = read_all(&mut reader)?;
        let declared = DECLARED_ENCODING.captures(&bytes).and_then(|found| found.get(1));
        let declared = declared
            .and_then(|label| Some((label.range(), Encoding::for_label(label.as_bytes())?)));
        if let Some((label, encoding)) = declared.filter(|(_, encoding)| *encoding != UTF_8) {
            bytes.splice(label, *b"UTF-8");
            // An editor that saves a file as Unicode leaves its declaration as it was.
            if !is_converted && str::from_utf8(&bytes).is_err() {
                bytes = encoding.output_encoding().decode(&bytes).0.into_owned().into();
                is_converted = true;
            }
        }
        let mut lines = bytes.split(|&byte| byte == b'\n');
        if let Some(index) = lines
            .position(|line| !str::from_utf8(line).is_ok_and(|line| is_text(line, is_converted)))
        {
            return Err(Error::at_line(name, index + 1, NOT_TEXT));
        }
        let text = String::from_utf8_lossy(&bytes);
        let was_converted = text.contains('\r') || text.len() != saved_length;
        let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
        let line_ends = text.match_indices('\n').map(|(position, _)| position).collect();
        Ok(Self { name: name.into(), text, was_converted, line_ends })
    }

    /// Counts from 1.
    pub fn line_at(&self, position: usize) -> usize {
        self.line_ends.partition_point(|&end| end < position) + 1
    }

    /// Each line without its line feed, and where it starts.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        self.text.lines().map(|line| (self.position_of(line), line))
    }

    /// Where a slice of the text starts.
    pub fn position_of(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    pub fn error_at(&self, position: usize, problem: impl std::fmt::Display) -> Error {
        Error::at_line(&self.name, self.line_at(position), problem)
    }

    /// Entities that the file defines are refused, so none can grow or reach another file.
    pub fn parse_xml(&self) -> Result<roxmltree::Document<'_>> {
        let mut reader = quick_xml::Reader::from_str(&self.text);
        reader.config_mut().check_end_names = false;
        let mut depth = 0_usize;
        loop {
            let position = reader.buffer_position() as usize;
            match reader.read_event() {
                Ok(Event::Start(_)) if depth == MAX_DEPTH => {
                    return Err(self.error_at(
                        position,
                        format!("it is nested past the limit of {MAX_DEPTH} levels"),
                    ));
                }
                Ok(Event::Start(_)) => depth += 1,
                Ok(Event::End(_)) => depth = depth.saturating_sub(1),
                Ok(Event::DocType(definition)) if definition.contains("<!ENTITY") => {
                    return Err(
                        self.error_at(position, "it defines entities; the limit is XML's own five")
                    );
                }
                Ok(Event::Eof) => break,
                Ok(_) => {}
                Err(error) => return Err(self.error_at(position, not_well_formed(&error))),
            }
        }
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        roxmltree::Document::parse_with_options(&self.text, options).map_err(|error| match error {
            roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => {
                self.error_at(self.text.len(), "the file ends within an element; it was cut short")
            }
            _ => Error::at_line(&self.name, error.pos().row as usize, not_well_formed(&error)),
        })
    }
}

/// The parser's message may quote a name of any length.
fn not_well_formed(error: &dyn std::error::Error) -> String {
    format!("this is not well-formed XML: {:.200}", error.to_string())
}

/// All the text in an element.
pub(in crate::text) fn text_within(element: Node) -> String {
    element.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
}
