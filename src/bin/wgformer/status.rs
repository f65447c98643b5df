//! Says on standard error what a slow command is doing.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

use crate::terminal::{note, one_line};

/// One changing line on a terminal, and a line for each piece of work elsewhere.
pub struct Status(ProgressBar);

impl Status {
    pub fn new() -> Self {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(250));
        Self(spinner)
    }

    pub fn show(&self, work: &str) {
        if self.0.is_hidden() { note(one_line(work)) } else { self.show_on_terminal(work) }
    }

    /// For a command whose results already show its progress.
    pub fn show_on_terminal(&self, work: &str) {
        self.0.set_message(one_line(work));
    }

    /// Takes the line away while something else is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}
