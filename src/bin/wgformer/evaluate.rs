//! `wgformer evaluate`

use std::path::PathBuf;

use wgformer::{
    AccuracyEvaluation, BleuTokenizer, Classifier, ClassifyOptions, Corpus, EmbedOptions, Embedder,
    Error, EvaluateOptions, Evaluation, ModelKind, TranslateOptions, Translator,
};

use crate::Outcome;
use crate::arguments::{CorpusArguments, DATA_HELP, choice};
use crate::model_arguments::{DecodingArguments, ModelArguments};
use crate::prefix_hint::PrefixHint;
use crate::terminal::{log_note, print, print_json};
use crate::test_set::{keep_model_languages, name_line};
use crate::unknown_text::{UnknownText, place_of_pair};

#[derive(clap::Args)]
#[command(
    after_help = "A translator gets BLEU and chrF. A classifier gets the accuracy of its labels, and an \
    embedder that of finding each source's target among all the targets.

Example: wgformer evaluate --model my-model --test test.en test.de"
)]
pub struct Arguments {
    #[arg(long, help = DATA_HELP, value_name = "DATA", num_args = 1..=2, required = true, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArguments,
    /// How BLEU splits words [default: zh for Chinese targets, char for other scripts without spaces, or else 13a]
    #[arg(long, value_name = "13a|none|zh|char", value_parser = choice::<BleuTokenizer>)]
    tokenize: Option<BleuTokenizer>,
    /// Translate each sentence of a source alone, and join the results
    #[arg(long, conflicts_with = "n_best")]
    split_sentences: bool,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    match arguments.model.kind() {
        Ok(kind @ (ModelKind::Classifier | ModelKind::Reranker | ModelKind::Embedder)) => {
            evaluate_accuracy(arguments, kind, json)
        }
        kind => evaluate_translator(arguments, kind.err(), json),
    }
}

fn evaluate_accuracy(arguments: &Arguments, kind: ModelKind, json: bool) -> Outcome {
    let Arguments { test, corpus, model, .. } = arguments;
    let TranslateOptions { source_lang, target_lang, .. } = arguments.decoding.options(model);
    if arguments.decoding.has_search_flags()
        || arguments.tokenize.is_some()
        || arguments.split_sentences
    {
        log::warn!("this model writes no text, so the flags for decoding and for BLEU are ignored");
    }
    let files = match kind {
        ModelKind::Embedder => corpus.open(test, source_lang.as_deref(), target_lang.as_deref())?,
        _ => corpus.open_labelled(test)?,
    };
    let test: Corpus = files.pairs()?.into_iter().collect();
    let evaluation = if kind == ModelKind::Embedder {
        let mut options = EmbedOptions::default();
        options.prefix.clone_from(&model.prefix);
        options.batch_tokens = model.batch_tokens;
        model.load(Embedder::load_with)?.evaluate(&test, &options)?
    } else {
        let mut options = ClassifyOptions::default();
        options.prefix.clone_from(&model.prefix);
        options.batch_tokens = model.batch_tokens;
        model.load(Classifier::load_with)?.evaluate(&test, &options)?
    };
    let AccuracyEvaluation { accuracy, loss, pairs, cut_off, .. } = evaluation;
    if cut_off > 0 {
        log::warn!("{cut_off} of {pairs} pairs have a text that was cut to the model's limit");
    }
    if json {
        return Ok(print_json(&evaluation)?);
    }
    Ok(print(format!("pairs     {pairs}\naccuracy  {accuracy:.2}%\nloss      {loss:.4}"))?)
}

/// `model_error` is why the model's kind could not be told. A fault in the test set comes before it.
fn evaluate_translator(arguments: &Arguments, model_error: Option<Error>, json: bool) -> Outcome {
    let mut options = EvaluateOptions::default();
    options.translate = arguments.decoding.options(&arguments.model);
    options.translate.split_sentences = arguments.split_sentences;
    options.bleu_tokenizer = arguments.tokenize;
    let TranslateOptions { source_lang, target_lang, .. } = &options.translate;
    let files =
        arguments.corpus.open(&arguments.test, source_lang.as_deref(), target_lang.as_deref())?;
    // A fault in the test set should show before a model is downloaded.
    let test_pairs = files.pairs()?;
    let test: Corpus = test_pairs.iter().cloned().collect();
    model_error.map_or(Ok(()), Err)?;
    let translator = arguments.model.load(Translator::load_with)?;
    keep_model_languages(&mut options.translate, &translator);
    let mut hint = PrefixHint::new(&translator, &options.translate);
    for (index, (source, _)) in test_pairs.iter().enumerate() {
        hint.check(source, || place_of_pair(&files, index));
    }

    let evaluation =
        translator.evaluate(&test, &options).map_err(|error| name_line(error, &files))?;
    let mut unknown = UnknownText::default();
    for (index, ((source, target), output)) in
        test_pairs.iter().zip(&evaluation.translations).enumerate()
    {
        let unknown_input = translator.unknown_text(source, target);
        unknown
            .check(&unknown_input, output.unknown_output_tokens, || place_of_pair(&files, index));
    }
    unknown.finish();
    let Evaluation { bleu, chrf, exact_match, loss, pairs, .. } = evaluation;
    let cut_off = evaluation.translations.iter().filter(|translation| translation.cut_off).count();
    if cut_off > 0 {
        log::warn!(
            "{cut_off} of {pairs} outputs were cut off at their length limit; --max-length sets another"
        );
    }
    let counts_characters = evaluation.bleu_tokenizer == BleuTokenizer::Char;
    if arguments.tokenize.is_none() && evaluation.bleu_tokenizer == BleuTokenizer::Chinese {
        log_note!("the targets are Chinese, so BLEU counts characters, as with --tokenize zh");
    } else if arguments.tokenize.is_none() && counts_characters {
        log_note!("the targets have no spaces, so BLEU counts characters, as with --tokenize char");
    }
    let bleu_name = if counts_characters { " (char)" } else { "" };
    if json {
        return Ok(print_json(&evaluation)?);
    }
    Ok(print(format!(
        "pairs        {pairs}\nBLEU         {bleu:.2}{bleu_name}\nchrF         {chrf:.2}\nexact match  {exact_match:.2}%\nloss         {loss:.4}"
    ))?)
}
