//! `wgformer translate DOCUMENT`

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use wgformer::{Document, DocumentFormat, DocumentText, Lines, Translation, Translator};

use crate::line_results::LineResults;
use crate::terminal::{log_note, print};
use crate::translate::Arguments;
use crate::translation_warnings::TranslationWarnings;
use crate::{Failure, Outcome};

/// A PO file's first entry may come after a long list of its translators.
const DETECTED_LINES: usize = 1_000;

/// Refuses a document that cannot be translated. The contents of a pipe are left unread, and a file
/// that cannot be read is reported later.
pub fn is_document(path: &Path) -> Outcome<bool> {
    let lines =
        path.is_file().then(|| Lines::open(path)).and_then(Result::ok).into_iter().flatten();
    let start = Vec::from_iter(lines.take(DETECTED_LINES).map_while(Result::ok)).join("\n");
    Ok(DocumentFormat::detect(path, &start)?.is_some())
}

#[derive(Serialize)]
struct Record<'a> {
    line: usize,
    source: &'a str,
    #[serde(flatten)]
    translation: &'a Translation,
}

pub fn run(arguments: &Arguments, path: &Path, json: bool) -> Outcome {
    let prints_records = json || arguments.output.json_lines;
    if arguments.attention.is_some() {
        return Err(Failure::BadInput(
            "--attention is for lines of text, not for a document".into(),
        ));
    }
    let document = Document::open(path)?;
    let out = arguments.create_output("the input's format", document.format().extensions())?;
    let options = arguments.options()?;
    let translator = arguments.model.load(Translator::load_with)?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} texts, {eta} left");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);
    let mut results = LineResults::new(json, &arguments.output);
    let mut warnings = TranslationWarnings::new(&translator, &options);
    let mut printed = Ok(());
    let mut count = 0;
    let translated = translator.translate_document(&document, &options, |progress| {
        count = progress.total;
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        let mut show = |DocumentText { line, source, translation, .. }: &DocumentText| {
            warnings.check(translation, || format!("{}, line {line}", path.display()));
            results.push(&Record { line: *line, source, translation }, || Ok(()))
        };
        printed = bar.suspend(|| progress.texts.iter().try_for_each(&mut show));
        if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    drop(bar);
    printed?;
    let translated = translated?;
    warnings.finish();
    match out {
        Some(mut file) => {
            file.write_all(translated.as_bytes())?;
            file.finish()?;
        }
        None if prints_records => log_note!("no document is written without --out"),
        None => print(translated.strip_suffix('\n').unwrap_or(&translated))?,
    }
    let mark = match document.format() {
        DocumentFormat::Po => ", marked as fuzzy",
        DocumentFormat::Xliff => ", marked for review",
        _ => "",
    };
    match count {
        0 => log_note!("{}: it has nothing to translate", path.display()),
        1 => log_note!("{}: translated one text{mark}", path.display()),
        _ => log_note!("{}: translated {count} texts{mark}", path.display()),
    }
    results.finish()
}
