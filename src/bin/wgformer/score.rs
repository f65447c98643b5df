//! `wgformer score`

use std::path::PathBuf;

use wgformer::{TranslateOptions, Translator};

use crate::arguments::{CorpusArguments, DATA_HELP};
use crate::model_arguments::{LanguageArguments, ModelArguments};
use crate::prefix_hint::PrefixHint;
use crate::terminal::{print, print_json};
use crate::test_set::{keep_model_languages, name_line};
use crate::unknown_text::{UnknownText, place_of_pair};
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Example: wgformer score --model my-model --test candidates.tsv")]
pub struct Arguments {
    #[arg(long, help = DATA_HELP, value_name = "DATA", num_args = 1..=2, required = true, action = clap::ArgAction::Set)]
    test: Vec<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArguments,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    languages: LanguageArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut options = arguments.languages.options(&arguments.model);
    let TranslateOptions { source_lang, target_lang, .. } = &options;
    let test =
        arguments.corpus.open(&arguments.test, source_lang.as_deref(), target_lang.as_deref())?;
    let mut pairs = Vec::new();
    let summary = test.for_each::<Failure>(|source, target| {
        pairs.push((source.to_string(), target.to_string()));
        Ok(())
    })?;
    let name = arguments.test[0].display();
    if summary.dropped > 0 {
        return Err(Failure::BadInput(format!(
            "{name}: the scores would not line up with the pairs; remove those with an empty side, \
             or score what `wgformer corpus --print` writes"
        )));
    }
    if summary.blank > 0 {
        log::warn!(
            "{name}: blank rows get no score, so the scores follow the pairs and not the lines"
        );
    }
    let translator = arguments.model.load(Translator::load_with)?;
    let mut unknown = UnknownText::default();
    for (index, (source, target)) in pairs.iter().enumerate() {
        unknown
            .check_input(&translator.unknown_text(source, target), || place_of_pair(&test, index));
    }
    unknown.finish();
    keep_model_languages(&mut options, &translator);
    let mut hint = PrefixHint::new(&translator, &options);
    for (index, (source, _)) in pairs.iter().enumerate() {
        hint.check(source, || place_of_pair(&test, index));
    }
    let scores = translator.score(&pairs, &options).map_err(|error| name_line(error, &test))?;
    if json {
        Ok(print_json(&scores)?)
    } else {
        Ok(scores.iter().try_for_each(|score| print(format!("{score:.6}")))?)
    }
}
