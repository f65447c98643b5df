//! Finds the cues of an SRT or a WebVTT file.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use fasrt::{srt, vtt};
use regex::Regex;

use super::{DocumentFormat, SourceFile};
use crate::error::Result;

/// A cue that has text.
pub(super) struct Cue {
    pub time: Range<Duration>,
    /// Where its text is in the file.
    pub text: Range<usize>,
}

fn is_timing(line: &str) -> bool {
    static TIMING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*[0-9]+:[0-9:.,]*\s*--?>").expect("the pattern is valid"));
    TIMING.is_match(line)
}

pub(super) fn parse(file: &SourceFile, format: DocumentFormat) -> Result<Vec<Cue>> {
    let mut cues = Vec::new();
    let is_srt = format == DocumentFormat::Srt;
    let text = if is_srt { as_strict_srt(&file.text) } else { file.text.clone() };
    let mut push = |time, body: &str| {
        if !body.trim().is_empty() {
            let start = body.as_ptr().addr() - text.as_ptr().addr();
            cues.push(Cue { time, text: start..start + body.trim_end().len() });
        }
    };
    if is_srt {
        for entry in srt::Parser::lossy(&text).flatten() {
            let header = entry.header_ref();
            push(header.start().to_duration()..header.end().to_duration(), entry.body_ref());
        }
    } else {
        for block in vtt::Parser::new(&text) {
            let block =
                block.map_err(|error| file.error_at(0, format!("this is not WebVTT: {error}")))?;
            if let vtt::Block::Cue(cue) = block {
                let header = cue.header_ref();
                push(header.start().to_duration()..header.end().to_duration(), cue.body_ref());
            }
        }
    }
    check_nothing_is_skipped(file, &cues, is_srt)?;
    Ok(cues)
}

/// Mends what players accept and the parser does not, and moves no text: a full stop before the
/// milliseconds, and spaces on a line between two cues.
fn as_strict_srt(text: &str) -> String {
    let mend = |line: &str| match line {
        _ if line.trim().is_empty() => "\n".repeat(line.len()),
        _ if is_timing(line) => line.replace('.', ","),
        _ => line.into(),
    };
    text.split_inclusive('\n').map(mend).collect()
}

/// The parsers pass over what they cannot read, and its text would silently stay untranslated.
fn check_nothing_is_skipped(file: &SourceFile, cues: &[Cue], is_srt: bool) -> Result<()> {
    let starts: HashSet<_> = cues.iter().map(|cue| cue.text.start).collect();
    let mut loose_text = None;
    let mut lines = file.lines().peekable();
    while let Some((position, line)) = lines.next() {
        let next = lines.peek().filter(|(_, next)| !next.trim().is_empty());
        let cue = cues[..cues.partition_point(|cue| cue.text.start <= position)].last();
        let is_in_cue = cue.is_some_and(|cue| cue.text.contains(&position));
        if is_timing(line) && is_in_cue {
            return Err(
                file.error_at(position, "a cue starts within another; put an empty line before it")
            );
        } else if is_timing(line) && next.is_some_and(|(start, _)| !starts.contains(start)) {
            let example = if is_srt {
                "00:01:02,500 --> 00:01:04,000"
            } else {
                "00:01:02.500 --> 00:01:04.000"
            };
            return Err(file.error_at(
                position,
                format!("these times cannot be read; write them as {example}"),
            ));
        } else if is_srt && !is_in_cue && !is_timing(line) && line.contains(char::is_alphabetic) {
            loose_text.get_or_insert(position);
        }
    }
    match loose_text {
        Some(position) if cues.is_empty() => {
            return Err(file.error_at(position, "this is not SRT: it has no cue"));
        }
        Some(position) => {
            log::warn!("{}", file.error_at(position, "text outside any cue is left as it is"))
        }
        None => {}
    }
    Ok(())
}
