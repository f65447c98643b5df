//! A file that can be read many times over, from the disk, from a pipe or from memory.

use std::fmt::{self, Display};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Error, Result, note};
use crate::files::OpenFile;
use crate::text::lines::{Lines, decode, read_error};

const HEAD_BYTES: u64 = 1 << 16;

pub(in crate::text::corpus) struct CorpusFile {
    pub path: PathBuf,
    file: Arc<Mutex<OpenFile>>,
}

impl CorpusFile {
    #[cfg(not(target_family = "wasm"))]
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |error| read_error(path, error);
        let mut file = std::fs::File::open(path).map_err(unreadable)?;
        let kind = file.metadata().map_err(unreadable)?;
        if kind.is_dir() {
            return Err(Error::in_file(path, "it is a folder; name a file in it"));
        }
        if !kind.is_file() {
            let copy = tempfile::tempfile()
                .and_then(|mut copy| io::copy(&mut file, &mut copy).map(|_| copy));
            file = copy.map_err(Error::writing(&std::env::temp_dir()))?;
        }
        Ok(Self { path: path.into(), file: Arc::new(Mutex::new(Box::new(file))) })
    }

    pub fn from_bytes(name: &Path, bytes: Vec<u8>) -> Self {
        Self { path: name.into(), file: Arc::new(Mutex::new(Box::new(io::Cursor::new(bytes)))) }
    }

    pub fn bytes(&self) -> impl Read + Send + use<> {
        Cursor { file: Arc::clone(&self.file), position: 0 }
    }

    pub fn lines(&self) -> Lines {
        Lines::new(self.bytes(), &self.path)
    }

    /// The first 64 KiB of the text, for detecting its format.
    pub fn head(&self) -> Result<String> {
        let mut head = Vec::new();
        decode(self.bytes(), None)
            .and_then(|(text, _)| text.take(HEAD_BYTES).read_to_end(&mut head))
            .map_err(|error| self.io_error(error))?;
        Ok(String::from_utf8_lossy(&head).into())
    }

    /// The extension in lower case, ignoring a final `.gz`.
    pub fn extension(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1.into()
    }

    pub fn note(&self, text: impl Display) {
        note!("{}: {text}", self.path.display());
    }

    pub fn warn(&self, text: impl Display) {
        log::warn!("{}: {text}", self.path.display());
    }

    pub fn io_error(&self, error: io::Error) -> Error {
        read_error(&self.path, error)
    }

    pub fn error(&self, problem: impl Display) -> Error {
        Error::in_file(&self.path, problem)
    }

    pub fn error_at(&self, line: usize, problem: impl Display) -> Error {
        Error::at_line(&self.path, line, problem)
    }
}

impl fmt::Debug for CorpusFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.path.fmt(formatter)
    }
}

/// A reader with its own position, so that several passes over the file can overlap.
struct Cursor {
    file: Arc<Mutex<OpenFile>>,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
