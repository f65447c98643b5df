//! Gettext PO and XLIFF files as corpora. They are read into memory whole.

use std::sync::Arc;

use super::file::CorpusFile;
use super::names::{self, quoted};
use crate::error::{Error, Result};
use crate::text::Document;
use crate::text::corpus::options::CorpusOptions;
use crate::text::corpus::summary::OnRow;
use crate::text::language::same_language;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    document: Arc<Document>,
    is_reversed: bool,
}

pub(super) fn detect_layout(file: &CorpusFile, options: &CorpusOptions) -> Result<Layout> {
    let document = Document::from_reader(&file.path, file.bytes())?;
    let stated = document.languages();
    let wanted = match &options.columns {
        Some(columns) => columns.each_ref().map(Some),
        None => [options.source_lang.as_ref(), options.target_lang.as_ref()],
    };
    let fits = |sides: [usize; 2]| {
        wanted.iter().zip(sides).all(|(wanted, side)| {
            wanted.is_none_or(|wanted| match names::number(wanted) {
                Some(column) => column == side,
                None => stated[side].is_none_or(|stated| same_language(stated, wanted)),
            })
        })
    };
    let is_reversed = !fits([0, 1]);
    if is_reversed && !fits([1, 0]) {
        let [stated, wanted] = [quoted(stated.iter().flatten()), quoted(wanted.iter().flatten())];
        return Err(file.error(format!("it has {stated}, and was asked for {wanted}")));
    }
    if is_reversed {
        file.note("reading its translations as the sources, and its sources as the targets");
    }
    let drafts =
        document.pairs().filter(|(_, pair)| pair.needs_review && !pair.target.is_empty()).count();
    if drafts > 0 {
        file.warn(format!("{drafts} translations are fuzzy or need review, and count as empty"));
    }
    Ok(Layout { document: Arc::new(document), is_reversed })
}

impl Layout {
    pub fn read<E: From<Error>>(&self, on_row: OnRow<E>) -> std::result::Result<(), E> {
        for (line, pair) in self.document.pairs() {
            let source = Some(pair.source.as_str());
            let target = Some(pair.target.as_str()).filter(|_| !pair.needs_review);
            if self.is_reversed {
                on_row(line, target, source)?
            } else {
                on_row(line, source, target)?
            }
        }
        Ok(())
    }
}
