//! Translates a PO, XLIFF, SRT or WebVTT file into German with a glossary, and prints the result.
//!
//!     cargo run --release --example document -- tests/fixtures/documents/app.po

use std::ops::ControlFlow;

use wgformer::{Document, Glossary, TranslateOptions, Translator};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let document = Document::open(std::env::args().nth(1).ok_or("name a document")?)?;
    let glossary: Glossary = [("file", "Datei"), ("café", "Bistro")].into_iter().collect();
    let options = TranslateOptions::default().target_lang("de").glossary(glossary);
    let translator = Translator::load("google-t5/t5-small")?;
    let translated = translator.translate_document(&document, &options, |progress| {
        eprintln!("{} of {} texts", progress.done, progress.total);
        ControlFlow::Continue(())
    })?;
    print!("{translated}");
    Ok(())
}
