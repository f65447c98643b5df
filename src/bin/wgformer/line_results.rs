//! What the commands that read lines share: a result for each line, printed as text, as one JSON
//! list or as JSON Lines.

use std::io;

use serde::Serialize;
use serde_json::json;
use wgformer::{Error, ErrorKind};

use crate::input::Input;
use crate::messages::reword_error;
use crate::terminal::{JsonList, print};
use crate::{Failure, Outcome};

#[derive(clap::Args)]
pub struct JsonLinesArgument {
    /// Print one JSON record for each line, at once; a bad line gives an "error" record, and the rest go on
    #[arg(long, conflicts_with = "json")]
    pub json_lines: bool,
}

pub struct LineResults {
    format: Format,
    lines: usize,
    bad_lines: usize,
}

enum Format {
    Text,
    Json(JsonList),
    JsonLines,
}

impl LineResults {
    pub fn new(json: bool, argument: &JsonLinesArgument) -> Self {
        let format = match (argument.json_lines, json) {
            (true, _) => Format::JsonLines,
            (_, true) => Format::Json(JsonList::default()),
            _ => Format::Text,
        };
        Self { format, lines: 0, bad_lines: 0 }
    }

    /// Calls `compute` on the input's current window, and then `show` with each line's index and
    /// result. `compute` is given consecutive lines, and the index of the first.
    ///
    /// A bad line ends the command once the lines before it are shown, except with `--json-lines`.
    pub fn process<T>(
        &mut self,
        input: &Input,
        texts: &[String],
        compute: impl Fn(usize, &[String]) -> wgformer::Result<Vec<T>>,
        mut show: impl FnMut(&mut Self, usize, T) -> Outcome,
    ) -> Outcome {
        self.lines += texts.len();
        // A range that fails is halved until the bad line is alone.
        let mut ranges = Vec::new();
        ranges.push(0..texts.len());
        while let Some(range) = ranges.pop() {
            let first = range.start;
            let outcome = match range.clone().find_map(|index| input.fault(index)) {
                Some(fault) => Err(fault),
                None => compute(first, &texts[range.clone()]),
            };
            match outcome {
                Ok(results) => {
                    range.zip(results).try_for_each(|(index, result)| show(self, index, result))?
                }
                Err(error) if !self.may_be_of_one_line(&error) => return Err(error.into()),
                Err(_) if range.len() > 1 => {
                    let middle = first + range.len() / 2;
                    ranges.extend([middle..range.end, first..middle]);
                }
                Err(error) => {
                    // What also fails without any line is a fault of the options.
                    compute(first, &[])?;
                    self.refuse_line(input, first, error)?;
                }
            }
        }
        Ok(crate::terminal::flush()?)
    }

    fn may_be_of_one_line(&self, error: &Error) -> bool {
        let is_out_of_memory = error.kind() == ErrorKind::OutOfMemory;
        error.is_bad_input() || (is_out_of_memory && matches!(self.format, Format::JsonLines))
    }

    fn refuse_line(&mut self, input: &Input, index: usize, error: Error) -> Outcome {
        let problem = match error {
            Error::TooLong { tokens, limit, .. } => format!(
                "it has {tokens} tokens, and this model reads at most {limit}; split it, or pass --split-sentences"
            ),
            other => reword_error(&other),
        };
        if !matches!(self.format, Format::JsonLines) {
            return Err(Failure::BadInput(format!("{}: {problem}", input.place(index))));
        }
        self.bad_lines += 1;
        Ok(print(json!({"error": problem, "line": input.line_number(index)}))?)
    }

    /// Prints one line's result: `record` as JSON, or else whatever `print_text` does.
    pub fn push(
        &mut self,
        record: &impl Serialize,
        print_text: impl FnOnce() -> io::Result<()>,
    ) -> Outcome {
        Ok(match &mut self.format {
            Format::Text => print_text(),
            Format::Json(list) => list.push(record),
            Format::JsonLines => print(serde_json::to_string(record).map_err(io::Error::from)?),
        }?)
    }

    pub fn finish(self) -> Outcome {
        match self.format {
            Format::Json(list) => Ok(list.finish()?),
            _ if self.bad_lines == 0 => Ok(()),
            _ => Err(Failure::BadInput(format!(
                "{} of the {} lines gave an error record; the others were done",
                self.bad_lines, self.lines
            ))),
        }
    }
}

/// Splits each line at its tab, for `--pairs`. A blank line is two empty texts.
pub fn split_pairs(lines: &[String]) -> wgformer::Result<Vec<(&str, &str)>> {
    let pairs = lines.iter().map(|line| match line.split_once('\t') {
        None if line.trim().is_empty() => Some(("", "")),
        pair => pair.filter(|(_, second)| !second.trim_end().contains('\t')),
    });
    let problem = "--pairs needs exactly one tab between two segments";
    pairs.collect::<Option<_>>().ok_or_else(|| Error::Setting(problem.into()))
}

pub fn warn_of_cut_text(place: String, limit: usize) {
    log::warn!("{place}: the text was cut to the model's limit of {limit} tokens");
}
