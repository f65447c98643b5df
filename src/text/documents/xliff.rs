//! XLIFF 1.2 and 2. Each segment without a translation gets a `<target>`, in a state that asks for
//! review.

use std::ops::Range;

use roxmltree::Node;

use super::xliff_inline::{InlineText, is_segment, start_tag_range};
use super::{Contents, Edit, Pair, SourceFile};
use crate::error::Result;
use crate::text::lines::is_blank;

const MARKS_1: [(&str, &str); 2] =
    [("state", "needs-review-translation"), ("state-qualifier", "mt-suggestion")];
/// In XLIFF 2, `translated` comes before `reviewed`, and each tool names its own sub-states.
const MARKS_2: [(&str, &str); 2] = [("state", "translated"), ("subState", "wgformer:needs-review")];

#[derive(Default)]
pub(super) struct Xliff {
    languages: [Option<String>; 2],
    /// Where a file that names no target language would, and the attribute for it.
    unnamed_languages: Vec<(usize, &'static str)>,
    untranslated: Vec<Segment>,
    pairs: Vec<Pair>,
}

struct Segment {
    position: usize,
    source: InlineText,
    /// The existing `<target>`, or the place for a new one.
    target: Range<usize>,
    /// The text before and after the translation.
    tags: [String; 2],
    /// The start tag of the element around it, if that holds the state, and what replaces that tag.
    new_start_tag: Option<(Range<usize>, String)>,
}

impl Xliff {
    pub fn parse(file: &SourceFile) -> Result<Self> {
        let xml = file.parse_xml()?;
        let root = xml.root_element();
        if root.tag_name().name() != "xliff" {
            return Err(
                file.error_at(root.range().start, "this is not XLIFF: its root is not <xliff>")
            );
        }
        let is_2 = root.attribute("version").is_some_and(|version| version.starts_with('2'));
        // Tools add elements of their own, with the same names in other namespaces.
        let is = |node: &Node, name| {
            node.tag_name().name() == name
                && node.tag_name().namespace() == root.tag_name().namespace()
        };
        let (holder, keys) = match is_2 {
            true => ("xliff", ["srcLang", "trgLang"]),
            false => ("file", ["source-language", "target-language"]),
        };
        let mut xliff = Self::default();
        for holder in root.descendants().filter(|node| is(node, holder)) {
            for (known, key) in xliff.languages.iter_mut().zip(keys) {
                let stated = holder.attribute(key).filter(|code| !code.is_empty());
                if known.as_deref().zip(stated).is_some_and(|(a, b)| !a.eq_ignore_ascii_case(b)) {
                    let problem =
                        "its <file> elements have different languages; save one for each pair";
                    return Err(file.error_at(holder.range().start, problem));
                }
                *known = stated.map(String::from).or(known.take());
            }
            if !holder.has_attribute(keys[1]) {
                let end = holder.attributes().map(|each| each.range().end).max();
                xliff.unnamed_languages.extend(end.map(|end| (end, keys[1])));
            }
        }
        for unit in
            root.descendants().filter(|node| is(node, if is_2 { "segment" } else { "trans-unit" }))
        {
            let child = |name| unit.children().find(|node| is(node, name));
            if let Some(source) = child("seg-source").or(child("source")) {
                xliff.add(&file.text, is_2, source, child("target"));
            }
        }
        Ok(xliff)
    }

    fn add(&mut self, file: &str, is_2: bool, source_node: Node, target_node: Option<Node>) {
        let unit = source_node.parent().expect("it is a child");
        if unit.ancestors().find_map(|node| node.attribute("translate")) == Some("no") {
            return;
        }
        let position = source_node.range().start;
        let source = InlineText::new(file, source_node);
        let target = target_node.map(|node| InlineText::new(file, node).plain).unwrap_or_default();
        let marked = if is_2 { Some(unit) } else { target_node };
        let attribute = |name| marked.and_then(|node| node.attribute(name)).unwrap_or_default();
        let state = attribute("state");
        let is_new = ["new", "needs-translation", "initial"].contains(&state);
        // Angular, Xcode and others start each target as a copy of its source.
        let lacks_target = is_blank(&target) || (is_new && target == source.plain);
        let is_closed = unit.attribute("approved") == Some("yes")
            || ["final", "signed-off", "reviewed"].contains(&state);
        self.pairs.push(Pair {
            position,
            source: source.plain.clone(),
            target: if lacks_target { String::new() } else { target },
            needs_review: state.starts_with("needs-") || attribute("subState") == MARKS_2[1].1,
        });
        if let Some(target) = target_node.filter(|_| !lacks_target && !is_closed && !is_2) {
            self.add_empty_segments(file, source_node, target);
        }
        if !lacks_target || is_closed || is_blank(&source.plain) {
            return;
        }

        let source_name = qualified_name(file, source_node);
        let name =
            format!("{}target", source_name.trim_end_matches("source").trim_end_matches("seg-"));
        let marks: &[_] = if is_2 { &[] } else { &MARKS_1 };
        let (target, start_tag) = match target_node {
            Some(node) => (node.range(), start_tag(file, node, marks).1),
            None => {
                let before = &file[..position];
                let indentation = &before[before.trim_end().len()..];
                let space = source_node.attribute((roxmltree::NS_XML_URI, "space"));
                let space = space.map(|value| ("xml:space", value));
                let attributes = attribute_list(space.iter().chain(marks));
                let end = source_node.range().end;
                (end..end, format!("{indentation}<{name}{attributes}>"))
            }
        };
        self.untranslated.push(Segment {
            position,
            source,
            target,
            tags: [start_tag, format!("</{name}>")],
            new_start_tag: is_2.then(|| self::start_tag(file, unit, &MARKS_2)),
        });
    }

