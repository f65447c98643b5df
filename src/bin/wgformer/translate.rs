//! `wgformer translate`

use std::path::PathBuf;

use wgformer::Translator;

use crate::Outcome;
use crate::attention_page::AttentionPage;
use crate::input::Input;
use crate::line_results::{JsonLinesArgument, LineResults};
use crate::model_arguments::{DecodingArguments, ModelArguments};
use crate::prefix_hint::PrefixHint;
use crate::terminal::{is_stdout_closed, one_line, print};
use crate::unknown_text::UnknownText;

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
    output: JsonLinesArgument,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut input = Input::open(arguments.file.as_deref(), arguments.output.json_lines)?;
    let mut page = None;
    if let Some(path) = &arguments.attention {
        page = Some(AttentionPage::create(path, Input::path(arguments.file.as_deref()))?);
    }
    let translator = arguments.model.load(Translator::load_with)?;
    let mut options = arguments.decoding.options(&arguments.model);
    options.split_sentences = arguments.split_sentences;
    let mut results = LineResults::new(json, &arguments.output);
    let mut prefix_hint = PrefixHint::new(&translator, &options);
    let mut has_hinted = false;
    let mut unknown = UnknownText::default();
    while let Some(texts) = input.next_window()? {
        let translate = |first, lines: &[String]| {
            let mut options = options.clone();
            options.texts_before = input.line_number(first) as u64 - 1;
            translator.translate(lines, &options)
        };
        results.process(&input, &texts, translate, |results, index, translation| {
            let (text, translation) = (&texts[index], &translation);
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
            // Each input gets the same number of lines, however few outputs it has.
            let outputs = std::iter::once(translation).chain(&translation.alternatives);
            let lines = outputs
                .map(|output| one_line(&output.text))
                .chain(std::iter::repeat(String::new()));
            results.push(translation, || lines.take(options.n_best.unwrap_or(1)).try_for_each(print))
        })?;
        if is_stdout_closed() && !page.as_ref().is_some_and(AttentionPage::wants_more) {
            break;
        }
    }
    if let Some(page) = page {
        page.finish()?;
    }
    unknown.finish();
    results.finish()
}
