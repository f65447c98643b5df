//! Joins subtitles into whole sentences, and shares each translation out among its cues.
//!
//! A cue gets as large a share of the translation as it had of the source, so the reading speed stays
//! even. It keeps its number of lines.

use std::ops::Range;
use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;

use super::cues::Cue;
use super::{Contents, Edit, SourceFile};
use crate::text::markup::{Kind, partners, tokens};
use crate::text::sentences::{self, is_written_without_spaces};

/// No sentence runs over a longer pause, or over more cues. Captions without punctuation need both.
const MAX_PAUSE: Duration = Duration::from_secs(2);
const MAX_CUES: usize = 6;
/// A break after a comma or the like may be this many characters further from the ideal place.
const PUNCTUATION_BONUS: usize = 8;
const SPEAKER_DASHES: [char; 3] = ['-', '–', '—'];

pub(super) struct Subtitles {
    passages: Vec<Passage>,
}

/// Whole sentences of one speaker.
struct Passage {
    text: String,
    turns: Vec<Turn>,
}

/// What one speaker says in one cue, without a dash before it or the tags around all of it.
struct Turn {
    range: Range<usize>,
    characters: usize,
    lines: usize,
}

impl Subtitles {
    pub fn new(file: &SourceFile, cues: Vec<Cue>) -> Self {
        let mut passages = Vec::<Passage>::new();
        let mut last_end = Duration::ZERO;
        let mut last_voice = None;
        // Whether the last passage ends with the last turn, and may take more.
        let mut is_open = false;
        for cue in cues {
            is_open &= cue.time.start <= last_end + MAX_PAUSE;
            last_end = cue.time.end;
            for (index, lines) in speakers(&file.text[cue.text]).into_iter().enumerate() {
                let words = without_wrapping(lines);
                let voice = lines.strip_prefix("<v").and_then(|rest| rest.split('>').next());
                let is_new_voice =
                    voice.is_some() && std::mem::replace(&mut last_voice, voice) != voice;
                // A time within the text is valid only in its own cue.
                let has_times = words
                    .split('<')
                    .skip(1)
                    .any(|tag| tag.starts_with(|first: char| first.is_ascii_digit()));
                let may_continue =
                    is_open && index == 0 && !has_dash(lines) && !is_new_voice && !has_times;
                let text = sentences::join(words.lines());
                let start = file.position_of(words);
                let turn = Turn {
                    range: start..start + words.len(),
                    characters: visible(&text).chars().count(),
                    lines: words.lines().count(),
                };
                let has_words = visible(&text).contains(char::is_alphanumeric);
                is_open = has_words && !has_times;
                if !has_words {
                    continue;
                }
                match passages.last_mut().filter(|last| may_continue && last.is_continued_by(&text))
                {
                    Some(last) => {
                        last.text = sentences::join([last.text.as_str(), &text]);
                        last.turns.push(turn);
                    }
                    None => passages.push(Passage { text, turns: vec![turn] }),
                }
            }
        }
        Self { passages }
    }
}

/// The text without tags.
fn visible(text: &str) -> String {
    let mut visible = String::new();
    let mut position = 0;
    for token in tokens(text) {
        if matches!(token.kind, Kind::Open(_) | Kind::Close(_) | Kind::Standalone) {
            visible += &text[position..token.range.start];
            position = token.range.end;
        }
    }
    visible + &text[position..]
}

fn has_dash(line: &str) -> bool {
    without_direction_mark(&visible(line)).starts_with(SPEAKER_DASHES)
}

fn without_direction_mark(text: &str) -> &str {
    let text = text.trim_start_matches(|each: char| {
        each.is_whitespace() || "\u{200e}\u{200f}\u{202a}\u{202b}".contains(each)
    });
    text.trim_start_matches("&lrm;").trim_start_matches("&rlm;")
}

/// Divides a cue's text before each line that starts with a dash or a voice.
fn speakers(text: &str) -> Vec<&str> {
    let mut turns = Vec::new();
    let mut start = 0;
    for (end, _) in text.match_indices('\n') {
        let line = text[end + 1..].lines().next().unwrap_or_default();
        if line.starts_with("<v") || has_dash(line) {
            turns.push(&text[start..end]);
            start = end + 1;
        }
    }
    turns.push(&text[start..]);
    turns
}

/// A turn's words, without a speaker's dash, and without the tags that hold all of them or stand alone.
fn without_wrapping(turn: &str) -> &str {
    let mut words = turn.trim();
    // Deeper tags are left to the translation.
    for _ in 0..8 {
        let markup = tokens(words);
        let partners = partners(&markup);
        let ends_with = |index: usize| markup[index].range.end == words.len();
        let inner = match markup.first().filter(|first| first.range.start == 0) {
            Some(first) if matches!(first.kind, Kind::Open(_) | Kind::Standalone) => {
                match partners[0] {
                    None => &words[first.range.end..],
                    Some(end) if ends_with(end) => &words[first.range.end..markup[end].range.start],
                    Some(_) => words,
                }
            }
            _ => without_direction_mark(words).trim_start_matches(SPEAKER_DASHES),
        };
        words = inner.trim();
    }
    words
}

