//! Two files in which lines with the same number belong together.

use super::file::CorpusFile;
use super::format::Format;
use crate::error::Error;
use crate::text::corpus::options::CorpusOptions;
use crate::text::corpus::summary::OnRow;
use crate::text::lines::is_blank;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    is_swapped: bool,
}

/// The two files count as columns 1 and 2.
pub(super) fn detect_layout(files: &[CorpusFile], options: &CorpusOptions) -> Layout {
    let other = files[1].path.display();
    if files.iter().all(|file| Format::by_name(file).is_some()) {
        files[0].warn(format!(
            "pairing its whole lines with those of {other}; if each file is a corpus, name them one at a time"
        ));
    }
    let columns = options.columns.as_ref().map(|[source, target]| [source.trim(), target.trim()]);
    match columns {
        None | Some(["1", "2"]) => {}
        Some(["2", "1"]) => files[0].note(format!("reading it as the target of {other}")),
        Some(_) => files[0].warn("`columns` has no effect on two line-aligned files"),
    }
    Layout { is_swapped: columns == Some(["2", "1"]) }
}

impl Layout {
    pub fn read<E: From<Error>>(&self, files: &[CorpusFile], on_row: OnRow<E>) -> Result<(), E> {
        let (mut first, mut second) = (files[0].lines(), files[1].lines());
        let (mut counts, mut is_aligned) = ([0, 0], true);
        loop {
            let (side, (line, text)) = match (first.advance()?, second.advance()?) {
                (Some((line, one)), Some((_, other))) => {
                    counts = [line, line];
                    let (source, target) =
                        if self.is_swapped { (other, one) } else { (one, other) };
                    on_row(line, Some(source), Some(target))?;
                    continue;
                }
                (Some(extra), None) => (0, extra),
                (None, Some(extra)) => (1, extra),
                (None, None) => break,
            };
            counts[side] = line;
            // Blank lines at the end of one file shift nothing.
            is_aligned &= is_blank(text);
        }
        if is_aligned {
            return Ok(());
        }
        let ([count, other_count], other) = (counts, files[1].path.display());
        let problem = format!(
            "it has {count} lines, but {other} has {other_count}; each line needs its partner in the other file"
        );
        Err(files[0].error(problem).into())
    }
}
