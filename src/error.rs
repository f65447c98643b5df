//! The one error type of the library.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A result whose error is wgformer's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Everything that can go wrong. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option has a value that cannot work.
    #[error("{0}")]
    Setting(String),

    /// A corpus, text or model file is missing, unreadable or wrong.
    #[error("{}{}: {problem}", path.display(), line.map_or(String::new(), |n| format!(", line {n}")))]
    #[non_exhaustive]
    File {
        /// The file at fault.
        path: PathBuf,
        /// The line at fault, counted from 1.
        line: Option<usize>,
        /// What is wrong, and what to do.
        problem: String,
    },

    /// A sentence has more tokens than a model reads.
    #[error("sentence {} has {tokens} tokens, and the limit is {limit}; split it", index + 1)]
    #[non_exhaustive]
    TooLong {
        /// The sentence's place in the input, counted from 0.
        index: usize,
        /// Its length.
        tokens: usize,
        /// The longest length allowed.
        limit: usize,
    },

    /// A file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },

    /// A model is not in the cache, and Hugging Face cannot be reached or broke off.
    #[error("{0}")]
    Hub(String),

    /// The machine has no usable GPU driver.
    #[error("{0}")]
    NoAdapter(String),

    /// The work does not fit the device's memory, or the budget set for it.
    #[error("out of device memory: {0}")]
    OutOfMemory(String),

    /// The driver reset or removed the device.
    #[error("the device was lost: {0}; close other programs that use it, and start again")]
    DeviceLost(String),

    /// The driver refused a shader or a command, or computed a wrong result.
    #[error("the device failed: {0}")]
    Device(String),

    /// Gradients stopped being finite, and stayed so.
    #[error("training diverged by step {step}; lower the learning rate or lengthen the warm-up")]
    #[non_exhaustive]
    Diverged {
        /// The step at which it was noticed.
        step: usize,
    },
}

impl Error {
    /// Whether the caller's settings or files are at fault, rather than the machine.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Setting(_) | Self::File { .. } | Self::TooLong { .. })
    }

    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::File { path: path.into(), line: None, problem: problem.to_string() }
    }

    pub(crate) fn at_line(path: &Path, line: usize, problem: impl Display) -> Self {
        Self::File { path: path.into(), line: Some(line), problem: problem.to_string() }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| {
            source.downcast().unwrap_or_else(|source| Self::Write { path: path.into(), source })
        }
    }
}

/// Lets an error pass through code that works with [`std::io`]. `io::Error::downcast` gets it back.
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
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
