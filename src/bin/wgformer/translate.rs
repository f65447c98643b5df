//! `wgformer translate`

use std::io::Write;
use std::path::{Path, PathBuf};

use wgformer::{DocumentFormat, TranslateOptions, Translator};

use crate::attention_page::AttentionPage;
use crate::input::Input;
use crate::line_results::{JsonLinesArgument, LineResults};
use crate::model_arguments::{DecodingArguments, ModelArguments, TermArguments};
use crate::output_file::{Format, OutputFile};
use crate::terminal::{is_stdout_closed, one_line, print};
use crate::translation_warnings::TranslationWarnings;
use crate::{Failure, Outcome, translate_document};

const EXAMPLES: &str = "Examples:
  echo 'A dog runs.' | wgformer translate --model google-t5/t5-small --target-lang de --beam 4
  wgformer translate --model my-model --keep-markup --glossary terms.csv strings.txt
  wgformer translate --model my-model app.po --out de.po";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A file with one text on each line, or a PO, XLIFF, SRT or WebVTT document [default: standard input]
    pub file: Option<PathBuf>,
    /// Write the translation to this file, in the input's format [default: print it]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Translate each sentence of a line alone, and join the results
    #[arg(long, conflicts_with_all = ["attention", "n_best"])]
    split_sentences: bool,
    /// Draw each head's cross-attention for the first 20 lines, as heat maps in this page
    #[arg(long, value_name = "FILE.html", conflicts_with_all = ["keep_markup", "glossary"])]
    pub attention: Option<PathBuf>,
    #[command(flatten)]
    terms: TermArguments,
    #[command(flatten)]
    pub output: JsonLinesArgument,
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
}

impl Arguments {
    pub fn options(&self) -> Outcome<TranslateOptions> {
        let options = self.decoding.options(&self.model).split_sentences(self.split_sentences);
        self.terms.add_to(options)
    }

    /// The file for --out. Nothing tells a translation of ours from one that a person has corrected.
    pub fn create_output(
        &self,
        name: &'static str,
        extensions: &'static [&'static str],
    ) -> Outcome<Option<OutputFile>> {
        let Some(out) = &self.out else { return Ok(None) };
        let format = Format { name, extensions, is_ours: |_| true };
        let inputs = Vec::from_iter(
            [Input::path(self.file.as_deref())].into_iter().chain(self.terms.glossary.as_deref()),
        );
        let file = OutputFile::create(out, &format, &inputs)?;
        if !self.overwrite && out.metadata().is_ok_and(|file| file.len() > 0) {
            return Err(Failure::BadInput(format!(
                "{}: it exists; choose another name, or pass --overwrite",
                out.display()
            )));
        }
        Ok(Some(file))
    }
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let file = arguments.file.as_deref().filter(|path| path.as_os_str() != "-");
    if let Some(path) = file
        && translate_document::is_document(path)?
    {
        return translate_document::run(arguments, path, json);
    }
    translate_lines(arguments, json)
}

fn translate_lines(arguments: &Arguments, json: bool) -> Outcome {
    let mut input = Input::open(arguments.file.as_deref(), arguments.output.json_lines)?;
    let mut page = None;
    if let Some(path) = &arguments.attention {
        page = Some(AttentionPage::create(path, Input::path(arguments.file.as_deref()))?);
    }
    let mut out = arguments.create_output("lines of text", &[])?;
    let options = arguments.options()?;
    let translator = arguments.model.load(Translator::load_with)?;
    let mut results = LineResults::new(json, &arguments.output);
    let mut warnings = TranslationWarnings::new(&translator, &options);
    while let Some(texts) = input.next_window()? {
        if input.line_number(0) == 1 {
            refuse_piped_document(&texts)?;
        }
        let translate = |first, lines: &[String]| {
            let mut options = options.clone();
            options.texts_before = input.line_number(first) as u64 - 1;
            translator.translate(lines, &options)
        };
        results.process(&input, &texts, translate, |results, index, translation| {
            let (text, translation) = (&texts[index], &translation);
            warnings.suggest_flags(text, || input.place(index));
            warnings.check(translation, || input.place(index));
            if let Some(page) =
                page.as_mut().filter(|page| page.wants_more() && !translation.text.is_empty())
            {
                page.add(translator.attention(text, translation, &options)?, &input.place(index));
            }
            // Each input gets the same number of lines, however few outputs it has.
            let outputs = std::iter::once(translation).chain(&translation.alternatives);
            let mut lines = outputs
                .map(|output| one_line(&output.text))
                .chain(std::iter::repeat(String::new()))
                .take(options.n_best.unwrap_or(1));
            if let Some(out) = &mut out {
                lines.try_for_each(|line| writeln!(out, "{line}"))?;
            }
            results.push(translation, || lines.try_for_each(print))
        })?;
        if is_stdout_closed()
            && out.is_none()
            && !page.as_ref().is_some_and(AttentionPage::wants_more)
        {
            break;
        }
    }
    if let Some(page) = page {
        page.finish()?;
    }
    warnings.finish();
    // A file that lacks the bad lines would no longer be aligned with the input.
    results.finish()?;
    out.map_or(Ok(()), OutputFile::finish)
}

fn refuse_piped_document(first_lines: &[String]) -> Outcome {
    match DocumentFormat::detect(Path::new("standard input"), &first_lines.join("\n"))? {
        Some(format) => Err(Failure::BadInput(format!(
            "the input is a document, and not lines of text; save it as a .{} file, and name that",
            format.extensions()[0]
        ))),
        None => Ok(()),
    }
}
