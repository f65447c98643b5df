//! Translation memories in TMX: which of a file's languages are the source and the target.

use super::file::CorpusFile;
use super::names::{self, quoted};
use super::tmx_units::{Unit, Units};
use crate::error::{Error, Result};
use crate::text::corpus::options::CorpusOptions;
use crate::text::corpus::summary::OnRow;
use crate::text::language::{normalize, primary, same_language};
use crate::text::lines::is_blank;

const MAX_LANGUAGES: usize = 1_000;
const MAX_TAG_BYTES: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    sides: [Side; 2],
}

/// A language as it was asked for, and the tags that the file has for it.
#[derive(Clone, Debug, Default)]
struct Side {
    wanted: String,
    tags: Vec<String>,
}

/// What a first pass over the whole file finds.
struct Contents {
    /// Every language tag, in the order that they have within units.
    tags: Vec<String>,
    source_language: Option<String>,
}

/// Also reports what reading will leave out.
fn scan(file: &CorpusFile) -> Result<Contents> {
    let mut units = Units::open(file)?;
    let mut tags = Vec::<String>::new();
    let mut codes = 0;
    let mut first_loose_text = None;
    let mut has_pair = false;
    while let Some(unit) = units.advance()? {
        codes += unit.codes;
        first_loose_text = first_loose_text.or(unit.has_loose_text.then_some(unit.line));
        has_pair |= unit.variants.iter().filter(|(_, text)| !text.is_empty()).count() > 1;
        for (position, (tag, _)) in unit.variants.iter().enumerate() {
            if tags.len() == MAX_LANGUAGES || tag.len() > MAX_TAG_BYTES {
                let limit = format!(
                    "the limit is {MAX_LANGUAGES} languages, of {MAX_TAG_BYTES} bytes each"
                );
                return Err(file.error_at(unit.line, limit));
            }
            if !tags.contains(tag) {
                // If the first unit lacked the source, the source still comes first.
                let is_before_only_tag =
                    unit.variants[position..].iter().any(|(later, _)| [later.as_str()] == tags[..]);
                tags.insert(if is_before_only_tag { 0 } else { tags.len() }, tag.clone());
            }
        }
    }
    if let Some(line) = first_loose_text {
        let problem = "a <tuv> has text outside any <seg>; put the text between <seg> and </seg>";
        if !has_pair {
            return Err(file.error_at(line, problem));
        }
        file.warn(format!("ignoring some text, first on line {line}: {problem}"));
    }
    if codes > 0 {
        file.note(format!("leaving out {codes} inline codes; a break or a tab becomes a space"));
    }
    Ok(Contents { tags, source_language: units.source_language })
}

