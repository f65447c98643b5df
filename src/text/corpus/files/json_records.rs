//! Streams the records of a JSON Lines file, or of a file that is one JSON array.

use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::file::CorpusFile;
use crate::error::Result;
use crate::text::corpus::summary::trim;
use crate::text::lines::{Lines, MAX_LINE_BYTES, NOT_TEXT, decode, is_text};

/// Hugging Face's translation data sets keep their texts in an object under this key.
const NESTED: &str = "translation";

/// The keys and values of an object in the file's order, which `serde_json::Map` forgets. The items
/// of an array such as `["dog", "Hund"]` have empty keys.
pub(super) struct Record(pub Vec<(String, Value)>);

pub(super) enum Records<'a> {
    Lines(&'a CorpusFile, Lines),
    Array(Array<'a>),
}

impl<'a> Records<'a> {
    pub fn open(file: &'a CorpusFile) -> Result<Self> {
        // `["dog", "Hund"]` on a line of its own is a record, and not the whole file.
        let head = file.head()?;
        let items = head.trim_start().strip_prefix('[');
        if !items.is_some_and(|items| items.trim_start().starts_with(['{', '[', ']'])) {
            return Ok(Self::Lines(file, file.lines()));
        }
        let (text, is_converted) =
            decode(file.bytes(), None).map_err(|error| file.io_error(error))?;
        Ok(Self::Array(Array { file, text, is_converted, line: 1, is_open: false }))
    }

    /// The next record, with the line that it starts on. A blank line has no record.
    pub fn advance(&mut self) -> Result<Option<(usize, Option<Record>)>> {
        match self {
            Self::Array(array) => Ok(array.advance()?.map(|(line, record)| (line, Some(record)))),
            Self::Lines(file, lines) => {
                let Some((line, text)) = lines.advance()? else { return Ok(None) };
                if trim(text).is_empty() {
                    return Ok(Some((line, None)));
                }
                match serde_json::from_str(trim(text)) {
                    Ok(record) => Ok(Some((line, Some(record)))),
                    Err(error) => {
                        let column = if error.is_data() { 0 } else { error.column() };
                        Err(file.error_at(line, explain(&error, column)).caused_by(error))
                    }
                }
            }
        }
    }
}

/// Reads the brackets and commas of the outer array itself, so that one record is in memory at a
/// time. `serde_json` parses each record.
pub(super) struct Array<'a> {
    file: &'a CorpusFile,
    text: Box<dyn BufRead + Send>,
    is_converted: bool,
    line: usize,
    /// Whether the `[` has been read.
    is_open: bool,
}

impl Array<'_> {
    /// Skips white space, and returns the next byte without consuming it.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let buffer = self.text.fill_buf().map_err(|error| self.file.io_error(error))?;
            match buffer.first().copied() {
                Some(space) if space.is_ascii_whitespace() => {
                    self.line += usize::from(space == b'\n');
                    self.text.consume(1);
                }
                next => return Ok(next),
            }
        }
    }

    fn skip(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()? == Some(byte);
        self.text.consume(usize::from(is_next));
        Ok(is_next)
    }

    fn advance(&mut self) -> Result<Option<(usize, Record)>> {
        let has_separator = self.skip(if self.is_open { b',' } else { b'[' })?;
        self.is_open = true;
        if self.skip(b']')? {
            let problem = "more text follows the array; a JSON corpus is one array";
            return self.peek()?.map_or(Ok(None), |_| Err(self.file.error_at(self.line, problem)));
        }
        let is_at_end = self.peek()?.is_none();
        let (file, line) = (self.file, self.line);
        if is_at_end {
            return Err(file.error_at(line, "the file ends before its last `]`; it was cut short"));
        }
        if !has_separator {
            return Err(file.error_at(line, "a comma is missing before this record"));
        }
        let mut limited = self.by_ref().take(MAX_LINE_BYTES as u64);
        let parsed = Record::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited));
        if limited.limit() == 0 {
            return Err(file.error_at(line, "the record is over the limit of 1 MiB"));
        }
        let record = parsed.map_err(|error| {
            file.error_at(line + error.line().saturating_sub(1), explain(&error, 0))
                .caused_by(error)
        })?;
        let mut texts = record.0.iter().filter_map(|(_, value)| value.as_str());
        if self.is_converted && !texts.all(|text| is_text(text, true)) {
            return Err(file.error_at(line, NOT_TEXT));
        }
        Ok(Some((line, record)))
    }
}

impl Read for Array<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        self.line += buffer[..count].iter().filter(|&&byte| byte == b'\n').count();
        Ok(count)
    }
}

/// A `column` of 0 is left out.
fn explain(error: &serde_json::Error, column: usize) -> String {
    let message = error.to_string();
    let fault = match message.rsplit_once(" at line ").map_or(&*message, |(fault, _)| fault) {
        "recursion limit exceeded" => return "it is nested past the limit of 127 levels".into(),
        "invalid unicode code point" => return NOT_TEXT.into(),
        fault if error.is_io() => return fault.into(),
        // These messages would quote the line, however long it is.
        _ if error.is_data() => "this is not a record".into(),
        fault if column == 0 => fault.into(),
        fault => format!("{fault} at column {column}"),
    };
    format!(
        r#"{fault}; a JSON corpus has a record such as {{"source": "…", "target": "…"}} on each line, or is one array of them"#
    )
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Record(Vec::new()))
    }
}

/// The value under [`NESTED`].
#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Nested {
    Texts(#[serde(deserialize_with = "object")] Record),
    Other(Value),
}

fn object<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Record, D::Error> {
    deserializer.deserialize_map(Record(Vec::new()))
}

impl<'de> Visitor<'de> for Record {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        let mut nested = None;
        while let Some(key) = map.next_key::<String>()? {
            match if key == NESTED { map.next_value()? } else { Nested::Other(map.next_value()?) } {
                Nested::Texts(texts) => nested = Some(texts),
                Nested::Other(value) => self.0.push((key, value)),
            }
        }
        Ok(nested.unwrap_or(self))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> std::result::Result<Self, A::Error> {
        while let Some(value) = seq.next_element::<Value>()? {
            if value.is_object() {
                return Err(A::Error::custom("an array of objects is not a record"));
            }
            self.0.push((String::new(), value));
        }
        Ok(self)
    }
}
