//! Decodes bytes into lines of text, for every reader of text files.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use regex::Regex;

use crate::error::{Error, Result};

pub(super) const MAX_LINE_BYTES: usize = 1 << 20;
pub(super) const NOT_TEXT: &str = "this is not UTF-8 text; save the file as UTF-8";

type Bytes = Box<dyn BufRead + Send>;

fn buffered(bytes: impl Read + Send + 'static) -> Bytes {
    Box::new(BufReader::with_capacity(1 << 16, bytes))
}

/// Passes UTF-8 through unchecked, so that bad bytes are refused later and not replaced here.
fn as_utf8<R: Read>(bytes: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.utf8_passthru(true).strip_bom(true).encoding(encoding).build(bytes)
}

/// Decompresses gzip and converts to UTF-8, from `encoding` if there is no byte-order mark. Also
/// returns whether the text is converted, in which case invalid bytes have become U+FFFD.
pub(super) fn decode(
    bytes: impl Read + Send + 'static,
    encoding: Option<&'static Encoding>,
) -> io::Result<(Bytes, bool)> {
    let mut bytes = buffered(bytes);
    if bytes.fill_buf()?.starts_with(b"\x1f\x8b") {
        bytes = buffered(MultiGzDecoder::new(bytes));
    }
    // The decoder waits for three bytes, and the first line on an open pipe may have fewer.
    Ok(match bytes.fill_buf()?.first() {
        Some(0xef) => (buffered(as_utf8(bytes, None)), false),
        Some(0xfe | 0xff) => (buffered(as_utf8(bytes, None)), true),
        _ if encoding.is_some() => (buffered(as_utf8(bytes, encoding)), true),
        _ => (bytes, false),
    })
}

pub(super) fn is_text(text: &str, is_converted: bool) -> bool {
    !(text.contains('\0') || (is_converted && text.contains(char::REPLACEMENT_CHARACTER)))
}

/// Whether a text shows nothing: it has only white space, control characters and invisible ones
/// such as the zero-width space.
pub(crate) fn is_blank(text: &str) -> bool {
    static VISIBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[^\s\p{Cc}\p{Default_Ignorable_Code_Point}\u2800]").expect("it is valid")
    });
    !text.bytes().any(|byte| byte.is_ascii_graphic()) && !VISIBLE.is_match(text)
}

/// An iterator over the lines of a text file.
///
/// The text is UTF-8, or UTF-16 with a byte-order mark, and may be compressed with gzip. Only a line
/// feed ends a line, and a carriage return before it is dropped. Bytes that are not text, and lines
/// of over 1 MiB, give an [`Error::File`] with the line's number, which is the last item.
pub struct Lines {
    /// `None` once the text has ended or failed.
    reader: Option<Bytes>,
    is_converted: bool,
    name: PathBuf,
    number: usize,
    line: Vec<u8>,
}

impl Lines {
    /// Reads a file.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::new(std::fs::File::open(path).map_err(|error| Error::in_file(path, error))?, path))
    }

    /// Reads from any source of bytes. Errors refer to it as `name`.
    pub fn new(bytes: impl Read + Send + 'static, name: impl AsRef<Path>) -> Self {
        let reader = Some(buffered(bytes));
        let name = name.as_ref().into();
        Self { reader, is_converted: false, name, number: 0, line: Vec::new() }
    }

    /// Reads the remaining lines into one string, each followed by a line feed.
    ///
    /// # Errors
    /// [`Error::File`] if a line is not text, or if the text is longer than `max_mebibytes`.
    pub fn into_string(mut self, max_mebibytes: usize) -> Result<String> {
        let mut text = String::new();
        while let Some((_, line)) = self.advance()? {
            text.extend([line, "\n"]);
            if text.len() > max_mebibytes.saturating_mul(1 << 20) {
                let problem =
                    format!("it is over the limit of {max_mebibytes} MiB; is it the right file?");
                return Err(Error::in_file(&self.name, problem));
            }
        }
        Ok(text)
    }

    /// The next line and its number. The line is borrowed, so that nothing is allocated.
    pub(super) fn advance(&mut self) -> Result<Option<(usize, &str)>> {
        let Some(mut reader) = self.reader.take() else { return Ok(None) };
        let unreadable = |error| Error::in_file(&self.name, error);
        if self.number == 0 {
            (reader, self.is_converted) = decode(reader, None).map_err(unreadable)?;
        }
        self.number += 1;
        let refuse = |problem| Error::at_line(&self.name, self.number, problem);
        let bytes = &mut self.line;
        bytes.clear();
        let read = reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', bytes);
        if read.map_err(unreadable)? == 0 {
            return Ok(None);
        }
        if bytes.pop_if(|last| *last == b'\n').is_none() && bytes.len() > MAX_LINE_BYTES {
            return Err(refuse(
                "the line is over the limit of 1 MiB; put one sentence on each line",
            ));
        }
        bytes.pop_if(|last| *last == b'\r');
        let line = str::from_utf8(bytes).ok().filter(|line| is_text(line, self.is_converted));
        let line = line.ok_or_else(|| refuse(NOT_TEXT))?;
        self.reader = Some(reader);
        Ok(Some((self.number, line)))
    }
}

impl Iterator for Lines {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.advance().transpose()?.map(|(_, line)| line.into()))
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
    fn byte_order_marks_and_line_endings_make_no_difference() {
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
        let half_a_character = b"\xff\xfea\0\n\0\x3d\xd8b\0";
        assert!(read(half_a_character).unwrap_err().starts_with("in.txt, line 2: this is not"));
    }

    #[test]
    fn invisible_characters_are_blank() {
        let blank =
            ["", " \t", "\u{200b}", "\u{200e} \u{feff}", "\u{ad}\u{2060}\u{fe0f}", "\u{3164}\x1a"];
        assert!(blank.into_iter().all(is_blank));
        assert!(!["\u{200b}.", "字", "😀", "\u{301}"].into_iter().any(is_blank));
    }

    #[test]
    fn an_endless_line_is_refused_at_the_limit() {
        let mut lines = Lines::new(std::io::repeat(b'a'), "in.txt");
        assert!(lines.next().unwrap().unwrap_err().to_string().contains("1 MiB"));
        assert!(lines.next().is_none());
    }
}
