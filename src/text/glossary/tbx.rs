//! Term bases in TBX, of 2008 (`<martif>`) and of 2019 (`<tbx>`).

use std::path::Path;

use roxmltree::{NS_XML_URI, Node};

use crate::error::{Error, Result, note};
use crate::text::CorpusOptions;
use crate::text::documents::{SourceFile, text_within};
use crate::text::language::{normalize, same_language};

/// Pairs each of a concept's source terms with its preferred target term.
pub(super) fn read(path: &Path, options: &CorpusOptions) -> Result<Vec<(String, String)>> {
    let file = SourceFile::open(path)?;
    let xml = file.parse_xml()?;
    let root = xml.root_element();
    if !["martif", "tbx"].contains(&root.tag_name().name()) {
        return Err(Error::in_file(path, "this is not TBX; save the glossary as TBX, CSV or TSV"));
    }
    let [source, target] = choose_languages(path, root, options)?;
    let mut pairs = Vec::new();
    let mut incomplete = 0;
    for concept in named(root, &["termEntry", "conceptEntry"]) {
        let terms = |wanted: &str| {
            let sections = named(concept, &["langSet", "langSec"]);
            let sections = sections.filter(|section| language(*section).as_deref() == Some(wanted));
            let terms = sections.flat_map(|section| named(section, &["term"]));
            Vec::from_iter(terms.filter(|term| !text_within(*term).trim().is_empty()))
        };
        let sources = terms(&source);
        let targets = terms(&target).into_iter().filter(|term| !has_status(*term, &REJECTED));
        match targets.min_by_key(|term| !has_status(*term, &["preferred"])) {
            Some(target) if !sources.is_empty() => {
                pairs.extend(sources.iter().map(|term| (text_within(*term), text_within(target))));
            }
            _ => incomplete += 1,
        }
    }
    if pairs.is_empty() {
        return Err(Error::in_file(path, format!("no entry has both {source:?} and {target:?}")));
    }
    if incomplete > 0 {
        let path = path.display();
        log::warn!(
            "{path}: dropped {incomplete} entries, which lack a usable term in one language"
        );
    }
    Ok(pairs)
}

const REJECTED: [&str; 4] = ["deprecated", "superseded", "forbidden", "notrecommended"];

fn named<'a, 'i>(node: Node<'a, 'i>, names: &'static [&str]) -> impl Iterator<Item = Node<'a, 'i>> {
    node.descendants().filter(|each| names.contains(&each.tag_name().name()))
}

fn language(node: Node) -> Option<String> {
    node.attribute((NS_XML_URI, "lang")).or(node.attribute("lang")).map(normalize)
}

/// Whether a note beside the term, such as `preferredTerm-admn-sts`, starts with one of these.
fn has_status(term: Node, statuses: &[&str]) -> bool {
    let mut notes = term.next_siblings().filter(|each| each.is_element() && *each != term);
    notes.any(|note| {
        let is_status =
            ["termNote", "usageStatus", "administrativeStatus"].contains(&note.tag_name().name());
        let value = text_within(note).trim().to_lowercase();
        is_status && statuses.iter().any(|status| value.starts_with(status))
    })
}

/// The tags of the source and the target language. The file's own language is the default source.
fn choose_languages(path: &Path, root: Node, options: &CorpusOptions) -> Result<[String; 2]> {
    let mut tags = Vec::new();
    for tag in named(root, &["langSet", "langSec"]).filter_map(language) {
        if !tags.contains(&tag) && tags.len() < 1_000 {
            tags.push(tag);
        }
    }
    let refuse = |problem: &str| {
        let advice = "choose two with `source_lang` and `target_lang`";
        Error::in_file(path, format!("it has the languages {tags:?}, {problem}; {advice}"))
    };
    let find = |wanted: &str| {
        let exact = tags.iter().find(|tag| **tag == normalize(wanted));
        exact.or_else(|| tags.iter().find(|tag| same_language(tag, wanted)))
    };
    let given = match &options.columns {
        Some(columns) => columns.each_ref().map(Some),
        None => [options.source_lang.as_ref(), options.target_lang.as_ref()],
    };
    let mut chosen = [None, None];
    for (side, wanted) in chosen.iter_mut().zip(given) {
        if let Some(wanted) = wanted {
            *side = Some(find(wanted).ok_or_else(|| refuse(&format!("but not {wanted:?}")))?);
        }
    }
    let [source, target] = chosen;
    let declared = language(root).and_then(|tag| find(&tag));
    let source =
        source.or_else(|| declared.into_iter().chain(&tags).find(|&tag| Some(tag) != target));
    let others = Vec::from_iter(tags.iter().filter(|&tag| Some(tag) != source));
    let (source, target) = match (source, target, &others[..]) {
        (Some(source), Some(target), _) | (Some(source), None, &[target]) => (source, target),
        _ => return Err(refuse("which are not one pair")),
    };
    if given.contains(&None) {
        note!("{}: reading {source:?} as the source and {target:?} as the target", path.display());
    }
    Ok([source.clone(), target.clone()])
}
