//! `wgformer translate`

use std::path::PathBuf;

use wgformer::Translator;

use crate::Outcome;
use crate::attention_page::AttentionPage;
use crate::input::Input;
use crate::model_arguments::{DecodingArguments, ModelArguments};
use crate::terminal::{JsonList, one_line, print};

#[derive(clap::Args)]
#[command(
    after_help = "Example: echo 'A dog runs.' | wgformer translate --model google-t5/t5-small \
    --prefix 'translate English to German: ' --beam 4"
)]
pub struct Arguments {
    /// One text a line [default: standard input]
    file: Option<PathBuf>,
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
    let mut page = arguments.attention.as_deref().map(AttentionPage::create).transpose()?;
    let translator = arguments.model.load(Translator::load_with)?;
    let mut options = arguments.decoding.options(&arguments.model);
    let mut list = JsonList::default();
    while let Some(texts) = input.next_window()? {
        let translations =
            translator.translate(&texts, &options).map_err(|error| input.explain(error))?;
        // Or every window would draw the same numbers.
        options.seed = options.seed.map(|seed| seed.wrapping_add(1 << 32));
        for (index, (text, translation)) in texts.iter().zip(&translations).enumerate() {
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
    }
    page.map(AttentionPage::finish).transpose()?;
    if json { Ok(list.finish()?) } else { Ok(()) }
}
