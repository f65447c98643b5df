//! `wgformer score`

use std::path::PathBuf;

use wgformer::Translator;

use crate::arguments::read_corpus;
use crate::model_arguments::{LanguageArguments, ModelArguments};
use crate::terminal::{print, print_json};
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Example: wgformer score --model my-model --test candidates.tsv")]
pub struct Arguments {
    /// One tab-separated file, or two line-aligned files with the source first
    #[arg(long, value_name = "DATA", num_args = 1..=2, required = true, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    languages: LanguageArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let test = read_corpus(&arguments.test)?;
    if test.dropped() > 0 {
        let problem =
            "the scores would not line up with the pairs; remove those with an empty side";
        return Err(Failure::BadInput(format!("{}: {problem}", arguments.test[0].display())));
    }
    let (translator, options) = (
        arguments.model.load(Translator::load_with)?,
        arguments.languages.options(&arguments.model),
    );
    let scores = translator.score(&test.pairs().collect::<Vec<_>>(), &options)?;
    if json {
        Ok(print_json(&scores)?)
    } else {
        Ok(scores.iter().try_for_each(|score| print(format!("{score:.6}")))?)
    }
}
