//! The library's error type, and the macros that report bad settings and routine notes.
//!
//! Two conventions hold for every error and logged message, so that a program can reword them:
//!
//! - A setting is named by its Rust field, in backticks: "set `max_memory` lower". No message names
//!   a flag or a command. The `wgformer` command turns such a name into its flag.
//! - Text from the user, or from a file, is quoted with `{:?}` and never with backticks.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

/// A result whose error is wgformer's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Everything that can go wrong. Each message names the cause and, where there is one, the remedy.
/// A setting appears in a message as its field's name in backticks, such as `` `max_memory` ``.
///
/// [`kind`](Self::kind) classifies an error. [`source`](std::error::Error::source) gives the I/O,
/// JSON or tokenizer error behind [`File`](Self::File) and [`Write`](Self::Write). The variants
/// that hold only a `String` have the text of their cause in it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// An option has a value that cannot work.
    Setting(String),

    /// A corpus, text or model file is missing, unreadable or wrong.
    #[non_exhaustive]
    File {
        /// The file at fault.
        path: PathBuf,
        /// The line at fault, counted from 1.
        line: Option<usize>,
        /// What is wrong, and what to do.
        problem: String,
        /// Whether the file is missing, corrupt, unsupported and so on.
        kind: ErrorKind,
        /// The error of the system or of a parser, if one reported the problem.
        source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    },

    /// A sentence has more tokens than a model reads.
    #[non_exhaustive]
    TooLong {
        /// The sentence's index in the input, counted from 0.
        index: usize,
        /// Its length in tokens.
        tokens: usize,
        /// The longest length allowed.
        limit: usize,
    },

    /// A file could not be written.
    #[non_exhaustive]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },

    /// A model is not in the cache, and the download from Hugging Face failed.
    Hub(String),

    /// The machine has no usable GPU driver.
    NoAdapter(String),

    /// The work does not fit the device's memory, or the budget set for it.
    OutOfMemory(String),

    /// The driver reset or removed the device.
    DeviceLost(String),

    /// The driver refused a shader or a command, or computed a wrong result.
    Device(String),

    /// Gradients stopped being finite, and stayed so.
    #[non_exhaustive]
    Diverged {
        /// The step at which it was noticed.
        step: usize,
    },

    /// The caller cancelled the work.
    Cancelled,
}

/// The class of an [`Error`], for a program to act on. It serialises in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option has a value that cannot work.
    InvalidSetting,
    /// A corpus or text is malformed or ambiguous, or a path names the wrong sort of thing.
    InvalidInput,
    /// A text has more tokens than the model reads.
    TooLong,
    /// A file, a folder or a model on the hub does not exist.
    NotFound,
    /// A file, or a model on the hub, may not be read.
    PermissionDenied,
    /// The output would replace something, or another process is writing there.
    AlreadyExists,
    /// A model's or a checkpoint's file is cut short, damaged, or inconsistent with the others.
    Corrupt,
    /// A file is intact, but of a format, version or architecture that wgformer does not run.
    Unsupported,
    /// A file could not be written.
    Write,
    /// The hub could not be reached, or did not deliver a file intact. A later try may work.
    Network,
    /// The machine has no usable GPU driver.
    NoAdapter,
    /// The work does not fit the device's memory, or the budget set for it.
    OutOfMemory,
    /// The driver reset or removed the device. Open a new one.
    DeviceLost,
    /// The driver refused a shader or a command, or computed a wrong result.
    Device,
    /// Training diverged.
    Diverged,
    /// The caller cancelled the work.
    Cancelled,
}

