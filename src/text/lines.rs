//! The one place where bytes become lines of text.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result};

const MAX_LINE_BYTES: usize = 1 << 20;

/// Passes UTF-8 through unchecked, so that bad bytes are refused later and not replaced here.
fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// A whole file, whose lines may be of any length.
pub(crate) fn read_text(path: &Path) -> std::io::Result<String> {
    std::io::read_to_string(as_utf8(File::open(path)?))
}

/// The lines of a text, as people's editors save them.
///
/// The text is UTF-8, or UTF-16 with a byte-order mark. Only a line feed ends a line, and a
/// carriage return before it is dropped. Bytes that are not text, and lines of over 1 MiB, give an
/// [`Error::File`] with the line's number, which is the last item.
pub struct Lines {
    reader: Option<Box<dyn BufRead + Send>>,
    name: PathBuf,
    number: usize,
}

impl Lines {
    /// Reads a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::new(File::open(path).map_err(|error| Error::in_file(path, error))?, path))
    }

    /// Reads anything. Errors call it `name`.
    pub fn new(bytes: impl Read + Send + 'static, name: impl AsRef<Path>) -> Self {
        Self {
            reader: Some(Box::new(BufReader::new(as_utf8(bytes)))),
            name: name.as_ref().into(),
            number: 0,
        }
    }

    fn read_line(&mut self) -> Result<Option<String>> {
        let Some(mut reader) = self.reader.take() else { return Ok(None) };
        self.number += 1;
        let refuse = |problem| Error::at_line(&self.name, self.number, problem);
        let mut bytes = Vec::new();
        let read = reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes);
        if read.map_err(|error| Error::in_file(&self.name, error))? == 0 {
            return Ok(None);
        }
        if bytes.pop_if(|last| *last == b'\n').is_none() && bytes.len() > MAX_LINE_BYTES {
            return Err(refuse(
                "the line is over the limit of 1 MiB; put one sentence on each line",
            ));
        }
        bytes.pop_if(|last| *last == b'\r');
        let line = String::from_utf8(bytes).ok().filter(|line| !line.contains('\0'));
        let line = line.ok_or_else(|| refuse("this is not UTF-8 text; save the file as UTF-8"))?;
        self.reader = Some(reader);
        Ok(Some(line))
    }
}

impl Iterator for Lines {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> std::result::Result<Vec<String>, String> {
        let lines = Lines::new(std::io::Cursor::new(bytes.to_vec()), "in.txt");
        lines.collect::<Result<_>>().map_err(|error| error.to_string())
    }

    #[test]
    fn marks_and_line_endings_make_no_difference() {
        let utf16 = |order: fn(u16) -> [u8; 2]| {
            "\u{feff}für\r\n\r\n字\r\n".encode_utf16().flat_map(order).collect()
        };
        let saved: [Vec<u8>; 5] = [
            "für\n\n字\n".into(),
            "für\r\n\r\n字".into(),
            "\u{feff}für\n\n字\n".into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for bytes in saved {
            assert_eq!(read(&bytes).unwrap(), ["für", "", "字"]);
        }
    }

    #[test]
    fn only_a_line_feed_ends_a_line() {
        assert_eq!(read("a\u{2028}b\u{85}c\rd\n".as_bytes()).unwrap(), ["a\u{2028}b\u{85}c\rd"]);
    }

    #[test]
    fn what_is_not_text_is_refused_by_line() {
        assert!(
            read(b"fine\nf\xfcr\n").unwrap_err().starts_with("in.txt, line 2: this is not UTF-8")
        );
        assert!(read(b"a\0\n\0").unwrap_err().starts_with("in.txt, line 1: this is not UTF-8"));
    }

    #[test]
    fn an_endless_line_is_refused_at_the_limit() {
        let mut lines = Lines::new(std::io::repeat(b'a'), "in.txt");
        assert!(lines.next().unwrap().unwrap_err().to_string().contains("1 MiB"));
        assert!(lines.next().is_none());
    }
}
