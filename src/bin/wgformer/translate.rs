//! `wgformer translate`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use wgformer::{Error, Lines};

use crate::arguments::ModelArguments;
use crate::terminal::{one_line, print, print_json};
use crate::{Failure, Outcome};

/// Lines are read and translated this many at a time.
const WINDOW: usize = 4_096;

#[derive(clap::Args)]
#[command(after_help = "Example: echo 'A dog runs.' | wgformer translate --model my-model")]
pub struct Arguments {
    /// One text a line [default: standard input]
    file: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let file = arguments.file.as_ref().filter(|path| path.as_os_str() != "-");
    let name = file.map_or("standard input".into(), |path| path.display().to_string());
    let mut lines = match file {
        Some(path) => Lines::open(path)?,
        None => Lines::new(io::stdin(), &name),
    };
    let window = if file.is_none() && io::stdin().is_terminal() { 1 } else { WINDOW };
    let (translator, options) = arguments.model.load()?;

    let mut all = Vec::new();
    for first_line in (1..).step_by(window) {
        let texts = lines.by_ref().take(window).collect::<Result<Vec<_>, _>>()?;
        if texts.is_empty() {
            break;
        }
        let translations = translator.translate(&texts, &options).map_err(|error| match error {
            Error::TooLong { index, tokens, limit, .. } => Failure::BadInput(format!(
                "{name}, line {}: it has {tokens} tokens, and the limit is {limit}; split it",
                first_line + index
            )),
            other => other.into(),
        })?;
        for (translation, line) in translations.into_iter().zip(first_line..) {
            if translation.cut_off {
                log::warn!(
                    "{name}, line {line}: the output was cut off at its length limit; --max-length sets another"
                );
            }
            if json { all.push(translation) } else { print(one_line(&translation.text))? }
        }
    }
    if json { Ok(print_json(&all)?) } else { Ok(()) }
}