    /// In a unit that is partly translated, finds the segments that are not.
    fn add_empty_segments(&mut self, file: &str, source: Node, target: Node) {
        let mut new_start_tag = Some(start_tag(file, target, &MARKS_1));
        for empty in target.descendants().filter(|node| is_segment(*node) && !node.has_children()) {
            let is_its_source =
                |node: &Node| is_segment(*node) && node.attribute("mid") == empty.attribute("mid");
            let Some(node) = source.descendants().find(is_its_source).filter(Node::has_children)
            else {
                continue;
            };
            self.untranslated.push(Segment {
                position: node.range().start,
                source: InlineText::new(file, node),
                target: empty.range(),
                tags: [
                    start_tag(file, empty, &[]).1,
                    format!("</{}>", qualified_name(file, empty)),
                ],
                new_start_tag: new_start_tag.take(),
            });
        }
    }
}

fn qualified_name<'a>(file: &'a str, element: Node) -> &'a str {
    let tag = &file[element.range().start + 1..];
    tag.split(|each: char| each.is_whitespace() || "/>".contains(each)).next().unwrap_or(tag)
}

fn attribute_list<'a>(attributes: impl Iterator<Item = &'a (&'a str, &'a str)>) -> String {
    attributes
        .map(|(name, value)| format!(" {name}=\"{}\"", quick_xml::escape::escape(*value)))
        .collect()
}

/// Where an element's start tag is, and that tag with these attributes set.
fn start_tag(file: &str, element: Node, attributes: &[(&str, &str)]) -> (Range<usize>, String) {
    let range = start_tag_range(file, element);
    let mut tag = String::new();
    let mut position = range.start;
    for old in element.attributes() {
        let is_replaced =
            old.namespace().is_none() && attributes.iter().any(|(name, _)| *name == old.name());
        tag += match is_replaced {
            true => file[position..old.range().start].trim_end(),
            false => &file[position..old.range().end],
        };
        position = old.range().end;
    }
    tag += file[position..range.end].trim_end_matches(['/', '>']).trim_end();
    (range, format!("{tag}{}>", attribute_list(attributes.iter())))
}

impl Contents for Xliff {
    fn texts(&self) -> Vec<(usize, &str)> {
        self.untranslated
            .iter()
            .map(|each| (each.position, each.source.with_tags.as_str()))
            .collect()
    }

    fn edits(
        &self,
        file: &SourceFile,
        translations: &[String],
        language: Option<&str>,
    ) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (segment, translation) in self.untranslated.iter().zip(translations) {
            let Segment { source, target, tags: [start, end], new_start_tag, .. } = segment;
            edits.extend(new_start_tag.clone().map(|(range, text)| Edit { range, text }));
            let text = format!("{start}{}{end}", source.to_xml(translation));
            edits.push(Edit { range: target.clone(), text });
        }
        if edits.is_empty() || self.unnamed_languages.is_empty() {
            return edits;
        }
        match self.languages[1].as_deref().or(language) {
            Some(language) => edits.extend(self.unnamed_languages.iter().map(|&(at, key)| Edit {
                range: at..at,
                text: attribute_list([(key, language)].iter()),
            })),
            None => log::warn!(
                "{}: neither it nor the model names the target language, which some tools require",
                file.name.display()
            ),
        }
        edits
    }

    fn languages(&self) -> [Option<&str>; 2] {
        self.languages.each_ref().map(Option::as_deref)
    }

    fn pairs(&self) -> &[Pair] {
        &self.pairs
    }
}
