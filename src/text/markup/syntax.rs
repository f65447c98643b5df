//! Finds the markup in a text. A text is a fragment, in which tags may be unbalanced and mixed with
//! a program's placeholders, so this is a scanner and not an HTML or XML parser.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Token<'a> {
    pub range: Range<usize>,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind<'a> {
    /// A start tag, with its name.
    Open(&'a str),
    Close(&'a str),
    /// An empty element, a comment or a subtitle's style code.
    Standalone,
    /// What no sentence runs across: a block tag, a template's statement, a tab or a line break.
    Boundary,
    /// A placeholder, an address or an element that is not to be translated.
    Placeholder,
    /// An escape that stands for this character: `&amp;`, `%%`, or a line break within a sentence.
    Entity(char),
}

const BLOCK_ELEMENTS: &str = "address article aside blockquote body br button caption dd details \
    dialog div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hr html \
    label legend li main meta nav ol option p section select summary table tbody td tfoot th \
    thead title tr ul";
/// The block elements, and the inline ones, whose contents are not prose.
const OPAQUE_BLOCKS: &str = "script style pre textarea";
const OPAQUE_INLINES: &str = "code kbd samp svg math";

static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?<comment> <!--(?s:.*?)--> | \{\\[^{}\n]*\} | <[0-9:]+\.[0-9]{3}> | \x1b\[[0-9;]*m )
      | (?<boundary> <!\[CDATA\[ | \]\]> | <[!?][A-Za-z][^<>]*> | \{%[^{}]*%\} )
      | (?<address> <?(?i:https?://|ftp://|mailto:|\bwww\.)(?:\{\{[^{}]*\}\}|[^\s<>"“”„«»。，、（）])+>?
          | <?[[:alnum:]][[:alnum:]._+-]*@[[:alnum:]-]+(?:\.[[:alnum:]-]+)+>? )
      | <(?<slash>/)?(?<name>[A-Za-z_][\w:.-]*|[0-9]+)(?:\s(?:=\s*"[^"]*"|=\s*'[^']*'|[^<>])*?)?(?<empty>/)?>
      | (?<entity> &(?:[A-Za-z][[:alnum:]]*|\#[0-9]+|\#[xX][[:xdigit:]]+); )
      | (?<percent> %% )
      | (?<printf> %<\w+>[-+\#0-9.]*[sdf] | %(?:\([\w.\x20-]+\)|[0-9]+\$)?[-+\#0']*(?:[0-9]+|\*(?:[0-9]+\$)?)?
          (?:\.(?:[0-9]+|\*(?:[0-9]+\$)?))?(?:\.f\b|(?:hh|ll|[hlLqjzt])[diouxXfFeEgGcsn]|[A-Za-z@]|<PRI\w+>)
          | %[0-9]+ | \B\$[A-Za-z_][[:word:]]* )
      | (?<braces> \{\{\{?[^{}]*\}\}\}? | [$%\#]?\{[\w.\[\]$-]*(?:[!:,](?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)?\} )
      | (?<space> [^\S\t\n\r]*[\t\n\r]\s* )
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether a text has markup besides white space.
pub(crate) fn has_markup(text: &str) -> bool {
    tokens(text).iter().any(|token| !text[token.range.clone()].trim().is_empty())
}

/// The markup of a text, in order.
pub(crate) fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut position = 0;
    while let Some(found) = MARKUP.captures_at(text, position) {
        match classify(text, &found) {
            Some(token) => {
                position = token.range.end;
                tokens.push(token);
            }
            None => position = found.get_match().start() + 1,
        }
    }
    merge_opaque_elements(text, tokens)
}

/// `None` if the match is ordinary text after all.
fn classify<'a>(text: &'a str, found: &Captures<'a>) -> Option<Token<'a>> {
    let mut range = found.get_match().range();
    let markup = &text[range.clone()];
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let is = |group| found.name(group).is_some();
    let kind = if let Some(name) = found.name("name") {
        match (is("slash"), is("empty")) {
            (true, _) => Kind::Close(name.as_str()),
            (_, false) => Kind::Open(name.as_str()),
            _ if is_listed(BLOCK_ELEMENTS, name.as_str()) => Kind::Boundary,
            _ => Kind::Standalone,
        }
    } else if is("comment") {
        Kind::Standalone
    } else if is("boundary") {
        Kind::Boundary
    } else if is("address") {
        range.end = range.start + trim_address(markup).len();
        Kind::Placeholder
    } else if is("entity") {
        let decoded = html_escape::decode_html_entities(markup);
        match decoded.chars().next() {
            Some(character) if decoded != markup => Kind::Entity(character),
            // A document's own entity usually holds a name.
            _ => Kind::Placeholder,
        }
    } else if is("percent") {
        Kind::Entity('%')
    } else if is("space") {
        let is_wrap = markup.matches('\n').count() == 1
            && before.ends_with(|last: char| !".!?:。！？".contains(last))
            && after.starts_with(char::is_lowercase);
        if is_wrap { Kind::Entity(' ') } else { Kind::Boundary }
    } else if is("printf")
        && before.ends_with(|last: char| last.is_ascii_digit())
        && after.starts_with(char::is_alphabetic)
    {
        // As in `50%off`.
        return None;
    } else {
        Kind::Placeholder
    };
    Some(Token { range, kind })
}

/// An address without the punctuation of the sentence around it.
fn trim_address(mut address: &str) -> &str {
    static ENTITY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"&(#?[[:alnum:]]+);").expect("it is valid"));
    let mut entities = ENTITY.find_iter(address);
    let is_in_query = |entity: &regex::Match| {
        ["&amp;", "&#38;"].contains(&entity.as_str())
            && address[entity.end()..].starts_with(char::is_alphanumeric)
    };
    if let Some(entity) = entities.find(|entity| !is_in_query(entity)) {
        address = &address[..entity.start()];
    }
    let mut unopened = [('(', ')'), ('[', ']'), ('<', '>')].map(|(open, close)| {
        (close, address.matches(close).count().saturating_sub(address.matches(open).count()))
    });
    while let Some(last) = address.chars().next_back() {
        match unopened.iter_mut().find(|(close, count)| *close == last && *count > 0) {
            Some((_, count)) => *count -= 1,
            None if ".,;:!?'’".contains(last) => {}
            None => break,
        }
        address = &address[..address.len() - last.len_utf8()];
    }
    address
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|each| each.eq_ignore_ascii_case(name))
}

/// The index of each tag's partner. An end tag closes the latest open element of its name.
pub(crate) fn partners(tokens: &[Token]) -> Vec<Option<usize>> {
    let mut partners = vec![None; tokens.len()];
    let mut open = std::collections::HashMap::<_, Vec<_>>::new();
    // WebVTT closes `<c.yellow>` with `</c>`.
    let key = |name: &str| name.split('.').next().unwrap_or(name).to_lowercase();
    for (index, token) in tokens.iter().enumerate() {
        match token.kind {
            Kind::Open(name) => open.entry(key(name)).or_default().push(index),
            Kind::Close(name) => {
                if let Some(start) = open.get_mut(&key(name)).and_then(Vec::pop) {
                    partners[start] = Some(index);
                    partners[index] = Some(start);
                }
            }
            _ => {}
        }
    }
    partners
}

/// Makes one token of each element that is not to be translated, and a boundary of each block tag.
fn merge_opaque_elements<'a>(text: &str, tokens: Vec<Token<'a>>) -> Vec<Token<'a>> {
    static NOT_TO_TRANSLATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)\stranslate\s*=\s*["']?no\b|\bnotranslate\b"#).expect("it is valid")
    });
    let partners = partners(&tokens);
    let mut merged = Vec::new();
    let mut index = 0;
    while let Some(Token { mut range, mut kind }) = tokens.get(index).cloned() {
        if let Kind::Open(name) | Kind::Close(name) = kind {
            let is_opaque = is_listed(OPAQUE_BLOCKS, name)
                || is_listed(OPAQUE_INLINES, name)
                || NOT_TO_TRANSLATE.is_match(&text[range.clone()]);
            if let Some(end) = partners[index].filter(|&end| is_opaque && end > index) {
                range.end = tokens[end].range.end;
                kind = Kind::Placeholder;
                index = end;
            }
            if is_listed(BLOCK_ELEMENTS, name) || is_listed(OPAQUE_BLOCKS, name) {
                kind = Kind::Boundary;
            }
        }
        merged.push(Token { range, kind });
        index += 1;
    }
    merged
}

/// Whether a code takes the next argument, as `%s`, `{}` and `<a href="%s">` do, so that its order
/// matters. Within another code, only what cannot be a URL's `%d0` counts.
pub(super) fn is_positional(code: &str) -> bool {
    static POSITIONAL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^[^A-Za-z]*?%[-+#0-9.*']*([A-Za-z@]|<PRI)|%(s|d\b)|\{[}:!]";
        Regex::new(pattern).expect("it is valid")
    });
    POSITIONAL.is_match(code)
}

/// Whether a code shows that its text is a format string, in which `%` must be doubled.
pub(super) fn has_printf(code: &str) -> bool {
    static PRINTF: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^%|%([0-9]\$|\(\w+\))?(s|d\b)").expect("it is valid"));
    PRINTF.is_match(code)
}
