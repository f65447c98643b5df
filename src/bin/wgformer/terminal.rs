//! Results go to standard output. Notes, warnings and progress go to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use crate::messages::reword;

/// The `log` target of routine notes, the library's and ours.
pub const NOTE_TARGET: &str = "wgformer::note";

/// Shows warnings and notes, or else whatever `RUST_LOG` asks for.
pub fn start_logging() {
    let default_filter = format!("wgformer=warn,{NOTE_TARGET}=info");
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or(default_filter))
        .format(|output, record| {
            let mut message = record.args().to_string();
            if record.target().starts_with("wgformer") {
                message = reword(&message);
            }
            match record.level() {
                log::Level::Warn => writeln!(output, "warning: {message}"),
                _ if record.target() == NOTE_TARGET => writeln!(output, "note: {message}"),
                level => writeln!(output, "[{level} {}] {message}", record.target()),
            }
        })
        .init();
}

/// Logs a routine note, which prints after `note:`. `log::warn!` is for what may be wrong.
macro_rules! log_note {
    ($($message:tt)+) => {
        log::info!(target: $crate::terminal::NOTE_TARGET, $($message)+)
    };
}
pub(crate) use log_note;

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

static IGNORES_CLOSED_STDOUT: AtomicBool = AtomicBool::new(false);
static IS_STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);

/// A closed pipe usually ends a command quietly. After this call it does not, because the command
/// still has a file to write.
pub fn ignore_closed_stdout() {
    IGNORES_CLOSED_STDOUT.store(true, Ordering::Relaxed);
}

pub fn is_stdout_closed() -> bool {
    IS_STDOUT_CLOSED.load(Ordering::Relaxed)
}

fn check_stdout(result: io::Result<()>) -> io::Result<()> {
    let is_closed = result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    IS_STDOUT_CLOSED.fetch_or(is_closed, Ordering::Relaxed);
    if is_closed && IGNORES_CLOSED_STDOUT.load(Ordering::Relaxed) { Ok(()) } else { result }
}

/// Prints a line of results.
pub fn print(text: impl Display) -> io::Result<()> {
    check_stdout(writeln!(io::stdout(), "{text}"))
}

pub fn flush() -> io::Result<()> {
    check_stdout(io::stdout().flush())
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// Escapes control characters, so that a text stays on one line and cannot control the terminal.
pub fn one_line(text: &str) -> String {
    let show = |each: char| {
        if each.is_control() && each != '\t' {
            each.escape_default().to_string()
        } else {
            each.into()
        }
    };
    text.chars().map(show).collect()
}

/// Prints a JSON list an item at a time, so that a long one is never in memory all at once.
#[derive(Default)]
pub struct JsonList {
    is_open: bool,
}

impl JsonList {
    pub fn push(&mut self, item: &impl Serialize) -> io::Result<()> {
        let before = if std::mem::replace(&mut self.is_open, true) { "," } else { "[" };
        check_stdout(write!(io::stdout(), "{before}\n  {}", serde_json::to_string(item)?))
    }

    pub fn finish(mut self) -> io::Result<()> {
        print(if std::mem::take(&mut self.is_open) { "\n]" } else { "[]" })
    }
}

/// After an error, the results so far are still valid JSON.
impl Drop for JsonList {
    fn drop(&mut self) {
        if self.is_open {
            let _ = print("\n]");
        }
    }
}

#[test]
fn a_generated_line_feed_or_escape_stays_on_its_line() {
    assert_eq!(one_line("a\nb\tc\u{1b}"), "a\\nb\tc\\u{1b}");
}