impl Error {
    /// The class of this error.
    ///
    /// ```
    /// let error = wgformer::export("no/such/folder", "out", &Default::default()).unwrap_err();
    /// assert_eq!(error.kind(), wgformer::ErrorKind::NotFound);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Setting(_) => ErrorKind::InvalidSetting,
            Self::File { kind, .. } => *kind,
            Self::TooLong { .. } => ErrorKind::TooLong,
            Self::Write { .. } => ErrorKind::Write,
            Self::Hub(_) => ErrorKind::Network,
            Self::NoAdapter(_) => ErrorKind::NoAdapter,
            Self::OutOfMemory(_) => ErrorKind::OutOfMemory,
            Self::DeviceLost(_) => ErrorKind::DeviceLost,
            Self::Device(_) => ErrorKind::Device,
            Self::Diverged { .. } => ErrorKind::Diverged,
            Self::Cancelled => ErrorKind::Cancelled,
        }
    }

    /// Whether the caller's settings or files are at fault, rather than the machine.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Setting(_) | Self::File { .. } | Self::TooLong { .. })
    }

    /// An [`Error::File`] of the given kind.
    pub(crate) fn file(kind: ErrorKind, path: &Path, problem: impl Display) -> Self {
        let problem = problem.to_string();
        Self::File { path: path.into(), line: None, problem, kind, source: None }
    }

    /// An [`Error::File`] of kind [`ErrorKind::InvalidInput`].
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::file(ErrorKind::InvalidInput, path, problem)
    }

    /// [`in_file`](Self::in_file), with a line number counted from 1.
    pub(crate) fn at_line(path: &Path, line: usize, problem: impl Display) -> Self {
        let problem = problem.to_string();
        let kind = ErrorKind::InvalidInput;
        Self::File { path: path.into(), line: Some(line), problem, kind, source: None }
    }

    /// Records the cause of an [`Error::File`], whose message should already describe it. An I/O
    /// error that means "not found" or "permission denied" also decides the kind.
    ///
    /// No other variant has room for a cause: put [`with_causes`] in its message.
    pub(crate) fn caused_by(
        mut self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        debug_assert!(matches!(self, Self::File { .. }));
        if let Self::File { kind, source, .. } = &mut self {
            let cause = cause.into();
            match cause.downcast_ref().map(io::Error::kind) {
                Some(io::ErrorKind::NotFound) => *kind = ErrorKind::NotFound,
                Some(io::ErrorKind::PermissionDenied) => *kind = ErrorKind::PermissionDenied,
                _ => {}
            }
            *source = Some(cause.into());
        }
        self
    }

    /// For `map_err`: makes an [`Error::Write`], unless the I/O error only wraps one of ours.
    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| {
            source.downcast().unwrap_or_else(|source| Self::Write { path: path.into(), source })
        }
    }

    /// A copy with the same variant, kind and message, for reporting one failure to several
    /// callers. `Error` is not `Clone`, because `io::Error` is not.
    pub(crate) fn duplicate(&self) -> Self {
        match self {
            Self::Setting(message) => Self::Setting(message.clone()),
            Self::File { path, line, problem, kind, source } => Self::File {
                path: path.clone(),
                line: *line,
                problem: problem.clone(),
                kind: *kind,
                source: source.clone(),
            },
            &Self::TooLong { index, tokens, limit } => Self::TooLong { index, tokens, limit },
            Self::Write { path, source } => {
                let source = match source.raw_os_error() {
                    Some(code) => io::Error::from_raw_os_error(code),
                    None => io::Error::new(source.kind(), source.to_string()),
                };
                Self::Write { path: path.clone(), source }
            }
            Self::Hub(message) => Self::Hub(message.clone()),
            Self::NoAdapter(message) => Self::NoAdapter(message.clone()),
            Self::OutOfMemory(message) => Self::OutOfMemory(message.clone()),
            Self::DeviceLost(message) => Self::DeviceLost(message.clone()),
            Self::Device(message) => Self::Device(message.clone()),
            &Self::Diverged { step } => Self::Diverged { step },
            Self::Cancelled => Self::Cancelled,
        }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Setting(message) | Self::Hub(message) | Self::NoAdapter(message) => {
                formatter.write_str(message)
            }
            Self::File { path, line: None, problem, .. } => {
                write!(formatter, "{}: {problem}", path.display())
            }
            Self::File { path, line: Some(line), problem, .. } => {
                write!(formatter, "{}, line {line}: {problem}", path.display())
            }
            Self::TooLong { index, tokens, limit } => write!(
                formatter,
                "sentence {} has {tokens} tokens, and the limit is {limit}; split it",
                index + 1
            ),
            Self::Write { path, source } => {
                write!(formatter, "cannot write {}: {source}", path.display())
            }
            Self::OutOfMemory(message) => write!(formatter, "out of device memory: {message}"),
            Self::DeviceLost(reason) => write!(
                formatter,
                "the device was lost: {reason}; close other programs that use it, and start again"
            ),
            Self::Device(message) => write!(formatter, "the device failed: {message}"),
            Self::Diverged { step } => write!(
                formatter,
                "training diverged by step {step}; lower the learning rate or lengthen the warm-up"
            ),
            Self::Cancelled => formatter.write_str("cancelled"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            // The error inside the `Arc`, so that callers can downcast it.
            Self::File { source: Some(source), .. } => Some(source.as_ref()),
            Self::Write { source, .. } => Some(source),
            _ => None,
        }
    }
}

/// Lets an error pass through code that works with [`std::io`]. `io::Error::downcast` gets it back.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// An error's message, followed by those of its sources that it does not already contain.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// Returns [`Error::Setting`] with the given message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Setting(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Logs a routine note for the user, such as how a file was read. `log::warn!` is for what may be
/// wrong, and `log::info!` for detail that is hidden by default.
macro_rules! note {
    ($($message:tt)+) => {
        log::info!(target: "wgformer::note", $($message)+)
    };
}
pub(crate) use note;

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_file_error_keeps_its_source_and_takes_its_kind_from_a_missing_file() {
        let path = Path::new("config.json");
        let json = serde_json::from_str::<u8>("{").unwrap_err();
        let corrupt = Error::file(ErrorKind::Corrupt, path, &json).caused_by(json);
        assert_eq!(corrupt.kind(), ErrorKind::Corrupt);
        assert!(corrupt.source().unwrap().is::<serde_json::Error>());

        let missing = io::Error::from(io::ErrorKind::NotFound);
        let missing = Error::in_file(path, &missing).caused_by(missing);
        assert_eq!(missing.kind(), ErrorKind::NotFound);
        assert!(missing.source().unwrap().is::<io::Error>());
    }

    #[test]
    fn a_duplicate_has_the_same_kind_message_and_source() {
        let path = Path::new("corpus.tsv");
        for error in [
            Error::DeviceLost("reset".into()),
            Error::at_line(path, 3, "bad").caused_by(io::Error::from(io::ErrorKind::NotFound)),
            Error::writing(path)(io::Error::from_raw_os_error(28)),
            Error::writing(path)(io::Error::other("full")),
        ] {
            let copy = error.duplicate();
            assert_eq!(copy.kind(), error.kind());
            assert_eq!(copy.to_string(), error.to_string());
            assert_eq!(copy.source().map(with_causes), error.source().map(with_causes));
        }
    }
}
