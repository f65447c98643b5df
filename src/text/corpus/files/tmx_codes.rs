//! TMX's inline codes, which hold the markup of the translated document and not its text.

use std::sync::LazyLock;

use regex::Regex;

/// The elements whose contents are markup.
pub(super) const CODE_ELEMENTS: [&str; 5] = ["bpt", "ept", "it", "ph", "ut"];

/// Whether a code's `type` attribute, or an element's name, means a break or a space. TMX's own
/// types for a line, column and page break are `lb`, `cb` and `pb`.
pub(super) fn is_break_type(kind: &str) -> bool {
    static TYPES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(x-)?(\w+-)?([lcp]b|br|tab|(line|page|column|soft|hard)?-?(break|return)|newline|nbsp|space)$",
        )
    });
    TYPES.is_match(kind)
}

/// Whether the markup in a code separates the words around it.
pub(super) fn is_break_markup(markup: &str) -> bool {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            // White space alone, or as the value of a tag, as memoQ writes a tab.
            r#"^\s+$|\b(val|value|equiv-text)\s*=\s*["']\s+["']"#,
            // HTML, Word, OpenDocument, InDesign and XLIFF.
            r"|</?(\w+:)?(br|hr|cr|tab|lb|line-?break|p|div|li|td|th|tr|h[1-6])[\s/>]|<text:s[\s/]",
            r#"|type\s*=\s*["'](x-)?([lcp]b|br|tab)["']"#,
            // Entities, and the escapes of RTF and of programs' strings.
            r"|&(amp;)?(nbsp|ensp|emsp|thinsp|tab|newline|#0*(9|10|13|160)|#x0*(9|a|d|a0));",
            r"|\\(line|par|tab|page|column)\b|\\~|^(\\[nrt]|%n)+$",
        ))
    });
    MARKUP.is_match(markup)
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the pattern is valid")
}
