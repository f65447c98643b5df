//! `wgformer translate`

use std::path::PathBuf;

use wgformer::{Error, TranslateOptions, Translation, Translator};

use crate::attention_page::AttentionPage;
use crate::input::Input;
use crate::model_arguments::{DecodingArguments, ModelArguments};
use crate::prefix_hint::PrefixHint;
use crate::terminal::{JsonList, flush, is_stdout_closed, one_line, print};
use crate::unknown_text::UnknownText;
use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Example: echo 'A dog runs.' | wgformer translate --model google-t5/t5-small \
    --target-lang de --beam 4"
)]
pub struct Arguments {
    /// A file with one text on each line [default: standard input]
    file: Option<PathBuf>,
    /// Translate each sentence of a line alone, and join the results
    #[arg(long, conflicts_with_all = ["attention", "n_best"])]
    split_sentences: bool,
    /// Draw each head's cross-attention for the first 20 lines, as heat maps in this page
    #[arg(long, value_name = "FILE.html")]
    attention: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut input = Input::open(arguments.file.as_deref())?;
    let mut page = None;
    if let Some(path) = &arguments.attention {
        page = Some(AttentionPage::create(path, Input::path(arguments.file.as_deref()))?);
    }
    let translator = arguments.model.load(Translator::load_with)?;
    let mut options = arguments.decoding.options(&arguments.model);
    options.split_sentences = arguments.split_sentences;
    let mut list = JsonList::default();
    let mut prefix_hint = PrefixHint::new(&translator, &options);
    let mut has_hinted = false;
    let mut unknown = UnknownText::default();
    while let Some(texts) = input.next_window()? {
        let (translations, error) = translate_until_error(&translator, &texts, &options);
        options.texts_before += texts.len() as u64;
        for (index, (text, translation)) in texts.iter().zip(&translations).enumerate() {
            prefix_hint.check(text, || input.place(index));
            if !has_hinted && translator.suggests_splitting(text, &options) {
                has_hinted = true;
                log::warn!(
                    "{}: it has several sentences; if this model was trained on single ones, pass --split-sentences",
                    input.place(index)
                );
            }
            unknown.check_translation(translation, || input.place(index));
            if translation.cut_off {
                log::warn!(
                    "{}: the output was cut off at its length limit; --max-length sets another",
                    input.place(index)
                );
            }
            if let Some(page) =
                page.as_mut().filter(|page| page.wants_more() && !translation.text.is_empty())
            {
                page.add(translator.attention(text, translation, &options)?, &input.place(index));
            }
            if json {
                list.push(translation)?;
                continue;
            }
            // Each input gets the same number of lines, however few outputs it has.
            let outputs = std::iter::once(translation).chain(&translation.alternatives);
            let lines = outputs
                .map(|output| one_line(&output.text))
                .chain(std::iter::repeat(String::new()));
            lines.take(options.n_best.unwrap_or(1)).try_for_each(print)?;
        }
        flush()?;
        if let Some(error) = error {
            return Err(name_line(error, &input));
        }
        if is_stdout_closed() && !page.as_ref().is_some_and(AttentionPage::wants_more) {
            break;
        }
    }
    if let Some(page) = page {
        page.finish()?;
    }
    unknown.finish();
    if json { Ok(list.finish()?) } else { Ok(()) }
}

/// If a text is too long, this gives the translations of the texts before it, and the error.
fn translate_until_error(
    translator: &Translator,
    texts: &[String],
    options: &TranslateOptions,
) -> (Vec<Translation>, Option<Error>) {
    match translator.translate(texts, options) {
        Ok(translations) => (translations, None),
        Err(error @ Error::TooLong { index, .. }) if index < texts.len() => {
            let (translations, earlier) =
                translate_until_error(translator, &texts[..index], options);
            (translations, earlier.or(Some(error)))
        }
        Err(error) => (Vec::new(), Some(error)),
    }
}

/// Names the file and line of a text in the current window, in place of its index.
fn name_line(error: Error, input: &Input) -> Failure {
    match error {
        Error::TooLong { index, tokens, limit, .. } => Failure::BadInput(format!(
            "{}: it has {tokens} tokens, and this model reads at most {limit}; split it, or pass --split-sentences",
            input.place(index)
        )),
        other => other.into(),
    }
}
