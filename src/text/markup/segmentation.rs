//! Divides a text into the stretches that are translated, and those that are copied.

use super::syntax::{Kind, Token, partners, tokens};

/// Elements that are nested deeper divide the text, as block elements do.
const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq)]
pub(crate) enum Chunk<'a> {
    Verbatim(&'a str),
    /// Its `Open` and `Close` are balanced, and it has a letter to translate.
    Prose(Vec<Inline<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Inline<'a> {
    Text(&'a str),
    Open(&'a str),
    Close(&'a str),
    /// A code that touches a word, and is no word itself: a footnote's mark, or a style.
    Point(&'a str),
    /// A code that is a word of the sentence.
    Placeholder(&'a str),
    /// A code that stands for a character.
    Entity(&'a str, char),
}

impl<'a> Inline<'a> {
    fn markup(self) -> &'a str {
        match self {
            Self::Text(text)
            | Self::Open(text)
            | Self::Close(text)
            | Self::Point(text)
            | Self::Placeholder(text)
            | Self::Entity(text, _) => text,
        }
    }

    fn has_letter(&self) -> bool {
        matches!(self, Self::Text(text) if text.contains(char::is_alphabetic))
    }
}

pub(crate) fn split(text: &str) -> Vec<Chunk<'_>> {
    let mut chunks = Vec::new();
    let mut inlines = Vec::new();
    let mut position = 0;
    for Token { range, kind } in join_placeholders(text, balance(tokens(text))) {
        inlines.push(Inline::Text(&text[position..range.start]));
        position = range.end;
        let markup = &text[range.clone()];
        let before = text[..range.start].chars().next_back().unwrap_or(' ');
        let after = text[range.end..].chars().next().unwrap_or(' ');
        inlines.push(match kind {
            Kind::Boundary => {
                push_stretch(&mut chunks, std::mem::take(&mut inlines));
                chunks.push(Chunk::Verbatim(markup));
                continue;
            }
            Kind::Open(_) => Inline::Open(markup),
            Kind::Close(_) => Inline::Close(markup),
            Kind::Placeholder => Inline::Placeholder(markup),
            Kind::Entity(character) => Inline::Entity(markup, character),
            // Between two words it is usually a line break.
            Kind::Standalone if after.is_alphanumeric() && !" >}".contains(before) => {
                Inline::Entity(markup, ' ')
            }
            Kind::Standalone if before.is_alphanumeric() || after.is_alphanumeric() => {
                Inline::Point(markup)
            }
            Kind::Standalone if ".!?".contains(before) || markup.starts_with("<!") => {
                Inline::Point(markup)
            }
            Kind::Standalone => Inline::Placeholder(markup),
        });
    }
    inlines.push(Inline::Text(&text[position..]));
    push_stretch(&mut chunks, inlines);
    chunks
}

/// Leaves as `Open` and `Close` only the pairs that nest well and hold no boundary. The other tags
/// that have a partner become boundaries, which keeps their order.
fn balance(mut tokens: Vec<Token>) -> Vec<Token> {
    let partners = partners(&tokens);
    let mut is_paired = vec![false; tokens.len()];
    let mut open = Vec::new();
    for (index, token) in tokens.iter_mut().enumerate() {
        match (token.kind, partners[index]) {
            (Kind::Open(_), None) => token.kind = Kind::Standalone,
            (Kind::Open(_), Some(_)) if open.len() < MAX_DEPTH => open.push(index),
            (Kind::Close(_), Some(start)) if open.last() == Some(&start) => {
                open.pop();
                is_paired[start] = true;
                is_paired[index] = true;
            }
            (Kind::Open(_) | Kind::Close(_) | Kind::Boundary, _) => open.clear(),
            _ => {}
        }
    }
    for (token, is_paired) in tokens.iter_mut().zip(is_paired) {
        if matches!(token.kind, Kind::Open(_) | Kind::Close(_)) && !is_paired {
            token.kind = Kind::Boundary;
        }
    }
    tokens
}

/// Makes one word of `%Y-%m-%d`, of `{done}/{total}` and of `%d%%`.
fn join_placeholders<'a>(text: &str, tokens: Vec<Token<'a>>) -> Vec<Token<'a>> {
    let mut joined = Vec::<Token>::new();
    let mut tokens = tokens.into_iter().peekable();
    while let Some(mut token) = tokens.next() {
        if token.kind == Kind::Placeholder {
            // A digit after it would run into its stand-in.
            let next = tokens.peek().map_or(text.len(), |next| next.range.start);
            let after = text[token.range.end..next].bytes();
            token.range.end += after.take_while(u8::is_ascii_digit).count();
        }
        match joined.last_mut() {
            Some(last)
                if last.kind == Kind::Placeholder
                    && matches!(token.kind, Kind::Placeholder | Kind::Entity('%'))
                    && text[last.range.end..token.range.start]
                        .chars()
                        .all(|each| "-/:._x×".contains(each)) =>
            {
                last.range.end = token.range.end;
            }
            _ => joined.push(token),
        }
    }
    joined
}

/// Adds the text between two boundaries. What surrounds all its words is copied: white space, codes
/// at its ends, and elements that hold the whole of it.
fn push_stretch<'a>(chunks: &mut Vec<Chunk<'a>>, mut inlines: Vec<Inline<'a>>) {
    inlines.retain(|inline| *inline != Inline::Text(""));
    if !inlines.iter().any(Inline::has_letter) {
        return chunks.extend(inlines.iter().map(|inline| Chunk::Verbatim(inline.markup())));
    }
    let mut suffix = Vec::new();
    let mut rest = &mut inlines[..];
    let is_copied = |inline: &Inline| match inline {
        Inline::Text(text) => text.trim().is_empty(),
        Inline::Entity(_, character) => character.is_whitespace(),
        other => matches!(other, Inline::Point(_)),
    };
    loop {
        let last = rest.len() - 1;
        let takes_both = holds_the_rest(rest);
        let takes_last = takes_both || is_copied(&rest[last]);
        let takes_first = takes_both || is_copied(&rest[0]);
        if takes_first {
            chunks.push(Chunk::Verbatim(rest[0].markup()));
        }
        if takes_last {
            suffix.push(rest[last].markup());
        }
        rest = &mut rest[usize::from(takes_first)..=last - usize::from(takes_last)];
        if !takes_first && !takes_last {
            break;
        }
    }
    let is_word = |inline: &&mut Inline| !matches!(inline, Inline::Open(_) | Inline::Close(_));
    if let Some(Inline::Text(text)) = rest.iter_mut().find(is_word) {
        let (space, words) = text.split_at(text.len() - text.trim_start().len());
        chunks.push(Chunk::Verbatim(space));
        *text = words;
    }
    if let Some(Inline::Text(text)) = rest.iter_mut().rfind(is_word) {
        let (words, space) = text.split_at(text.trim_end().len());
        suffix.push(space);
        *text = words;
    }
    chunks.push(Chunk::Prose(rest.to_vec()));
    chunks.extend(suffix.into_iter().rev().map(Chunk::Verbatim));
}

/// Whether the first inline opens an element that the last one closes.
fn holds_the_rest(inlines: &[Inline]) -> bool {
    let mut depth = 0;
    let closed_at = inlines.iter().position(|inline| {
        match inline {
            Inline::Open(_) => depth += 1,
            Inline::Close(_) => depth -= 1,
            _ => {}
        }
        depth == 0
    });
    inlines.len() > 1 && closed_at == Some(inlines.len() - 1)
}
