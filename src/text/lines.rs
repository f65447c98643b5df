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

/// Recognises by its first bytes a file that is often mistaken for text, and says what to do.
fn binary_format(start: &[u8]) -> Option<String> {
    let compressed = |tool| Some(format!("it is compressed with {tool}; unpack it, or use gzip"));
    let archive = |kind| Some(format!("it is a {kind} archive; unpack it, and name a file in it"));
    let other = |kind| Some(format!("it is {kind}; save it as text, CSV or JSON Lines"));
    match start {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => compressed("xz"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => compressed("bzip2"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => compressed("zstd"),
        [0x04, 0x22, 0x4d, 0x18, ..] => compressed("lz4"),
        [0x5d, 0, 0, ..] => compressed("lzma"),
        [0x1f, 0x9d, ..] => compressed("compress"),
        [0x1f, 0x8b, ..] => Some("it is compressed with gzip twice; unpack it".into()),
        [b'7', b'z', 0xbc, 0xaf, ..] => archive("7z"),
        [b'R', b'a', b'r', b'!', 0x1a, ..] => archive("RAR"),
        _ if matches!(start.get(257..263), Some(b"ustar\0" | b"ustar ")) && start.contains(&0) => {
            archive("tar")
        }
        [b'P', b'K', 3, 4, ..] => {
            other("a workbook, a document or a ZIP archive").map(|text| text + ", or unpack it")
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => other("an Excel workbook or a Word document"),
        [b'P', b'A', b'R', b'1', 0x15, ..] => other("a Parquet file"),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            other("an Arrow file")
        }
        _ if start.starts_with(b"%PDF-1.") || start.starts_with(b"%PDF-2.") => other("a PDF file"),
        _ if start.starts_with(b"SQLite format 3\0") => other("an SQLite database"),
        _ => None,
    }
}

pub(super) fn read_error(path: &Path, error: io::Error) -> Error {
    Error::in_file(path, &error).caused_by(error)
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
    if let Some(problem) = binary_format(bytes.fill_buf()?) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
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
/// feed ends a line, and a carriage return before it is dropped. Bytes that are not text, a line
/// of over 1 MiB, and a text whose only line endings are carriage returns give an [`Error::File`]
/// with the line's number. An error is the last item, unless [`keep_going`](Self::keep_going) is set.
pub struct Lines {
    /// `None` once the text has ended or failed.
    reader: Option<Bytes>,
    is_converted: bool,
    name: PathBuf,
    number: usize,
    line: Vec<u8>,
    keeps_going: bool,
    /// Whether the rest of a line that was too long is still to be skipped.
    is_inside_line: bool,
}

impl Lines {
    /// Reads a file.
    #[cfg(not(target_family = "wasm"))]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::new(std::fs::File::open(path).map_err(|error| read_error(path, error))?, path))
    }

    /// Reads from any source of bytes. Errors refer to it as `name`.
    pub fn new(bytes: impl Read + Send + 'static, name: impl AsRef<Path>) -> Self {
        let reader = Some(buffered(bytes));
        let name = name.as_ref().into();
        Self {
            reader,
            is_converted: false,
            name,
            number: 0,
            line: Vec::new(),
            keeps_going: false,
            is_inside_line: false,
        }
    }

    /// Goes on with the next line after an error that has a line's number. So there is one item for
    /// each line, until the text ends or cannot be read.
    #[must_use]
    pub fn keep_going(self) -> Self {
        Self { keeps_going: true, ..self }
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
        let unreadable = |error| read_error(&self.name, error);
        if self.number == 0 {
            (reader, self.is_converted) = decode(reader, None).map_err(unreadable)?;
        }
        if std::mem::take(&mut self.is_inside_line) {
            reader.skip_until(b'\n').map_err(unreadable)?;
        }
        self.number += 1;
        let bytes = &mut self.line;
        bytes.clear();
        let read = reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', bytes);
        if read.map_err(unreadable)? == 0 {
            return Ok(None);
        }
        let has_line_feed = bytes.pop_if(|last| *last == b'\n').is_some();
        self.is_inside_line = !has_line_feed && bytes.len() > MAX_LINE_BYTES;
        let line = if self.number == 1 && !has_line_feed && bytes.trim_ascii().contains(&b'\r') {
            Err("lines end in a carriage return alone; save the file with LF or CRLF")
        } else if self.is_inside_line {
            Err("the line is over the limit of 1 MiB; put one sentence on each line")
        } else {
            bytes.pop_if(|last| *last == b'\r');
            str::from_utf8(bytes)
                .ok()
                .filter(|line| is_text(line, self.is_converted))
                .ok_or(NOT_TEXT)
        };
        if line.is_ok() || self.keeps_going {
            self.reader = Some(reader);
        }
        let line = line.map_err(|problem| Error::at_line(&self.name, self.number, problem))?;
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
    fn a_reader_that_keeps_going_has_an_item_for_each_line() {
        let bytes = [&b"a\n\xff\n"[..], &b"x".repeat(3 * MAX_LINE_BYTES), b"\nb"].concat();
        let lines = Lines::new(std::io::Cursor::new(bytes), "in.txt").keep_going();
        let line_of = |error| if let Error::File { line, .. } = error { line } else { None };
        let items = Vec::from_iter(lines.map(|line| line.map_err(line_of)));
        assert_eq!(items, [Ok("a".into()), Err(Some(2)), Err(Some(3)), Ok("b".into())]);
    }

    #[test]
    fn invisible_characters_are_blank() {
        let blank =
            ["", " \t", "\u{200b}", "\u{200e} \u{feff}", "\u{ad}\u{2060}\u{fe0f}", "\u{3164}\x1a"];
        assert!(blank.into_iter().all(is_blank));
        assert!(!["\u{200b}.", "字", "😀", "\u{301}"].into_iter().any(is_blank));
    }

    #[test]
    fn carriage_returns_alone_are_refused() {
        assert!(read(b"a\rb\rc").unwrap_err().contains("carriage return alone"));
        assert!(read(&b"a\r".repeat(1 << 20)).unwrap_err().contains("carriage return alone"));
        assert_eq!(read(b"a\r").unwrap(), ["a"]);
    }

    #[test]
    fn archives_and_binary_formats_are_named() {
        let tar = [&b"pairs.tsv"[..], &[0; 248], b"ustar\0"].concat();
        let starts: [(&[u8], _); 7] = [
            (b"\xfd7zXZ\0", "xz"),
            (b"BZh91AY&SY", "bzip2"),
            (b"\x28\xb5\x2f\xfd", "zstd"),
            (b"7z\xbc\xaf", "7z"),
            (b"PK\x03\x04", "ZIP"),
            (b"PAR1\x15", "Parquet"),
            (&tar, "tar"),
        ];
        for (start, name) in starts {
            assert!(read(start).unwrap_err().contains(name), "{name}");
        }
        assert_eq!(read(b"BZh, PAR1 and PK").unwrap(), ["BZh, PAR1 and PK"]);
    }

    #[test]
    fn an_endless_line_is_refused_at_the_limit() {
        let mut lines = Lines::new(std::io::repeat(b'a'), "in.txt");
        assert!(lines.next().unwrap().unwrap_err().to_string().contains("1 MiB"));
        assert!(lines.next().is_none());
    }
}
