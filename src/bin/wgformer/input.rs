//! The lines of a file or of standard input, a window at a time, so that memory stays flat.

use std::io::{self, IsTerminal};
use std::path::Path;

use wgformer::{Error, Lines};

use crate::{Failure, Outcome};

const WINDOW_LINES: usize = 1_024;
const WINDOW_BYTES: usize = 4 << 20;

pub struct Input {
    name: String,
    lines: Lines,
    window: usize,
    /// The number of the current window's first line, and of the next one's.
    first_lines: [usize; 2],
}

impl Input {
    pub fn open(file: Option<&Path>) -> Outcome<Self> {
        let file = file.filter(|path| path.as_os_str() != "-");
        let name = file.map_or("standard input".into(), |path| path.display().to_string());
        let lines = file.map_or_else(|| Ok(Lines::new(io::stdin(), &name)), Lines::open)?;
        let window = if file.is_none() && io::stdin().is_terminal() { 1 } else { WINDOW_LINES };
        Ok(Self { name, lines, window, first_lines: [1, 1] })
    }

    pub fn next_window(&mut self) -> Outcome<Option<Vec<String>>> {
        let (mut texts, mut bytes) = (Vec::new(), 0);
        while texts.len() < self.window && bytes < WINDOW_BYTES {
            let Some(text) = self.lines.next().transpose()? else { break };
            bytes += text.len();
            texts.push(text);
        }
        self.first_lines = [self.first_lines[1], self.first_lines[1] + texts.len()];
        Ok(Some(texts).filter(|texts| !texts.is_empty()))
    }

    /// Names a line of the current window.
    pub fn place(&self, index: usize) -> String {
        format!("{}, line {}", self.name, self.first_lines[0] + index)
    }

    /// Puts a line's name in the place of its index, in an error about the current window.
    pub fn explain(&self, error: Error) -> Failure {
        match error {
            Error::TooLong { index, tokens, limit, .. } => Failure::BadInput(format!(
                "{}: it has {tokens} tokens, and this model reads at most {limit}; split it",
                self.place(index)
            )),
            other => other.into(),
        }
    }
}
