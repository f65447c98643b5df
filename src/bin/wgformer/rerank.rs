//! `wgformer rerank`

use std::path::PathBuf;

use serde::Serialize;
use wgformer::{RerankOptions, Reranker};

use crate::input::Input;
use crate::line_results::{JsonLinesArgument, LineResults, warn_of_cut_text};
use crate::model_arguments::ModelArguments;
use crate::terminal::{one_line, print};
use crate::unknown_text::UnknownText;
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "It prints each line after its score and a tab, the best first. \
    --json-lines keeps the order of the input.

Example: wgformer rerank --model cross-encoder/ms-marco-MiniLM-L6-v2 \
    --query 'How do bees make honey?' passages.txt")]
pub struct Arguments {
    /// A file with one text on each line [default: standard input]
    file: Option<PathBuf>,
    /// The text that each line is scored against
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    query: String,
    /// Print only this many of the best lines
    #[arg(long, value_name = "N", conflicts_with = "json_lines")]
    top: Option<usize>,
    #[command(flatten)]
    output: JsonLinesArgument,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Serialize)]
struct Record {
    /// The line's index in the input, counted from 0.
    index: usize,
    score: f32,
    text: String,
    cut_off: bool,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    if arguments.query.trim().is_empty() {
        return Err(Failure::BadInput("--query is empty".into()));
    }
    let mut input = Input::open(arguments.file.as_deref(), arguments.output.json_lines)?;
    let reranker = arguments.model.load(Reranker::load_with)?;
    let mut options = RerankOptions::default();
    options.prefix.clone_from(&arguments.model.prefix);
    options.batch_tokens = arguments.model.batch_tokens;
    let score = |_, lines: &[String]| {
        let mut scored = reranker.rerank(&arguments.query, lines, &options)?;
        scored.sort_by_key(|each| each.index);
        Ok(scored)
    };

    let mut results = LineResults::new(json, &arguments.output);
    let mut unknown = UnknownText::default();
    let mut best = Vec::new();
    while let Some(texts) = input.next_window()? {
        results.process(&input, &texts, score, |results, index, scored| {
            unknown.check_input(&scored.unknown_input, || input.place(index));
            if scored.cut_off {
                warn_of_cut_text(input.place(index), reranker.max_tokens());
            }
            let record = Record {
                index: input.line_number(index) - 1,
                score: scored.score,
                text: texts[index].clone(),
                cut_off: scored.cut_off,
            };
            if arguments.output.json_lines {
                return results.push(&record, || Ok(()));
            }
            best.push(record);
            Ok(())
        })?;
        best.sort_by(|a, b| b.score.total_cmp(&a.score));
        best.truncate(arguments.top.unwrap_or(usize::MAX));
    }
    unknown.finish();
    for record in best {
        results
            .push(&record, || print(format!("{:.6}\t{}", record.score, one_line(&record.text))))?;
    }
    results.finish()
}
