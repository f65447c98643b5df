//! The text of an XLIFF `<source>`, with a simple tag in place of each inline code.
//!
//! The text is unescaped, so that the placeholders and the escaped HTML in it are kept as markup too.

use std::collections::HashMap;
use std::ops::Range;

use quick_xml::escape::partial_escape;
use roxmltree::Node;

/// Our tags are `<wgformer-code-1>`, `</wgformer-code-1>` and `<wgformer-code-2/>`.
pub(super) const PREFIX: &str = "wgformer-code-";

#[derive(Default)]
pub(super) struct InlineText {
    /// Without codes. A break has become a space.
    pub plain: String,
    pub with_tags: String,
    /// Each of our tags, and the XML that it stands for.
    codes: HashMap<String, String>,
    /// The number of our tag for each code that starts a span, by the span's id.
    open_spans: HashMap<String, usize>,
}

impl InlineText {
    pub fn new(file: &str, element: Node) -> Self {
        let mut text = Self::default();
        text.push_children(file, element);
        text
    }

    fn push_children(&mut self, file: &str, element: Node) {
        for node in element.children() {
            let xml = &file[node.range()];
            let number = self.codes.len();
            let span = |keys: [&str; 2]| {
                keys.iter().find_map(|key| node.attribute(*key)).unwrap_or_default()
            };
            let is_protected = node.attribute("mtype") == Some("protected")
                || node.attribute("translate") == Some("no");
            match (node.tag_name().name(), node.text().filter(|_| node.is_text())) {
                (_, Some(text)) => {
                    self.plain += text;
                    self.with_tags += text;
                }
                // Nothing moves across a processing instruction, so each segment keeps its own text.
                ("mrk", _) if node.has_children() && is_segment(node) => {
                    self.push_code(
                        format!("<?{PREFIX}{number}?>"),
                        &file[start_tag_range(file, node)],
                    );
                    self.push_children(file, node);
                    self.push_code(format!("<?{PREFIX}{number}-end?>"), end_tag(xml));
                }
                ("x", _) if let Some(name) = angular_element(node, "START_") => {
                    self.open_spans.insert(name.into(), number);
                    self.push_code(format!("<{PREFIX}{number}>"), xml);
                }
                ("g" | "pc" | "mrk", _) if node.has_children() && !is_protected => {
                    self.push_code(
                        format!("<{PREFIX}{number}>"),
                        &file[start_tag_range(file, node)],
                    );
                    self.push_children(file, node);
                    self.push_code(format!("</{PREFIX}{number}>"), end_tag(xml));
                }
                ("bpt" | "bx" | "sc" | "sm", _) => {
                    self.open_spans.insert(span(["rid", "id"]).into(), number);
                    self.push_code(format!("<{PREFIX}{number}>"), xml);
                }
                (name, _) => {
                    let id = span(if ["ec", "em"].contains(&name) {
                        ["startRef", "id"]
                    } else {
                        ["rid", "id"]
                    });
                    let ends_span = ["ept", "ex", "ec", "em"].contains(&name);
                    let id = ends_span.then_some(id).or(angular_element(node, "CLOSE_"));
                    match id.and_then(|id| self.open_spans.remove(id)) {
                        Some(number) => self.push_code(format!("</{PREFIX}{number}>"), xml),
                        None => self.push_code(format!("<{PREFIX}{number}/>"), xml),
                    }
                    if is_protected {
                        self.plain += &super::text_within(node);
                    } else if span(["ctype", "subType"]).ends_with("lb") {
                        self.plain.push(' ');
                    }
                }
            }
        }
    }

    fn push_code(&mut self, tag: String, xml: &str) {
        self.with_tags += &tag;
        self.codes.insert(tag, xml.into());
    }

    /// The contents of a `<target>`, from a translation of [`with_tags`](Self::with_tags).
    pub fn to_xml(&self, translation: &str) -> String {
        let mut xml = String::new();
        for part in translation.split_inclusive('>') {
            let (text, tag) = part.split_at(part.rfind('<').unwrap_or(0));
            match self.codes.get(tag) {
                Some(code) => xml.extend([&*partial_escape(text), code]),
                None => xml += &partial_escape(part),
            }
        }
        xml
    }
}

pub(super) fn start_tag_range(file: &str, element: Node) -> Range<usize> {
    let start = element.range().start;
    // An attribute's value may have a `>`.
    let rest = element.attributes().map(|each| each.range().end).max().unwrap_or(start);
    start..rest + file[rest..].find('>').expect("the XML is well formed") + 1
}

fn end_tag(element: &str) -> &str {
    &element[element.rfind('<').unwrap_or_default()..]
}

/// Whether it marks one of the sentences of an XLIFF 1.2 unit.
pub(super) fn is_segment(node: Node) -> bool {
    node.attribute("mtype") == Some("seg")
}

/// Angular writes `<b>` as `<x id="START_BOLD_TEXT_1"/>`, and `</b>` as `<x id="CLOSE_BOLD_TEXT"/>`.
fn angular_element<'a>(node: Node<'a, '_>, prefix: &str) -> Option<&'a str> {
    let name = node.attribute("id")?.strip_prefix(prefix)?;
    Some(name.trim_end_matches(|each: char| each.is_ascii_digit() || each == '_'))
}