pub(super) fn detect_layout(file: &CorpusFile, options: &CorpusOptions) -> Result<Layout> {
    let Contents { tags, source_language } = scan(file)?;
    if tags.is_empty() {
        return Ok(Layout::default());
    }
    let refuse = |problem: String| {
        let remedy = "choose two with `source_lang` and `target_lang`, or `columns`";
        file.error(format!("it has {}, {problem}; {remedy}", quoted(&tags)))
    };
    let declared = source_language.filter(|declared| !Side::new(declared, &tags).tags.is_empty());
    let languages = languages(&tags, declared.as_deref());
    let named = match &options.columns {
        Some(columns) => columns.each_ref().map(|column| {
            Some(names::number(column).and_then(|index| languages.get(index)).unwrap_or(column))
        }),
        None => [options.source_lang.as_ref(), options.target_lang.as_ref()],
    };
    if let Some(absent) = named.iter().flatten().find(|name| Side::new(name, &tags).tags.is_empty())
    {
        return Err(refuse(format!("but not {absent:?}")));
    }
    let besides = |known: &str| {
        let taken = Side::new(known, &tags).tags;
        let is_other =
            |name: &&String| Side::new(name, &tags).tags.iter().all(|tag| !taken.contains(tag));
        languages.iter().filter(is_other).collect::<Vec<_>>()
    };
    let only_other = |known: &str| match besides(known)[..] {
        [other] => Ok(other),
        [] => {
            Err(file.error(format!("it has only {}; a corpus needs two languages", quoted(&tags))))
        }
        _ => Err(refuse("so more than one pair could be meant".into())),
    };
    let first = &languages[0];
    let [source, target] = match named {
        [Some(source), Some(target)] => [source, target],
        [Some(source), None] => [source, only_other(source)?],
        [None, Some(target)] if declared.is_some() && besides(target).contains(&first) => {
            [first, target]
        }
        [None, Some(target)] => [only_other(target)?, target],
        [None, None] => [first, only_other(first)?],
    };
    let mut sides = [source, target].map(|name| Side::new(name, &tags));
    // From `en` to `en-GB`, the source is any English but the target's.
    for (one, other) in [(0, 1), (1, 0)] {
        let taken = sides[other].wanted.clone();
        sides[one].tags.retain(|tag| *tag != taken);
    }
    if sides[0].tags.iter().any(|tag| sides[1].tags.contains(tag))
        || sides.iter().any(|side| side.tags.is_empty())
    {
        return Err(refuse(format!("and {source:?} and {target:?} do not tell them apart")));
    }
    if named.contains(&None) || sides.iter().any(|side| side.tags.len() > 1) {
        let [source, target] = sides.each_ref().map(|side| quoted(&side.tags));
        file.note(format!("reading {source} as the source and {target} as the target"));
    }
    for Side { tags, .. } in &sides {
        if !tags.iter().all(|one| tags.iter().all(|other| same_language(one, other))) {
            file.warn(format!(
                "{} are in different scripts, and are read as one language; \
                 choose one with `source_lang` or `target_lang`",
                quoted(tags)
            ));
        }
    }
    Ok(Layout { sides })
}

/// The file's languages, with the header's source first. Regions count only where they are all
/// that tells the texts apart.
fn languages(tags: &[String], declared: Option<&str>) -> Vec<String> {
    let mut languages = Vec::new();
    for language in tags.iter().map(|tag| primary(tag)) {
        if !languages.contains(&language) {
            languages.push(language);
        }
    }
    if languages.len() == 1 {
        languages = tags.to_vec();
    }
    if let Some(declared) = declared {
        languages.sort_by_key(|name| (name != declared, primary(name) != primary(declared)));
    }
    languages
}

impl Side {
    /// A region that the file has excludes the other regions. Otherwise any region will do, if it
    /// has the same script.
    fn new(wanted: &str, tags: &[String]) -> Self {
        let wanted = normalize(wanted);
        let is_exact = wanted.contains('-') && tags.contains(&wanted);
        let fits = |tag: &&String| {
            **tag == wanted || (same_language(tag, &wanted) && !(is_exact && tag.contains('-')))
        };
        let tags = tags.iter().filter(fits).cloned().collect();
        Self { wanted, tags }
    }

    fn text<'a>(&self, unit: &'a Unit) -> std::result::Result<Option<&'a str>, String> {
        let mut found = unit.variants.iter().filter(|(tag, _)| self.tags.contains(tag));
        if let Some((_, text)) = found.clone().find(|(tag, _)| *tag == self.wanted) {
            return Ok(Some(text));
        }
        let Some((first, text)) = found.next() else { return Ok(None) };
        match found.find(|(tag, _)| tag != first) {
            Some((second, _)) => Err(format!(
                "this unit has both {}; choose with `source_lang` and `target_lang`, or `columns`",
                quoted([first, second])
            )),
            None => Ok(Some(text)),
        }
    }
}

impl Layout {
    pub fn read<E: From<Error>>(
        &self,
        file: &CorpusFile,
        on_row: OnRow<E>,
    ) -> std::result::Result<(), E> {
        let mut units = Units::open(file)?;
        while let Some(unit) = units.advance()? {
            let text =
                |side: &Side| side.text(&unit).map_err(|problem| file.error_at(unit.line, problem));
            // A unit is never a blank row, even if codes were all it held.
            let filled = |text: &&str| !is_blank(text);
            on_row(unit.line, text(&self.sides[0])?.filter(filled), text(&self.sides[1])?)?;
        }
        Ok(())
    }
}
