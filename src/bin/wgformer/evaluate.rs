//! `wgformer evaluate`

use std::path::PathBuf;

use wgformer::{
    AccuracyEvaluation, BleuTokenizer, Classifier, ClassifyOptions, Corpus, EmbedOptions, Embedder,
    Error, EvaluateOptions, Evaluation, ModelInfo, ModelKind, TranslateOptions, Translator,
};

use crate::arguments::{CorpusArguments, DATA_HELP, choice};
use crate::model_arguments::{DecodingArguments, LoadArguments, ModelArguments, TermArguments};
use crate::prefix_hint::PrefixHint;
use crate::terminal::{log_note, print, print_json};
use crate::test_set::{keep_model_languages, name_line};
use crate::unknown_text::{UnknownText, place_of_pair};
use crate::{Failure, Outcome, comparison};

#[derive(clap::Args)]
#[command(
    after_help = "A translator gets BLEU and chrF. A classifier gets the accuracy of its labels, and an \
    embedder that of finding each source's target among all the targets.

Examples:
  wgformer evaluate --model my-model --test test.en test.de
  wgformer evaluate --model my-t5 --baseline google-t5/t5-small --test test.tmx"
)]
pub struct Arguments {
    #[arg(long, help = DATA_HELP, value_name = "DATA", num_args = 1..=2, required = true, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
    /// Also score this model, and test whether the two differ by more than chance
    #[arg(long, value_name = "MODEL")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArguments,
    /// How BLEU splits words [default: zh for Chinese targets, char for other scripts without spaces, or else 13a]
    #[arg(long, value_name = "13a|none|zh|char", value_parser = choice::<BleuTokenizer>)]
    tokenize: Option<BleuTokenizer>,
    /// Translate each sentence of a source alone, and join the results
    #[arg(long, conflicts_with = "n_best")]
    split_sentences: bool,
    #[command(flatten)]
    terms: TermArguments,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

impl Arguments {
    /// A mistyped baseline, or one of another kind, is refused before any model runs.
    fn baseline(&self, kind: ModelKind) -> Outcome<Option<LoadArguments>> {
        let Some(name) = &self.baseline else { return Ok(None) };
        let baseline = self.model.for_model(name);
        let found = baseline.kind()?;
        if found != kind {
            let kinds = format!(
                "the baseline is of the kind {found:?}, and the model of the kind {kind:?}"
            );
            return Err(Failure::BadInput(format!(
                "{}; compare two of a kind",
                kinds.to_lowercase()
            )));
        }
        Ok(Some(baseline))
    }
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
        || arguments.terms != TermArguments::default()
    {
        log::warn!("this model writes no text, so the flags for decoding and for BLEU are ignored");
    }
    let files = match kind {
        ModelKind::Embedder => corpus.open(test, source_lang.as_deref(), target_lang.as_deref())?,
        _ => corpus.open_labelled(test)?,
    };
    let test: Corpus = files.pairs()?.into_iter().collect();
    let baseline = arguments.baseline(kind)?;
    let evaluate = |loading: &LoadArguments| -> Outcome<_> {
        if kind == ModelKind::Embedder {
            let mut options = EmbedOptions::default();
            options.prefix.clone_from(&model.prefix);
            options.batch_tokens = model.batch_tokens;
            return Ok(loading.load(Embedder::load_with)?.evaluate(&test, &options)?);
        }
        let mut options = ClassifyOptions::default();
        options.prefix.clone_from(&model.prefix);
        options.batch_tokens = model.batch_tokens;
        Ok(loading.load(Classifier::load_with)?.evaluate(&test, &options)?)
    };
    let evaluation = evaluate(model)?;
    let AccuracyEvaluation { accuracy, loss, pairs, cut_off, .. } = evaluation;
    if cut_off > 0 {
        log::warn!("{cut_off} of {pairs} pairs have a text that was cut to the model's limit");
    }
    if let Some(baseline) = baseline {
        let baseline = evaluate(&baseline)?;
        return comparison::print_accuracies(
            [&evaluation, &baseline],
            evaluation.compare(&baseline)?,
            json,
        );
    }
    if json {
        return Ok(print_json(&evaluation)?);
    }
    Ok(print(format!("pairs     {pairs}\naccuracy  {accuracy:.2}%\nloss      {loss:.4}"))?)
}

/// `model_error` is why the model's kind could not be told. A fault in the test set comes before it.
fn evaluate_translator(arguments: &Arguments, model_error: Option<Error>, json: bool) -> Outcome {
    let translate =
        arguments.decoding.options(&arguments.model).split_sentences(arguments.split_sentences);
    let mut options = EvaluateOptions::default().translate(arguments.terms.add_to(translate)?);
    options.bleu_tokenizer = arguments.tokenize;
    let TranslateOptions { source_lang, target_lang, .. } = &options.translate;
    let files =
        arguments.corpus.open(&arguments.test, source_lang.as_deref(), target_lang.as_deref())?;
    // A fault in the test set should show before a model is downloaded.
    let test_pairs = files.pairs()?;
    model_error.map_or(Ok(()), Err)?;
    let baseline = arguments.baseline(ModelKind::Translator)?;
    let translator = arguments.model.load(Translator::load_with)?;
    let evaluation = score_translator(&translator, options.clone(), &files, &test_pairs)?;

    let counts_characters = evaluation.bleu_tokenizer == BleuTokenizer::Char;
    if arguments.tokenize.is_none() && evaluation.bleu_tokenizer == BleuTokenizer::Chinese {
        log_note!("the targets are Chinese, so BLEU counts characters, as with --tokenize zh");
    } else if arguments.tokenize.is_none() && counts_characters {
        log_note!("the targets have no spaces, so BLEU counts characters, as with --tokenize char");
    }
    if let Some(baseline) = baseline {
        let model = translator.model_info();
        // The two need not fit the device together.
        drop(translator);
        log_note!("now the baseline");
        let baseline = baseline.load(Translator::load_with)?;
        inherit_task(&mut options.translate, model, &baseline.model_info());
        let baseline = score_translator(&baseline, options, &files, &test_pairs)?;
        let comparison = evaluation.compare(&baseline, &test_pairs.into_iter().collect())?;
        return comparison::print_translators([&evaluation, &baseline], &comparison, json);
    }
    if json {
        return Ok(print_json(&evaluation)?);
    }
    let Evaluation { bleu, chrf, exact_match, loss, pairs, .. } = evaluation;
    let bleu_name = if counts_characters { " (char)" } else { "" };
    Ok(print(format!(
        "pairs        {pairs}\nBLEU         {bleu:.2}{bleu_name}\nchrF         {chrf:.2}\nexact match  {exact_match:.2}%\nloss         {loss:.4}"
    ))?)
}

/// A fine-tuned model stores its prefix and languages. Its base needs them too, for a fair test.
fn inherit_task(options: &mut TranslateOptions, model: ModelInfo, baseline: &ModelInfo) {
    if baseline.prefix.is_some() || baseline.target_lang.is_some() {
        return;
    }
    // A multilingual Marian model's tag means nothing to a model of one pair.
    let lacks_tag = model.prefix.as_ref().is_some_and(|prefix| prefix.starts_with(">>"))
        && baseline.input_prefixes.is_empty();
    let settings = [
        (
            "--prefix",
            &mut options.prefix,
            model.prefix,
            baseline.model_type == model.model_type && !lacks_tag,
        ),
        (
            "--source-lang",
            &mut options.source_lang,
            model.source_lang,
            baseline.source_languages.len() > 1,
        ),
        (
            "--target-lang",
            &mut options.target_lang,
            model.target_lang,
            baseline.target_languages.len() > 1,
        ),
    ];
    for (flag, given, stored, takes_it) in settings {
        if let Some(value) = stored.filter(|_| takes_it && given.is_none()) {
            log_note!("the baseline gets the model's {flag} {value:?}");
            *given = Some(value);
        }
    }
}

/// Evaluates one model on `pairs`, which were read from `files`, and warns of what it lost.
fn score_translator(
    translator: &Translator,
    mut options: EvaluateOptions,
    files: &Corpus,
    pairs: &[(String, String)],
) -> Outcome<Evaluation> {
    keep_model_languages(&mut options.translate, translator);
    let mut hint = PrefixHint::new(translator, &options.translate);
    for (index, (source, _)) in pairs.iter().enumerate() {
        hint.check(source, || place_of_pair(files, index));
    }
    let test: Corpus = pairs.iter().cloned().collect();
    let evaluation =
        translator.evaluate(&test, &options).map_err(|error| name_line(error, files))?;
    let mut unknown = UnknownText::default();
    for (index, ((source, target), output)) in
        pairs.iter().zip(&evaluation.translations).enumerate()
    {
        let unknown_input = translator.unknown_text(source, target);
        unknown.check(&unknown_input, output.unknown_output_tokens, || place_of_pair(files, index));
    }
    unknown.finish();
    let cut_off = evaluation.translations.iter().filter(|translation| translation.cut_off).count();
    if cut_off > 0 {
        log::warn!(
            "{cut_off} of {} outputs were cut off at their length limit; --max-length sets another",
            pairs.len()
        );
    }
    Ok(evaluation)
}
