//! `wgformer evaluate`

use std::path::PathBuf;

use wgformer::{BleuTokenizer, EvaluateOptions, Evaluation, Translator};

use crate::Outcome;
use crate::arguments::{choice, read_corpus};
use crate::model_arguments::{DecodingArguments, ModelArguments};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
#[command(after_help = "Example: wgformer evaluate --model my-model --test test.en test.de")]
pub struct Arguments {
    /// One tab-separated file, or two line-aligned files with the source first
    #[arg(long, value_name = "DATA", num_args = 1..=2, required = true, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
    /// How BLEU splits words
    #[arg(long, value_name = "13a|none|zh", default_value = "13a", value_parser = choice::<BleuTokenizer>)]
    tokenize: BleuTokenizer,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let test = read_corpus(&arguments.test)?;
    let mut options = EvaluateOptions::default();
    let translator = arguments.model.load(Translator::load_with)?;
    options.translate = arguments.decoding.options(&arguments.model);
    options.bleu_tokenizer = arguments.tokenize;

    let evaluation = translator.evaluate(&test, &options)?;
    let Evaluation { bleu, chrf, exact_match, loss, pairs, .. } = evaluation;
    let cut_off = evaluation.translations.iter().filter(|translation| translation.cut_off).count();
    if cut_off > 0 {
        log::warn!(
            "{cut_off} of {pairs} outputs were cut off at their length limit; --max-length sets another"
        );
    }
    if json {
        return Ok(print_json(&evaluation)?);
    }
    Ok(print(format!(
        "pairs        {pairs}\nBLEU         {bleu:.2}\nchrF         {chrf:.2}\nexact match  {exact_match:.2}%\nloss         {loss:.4}"
    ))?)
}
