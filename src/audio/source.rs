//! An audio file, on disk or in memory, that can be read more than once.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Seek};
use std::path::{Path, PathBuf};

use symphonia::core::io::MediaSource;

use super::decoder::Decoder;
use super::samples::Samples;
use crate::error::{Error, Result};
use crate::files::FileBytes;

/// A recording for [`Transcriber::transcribe_audio`](crate::Transcriber::transcribe_audio): WAV,
/// AIFF, FLAC, MP3, Ogg Vorbis or M4A, at any rate and with any number of channels.
///
/// Its contents show the format, whatever its name is. Making one reads the header, and gives an
/// [`Error::File`] for what is empty, not audio, or in a codec that cannot be decoded, such as Opus.
pub struct Audio {
    name: PathBuf,
    contents: Contents,
}

enum Contents {
    #[cfg_attr(target_family = "wasm", expect(dead_code))]
    File(File),
    Bytes(FileBytes),
}

impl Audio {
    /// Opens a file. A pipe is read as by [`from_reader`](Self::from_reader).
    #[cfg(not(target_family = "wasm"))]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            return Err(Error::in_file(path, "it is a folder; name the audio files in it"));
        }
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        if file.is_seekable() {
            Self::new(path, Contents::File(file))
        } else {
            Self::from_reader(path, file)
        }
    }

    /// Takes a file's contents. Messages call it `name`.
    pub fn from_bytes(
        name: impl AsRef<Path>,
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::new(name.as_ref(), Contents::Bytes(FileBytes::new(bytes)))
    }

    /// Copies all of `reader` to a temporary file. Messages call it `name`.
    #[cfg(not(target_family = "wasm"))]
    pub fn from_reader(name: impl AsRef<Path>, mut reader: impl io::Read) -> Result<Self> {
        let name = name.as_ref();
        let mut file = tempfile::tempfile().map_err(Error::writing(&std::env::temp_dir()))?;
        io::copy(&mut reader, &mut file).map_err(|error| {
            let problem = format!("it cannot be copied to a temporary file: {error}");
            Error::in_file(name, problem).caused_by(error)
        })?;
        Self::new(name, Contents::File(file))
    }

    fn new(name: &Path, contents: Contents) -> Result<Self> {
        let mut audio = Self { name: name.into(), contents };
        audio.decoder()?;
        Ok(audio)
    }

    pub(crate) fn name(&self) -> &Path {
        &self.name
    }

    /// Reads it from the start. Earlier readers of a file on disk must no longer be used.
    pub(crate) fn samples(&mut self, rate: usize) -> Result<Samples> {
        Ok(Samples::new(self.decoder()?, rate))
    }

    fn decoder(&mut self) -> Result<Decoder> {
        let source: Box<dyn MediaSource> = match &mut self.contents {
            Contents::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
            Contents::File(file) => {
                let rewound = file.rewind().and_then(|()| file.try_clone());
                Box::new(rewound.map_err(|error| unreadable(&self.name, error))?)
            }
        };
        Decoder::new(&self.name, source)
    }
}

pub(super) fn unreadable(path: &Path, error: io::Error) -> Error {
    let problem = match error.kind() {
        io::ErrorKind::NotFound => "there is no such file".into(),
        _ => format!("it cannot be read: {error}"),
    };
    Error::in_file(path, problem).caused_by(error)
}

impl fmt::Debug for Audio {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Audio({:?})", self.name)
    }
}