impl Passage {
    fn is_continued_by(&self, next: &str) -> bool {
        let text = visible(&self.text);
        let text = text.trim_end_matches(['"', '”', '“', '’', '»', '«', '」', ' ']);
        let next = visible(next);
        let next = next.trim_start_matches(['.', '…', ' ']);
        let trails_off = text.ends_with("...") || text.ends_with('…');
        let has_ended = text.ends_with(['.', '!', '?', '。', '！', '？', '؟', '।', ']', ')', '♪']);
        self.turns.len() < MAX_CUES
            && !next.starts_with(['[', '(', '♪'])
            && if trails_off { next.starts_with(char::is_lowercase) } else { !has_ended }
    }
}

impl Contents for Subtitles {
    fn texts(&self) -> Vec<(usize, &str)> {
        self.passages.iter().map(|each| (each.turns[0].range.start, each.text.as_str())).collect()
    }

    fn edits(&self, _: &SourceFile, translations: &[String], _: Option<&str>) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (Passage { turns, .. }, translation) in self.passages.iter().zip(translations) {
            // An arrow would start a cue.
            let translation = translation.replace("-->", "-- >");
            let shares = Vec::from_iter(turns.iter().map(|turn| turn.characters));
            let parts = close_tags(divide(&translation, &shares));
            // With too few words for each cue, the last part stays on the screen.
            let parts = parts.iter().chain(parts.last().into_iter().cycle());
            for (turn, part) in turns.iter().zip(parts).filter(|(_, part)| !part.is_empty()) {
                let text = divide(part, &vec![1; turn.lines]).join("\n");
                edits.push(Edit { range: turn.range.clone(), text });
            }
        }
        edits
    }
}

/// Divides a text between words, into parts whose lengths are in about the given proportions. There
/// are fewer parts only if there are fewer words.
fn divide<'a>(text: &'a str, shares: &[usize]) -> Vec<&'a str> {
    let markup = tokens(text);
    // Each break is a position, and the number of visible characters before it.
    let mut breaks = Vec::new();
    let mut length = 0;
    for (position, grapheme) in text.grapheme_indices(true) {
        let before = &text[..position];
        let token = markup[..markup.partition_point(|token| token.range.start <= position)].last();
        if token.is_some_and(|token| token.range.contains(&position)) {
            continue;
        }
        let follows_word = length > 0 && !before.ends_with(' ');
        let is_unspaced = before.ends_with(is_written_without_spaces)
            && grapheme.starts_with(char::is_alphanumeric);
        if follows_word && (grapheme == " " || is_unspaced) {
            breaks.push((position, length));
        }
        length += 1;
    }
    let total: usize = shares.iter().sum();
    let mut parts = Vec::new();
    let mut start = 0;
    let mut breaks = &breaks[..];
    for count in 1..shares.len() {
        let ideal = length * shares[..count].iter().sum::<usize>() / total.max(1);
        let cost = |&(position, characters): &(usize, usize)| {
            let follows_mark =
                text[..position].ends_with([',', ';', ':', '.', '!', '?', '，', '。', '、']);
            characters.abs_diff(ideal) + if follows_mark { 0 } else { PUNCTUATION_BONUS }
        };
        // Each later part needs a break too.
        let usable = breaks.len().saturating_sub(shares.len() - 1 - count).max(1).min(breaks.len());
        let Some(best) = (0..usable).min_by_key(|&index| cost(&breaks[index])) else { break };
        parts.push(text[start..breaks[best].0].trim());
        start = breaks[best].0;
        breaks = &breaks[best + 1..];
    }
    parts.push(text[start..].trim());
    parts
}

/// Closes at the end of each cue the elements that go on into the next, and opens them again there.
fn close_tags(parts: Vec<&str>) -> Vec<String> {
    let mut open = Vec::<(&str, &str)>::new();
    let mut closed = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let mut text: String = open.iter().map(|&(_, tag)| tag).chain([*part]).collect();
        for token in tokens(part) {
            match token.kind {
                Kind::Open(name) => {
                    open.push((name.split('.').next().unwrap_or(name), &part[token.range]))
                }
                Kind::Close(name) => {
                    if let Some(at) = open.iter().rposition(|(open, _)| *open == name) {
                        open.remove(at);
                    }
                }
                _ => {}
            }
        }
        open.retain(|(name, _)| {
            parts[index + 1..].iter().any(|later| later.contains(&format!("</{name}>")))
        });
        text.extend(open.iter().rev().map(|(name, _)| format!("</{name}>")));
        closed.push(text);
    }
    closed
}
