//! `wgformer classify`

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use wgformer::{Classification, Classifier, ClassifyOptions};

use crate::Outcome;
use crate::input::Input;
use crate::line_results::{JsonLinesArgument, LineResults, split_pairs, warn_of_cut_text};
use crate::model_arguments::ModelArguments;
use crate::terminal::{one_line, print};
use crate::unknown_text::UnknownText;

#[derive(clap::Args)]
#[command(after_help = "Example: echo 'A fine film.' | wgformer classify \
    --model distilbert/distilbert-base-uncased-finetuned-sst-2-english")]
pub struct Arguments {
    /// A file with one text on each line [default: standard input]
    file: Option<PathBuf>,
    /// Each line is two texts with a tab between them, such as a premise and a hypothesis
    #[arg(long)]
    pairs: bool,
    /// Print each label's score after it, with a tab between them
    #[arg(long)]
    scores: bool,
    #[command(flatten)]
    output: JsonLinesArgument,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Serialize)]
struct Record<'a> {
    label: &'a str,
    score: f32,
    scores: BTreeMap<&'a String, &'a f32>,
    cut_off: bool,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut input = Input::open(arguments.file.as_deref(), arguments.output.json_lines)?;
    let classifier = arguments.model.load(Classifier::load_with)?;
    let mut options = ClassifyOptions::default();
    options.prefix.clone_from(&arguments.model.prefix);
    options.batch_tokens = arguments.model.batch_tokens;
    let classify = |_, lines: &[String]| match arguments.pairs {
        true => classifier.classify_pairs(&split_pairs(lines)?, &options),
        false => classifier.classify(lines, &options),
    };

    let mut results = LineResults::new(json, &arguments.output);
    let mut unknown = UnknownText::default();
    while let Some(texts) = input.next_window()? {
        results.process(&input, &texts, classify, |results, index, result| {
            let Classification { label, score, scores, cut_off, unknown_input, .. } = result;
            unknown.check_input(&unknown_input, || input.place(index));
            if cut_off {
                warn_of_cut_text(input.place(index), classifier.max_tokens());
            }
            let scores = classifier.labels().iter().zip(&scores).collect();
            results.push(&Record { label: &label, score, scores, cut_off }, || {
                let score = if arguments.scores { format!("\t{score:.6}") } else { String::new() };
                print(one_line(&label) + &score)
            })
        })?;
    }
    unknown.finish();
    results.finish()
}
