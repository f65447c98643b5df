//! Gettext catalogues. Each empty `msgstr` is filled in, and its entry is marked fuzzy.

use std::ops::Range;
use std::sync::LazyLock;

use ferrocat_po::{PoFile, PoItem, escape_string, parse_po};
use regex::Regex;

use super::{Contents, Edit, Pair, SourceFile};
use crate::error::Result;
use crate::text::markup::{Kind, tokens};

const MAX_PLURAL_FORMS: usize = 10;

#[derive(Default)]
pub(super) struct Catalog {
    language: Option<String>,
    plural_forms: PluralForms,
    /// A template's header has `CHARSET` here.
    unset_charset: Option<Range<usize>>,
    untranslated: Vec<Entry>,
    pairs: Vec<Pair>,
}

/// The header's `Plural-Forms`.
#[derive(Default)]
struct PluralForms {
    count: Option<usize>,
    /// The expression that chooses a form, without spaces or brackets.
    rule: String,
}

struct Entry {
    layout: Layout,
    is_fuzzy: bool,
    is_plural: bool,
    /// The `msgid`, the `msgid_plural`, or both.
    sources: Vec<String>,
    forms: Vec<Form>,
}

enum Form {
    /// An existing translation, as the file has it.
    Kept(Range<usize>),
    /// Takes the translation of the source with this index.
    From(usize),
}

/// Where the parts of an entry are in the file. The parser does not say.
#[derive(Clone, Default)]
struct Layout {
    /// With its comments.
    whole: Range<usize>,
    /// Just after the `#,` of its flags.
    flags: Option<usize>,
    /// Where a line of flags would go: before `#|`, `msgctxt` or `msgid`.
    body: Option<usize>,
    /// Each `msgstr`, with its keyword.
    translations: Vec<Range<usize>>,
}

impl Catalog {
    pub fn parse(file: &SourceFile) -> Result<Self> {
        let mut catalog = Self::default();
        for layout in layouts(file)? {
            let text = &file.text[layout.whole.clone()];
            let parsed = parse_po(text).map_err(|error| {
                let offset = error.position().map_or(0, |position| position.offset());
                let problem = format!("this is not valid PO: {:.200}", error.message());
                file.error_at(layout.whole.start + offset, problem)
            })?;
            match parsed.items.first().filter(|item| !item.msgid.is_empty()) {
                Some(item) => catalog.add(layout, item),
                None if parsed.headers.is_empty() => {}
                None => {
                    catalog.read_header(&parsed);
                    let charset = text.find("charset=CHARSET").map(|at| layout.whole.start + at);
                    catalog.unset_charset = charset.map(|at| at..at + "charset=CHARSET".len());
                }
            }
        }
        Ok(catalog)
    }

    fn read_header(&mut self, header: &PoFile) {
        let value =
            |key| header.headers.iter().find(|each| each.key == key).map(|each| each.value.trim());
        self.language = value("Language").filter(|code| !code.is_empty()).map(String::from);
        let forms = value("Plural-Forms").unwrap_or_default().replace([' ', '(', ')'], "");
        let setting = |key| forms.split(';').find_map(|each| each.strip_prefix(key));
        let count = setting("nplurals=").and_then(|count| count.parse().ok());
        self.plural_forms = PluralForms {
            count: count.filter(|count| (1..=MAX_PLURAL_FORMS).contains(count)),
            rule: setting("plural=").unwrap_or_default().into(),
        };
    }

    fn add(&mut self, layout: Layout, item: &PoItem) {
        let is_fuzzy = item.flags.iter().any(|flag| flag == "fuzzy");
        let existing = Vec::from_iter(item.msgstr.iter());
        let has = |form: usize| existing.get(form).is_some_and(|text| !text.is_empty());
        let (singular, plural) = (&item.msgid, item.msgid_plural.as_ref());
        let count = match (plural, self.plural_forms.count) {
            (Some(_), Some(count)) if !(0..existing.len()).any(has) => count,
            _ => layout.translations.len(),
        };
        let singular_form =
            plural.map_or(Some(0), |plural| self.plural_forms.singular_form(singular, plural));
        let source_of = |form| plural.filter(|_| Some(form) != singular_form).unwrap_or(singular);

        // A corpus gets the singular and one plural.
        let plurals = (0..count).rev().filter(|&form| Some(form) != singular_form);
        for form in singular_form.into_iter().chain(plurals.take(1)) {
            self.pairs.push(Pair {
                position: layout.body.unwrap_or_default(),
                source: source_of(form).clone(),
                target: existing.get(form).map_or(String::new(), |text| text.to_string()),
                needs_review: is_fuzzy,
            });
        }
        let mut sources = Vec::new();
        let mut forms = Vec::new();
        for form in 0..count {
            if has(form) {
                forms.push(Form::Kept(layout.translations[form].clone()));
                continue;
            }
            let known = sources.iter().position(|source| source == source_of(form));
            forms.push(Form::From(known.unwrap_or(sources.len())));
            sources.extend(known.is_none().then(|| source_of(form).clone()));
        }
        if !sources.is_empty() {
            self.untranslated.push(Entry {
                layout,
                is_fuzzy,
                is_plural: plural.is_some(),
                sources,
                forms,
            });
        }
    }
}

impl PluralForms {
    /// The form that translates the `msgid`, if any does.
    fn singular_form(&self, singular: &str, plural: &str) -> Option<usize> {
        let placeholders =
            |text| tokens(text).iter().filter(|token| token.kind == Kind::Placeholder).count();
        // The test that 1 passes, and the form that it chooses. Rules without one start with that form.
        static TEST_FOR_ONE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:^|[:|&])n(%10+)?==1(?:[&|][^?]*)?\?([0-9])").expect("it is valid")
        });
        let test = TEST_FOR_ONE.captures(&self.rule);
        let form = test.as_ref().and_then(|test| test[2].parse().ok()).unwrap_or(0);
        // In Russian the form for 1 also serves 21, so it needs the number that `One file` lacks.
        let serves_more = test.map_or(self.rule.contains('%'), |test| test.get(1).is_some());
        let lacks_number = serves_more && placeholders(singular) < placeholders(plural);
        Some(form).filter(|_| self.count != Some(1) && !lacks_number)
    }
}

/// Divides the file into entries. Obsolete ones, whose lines start with `#~`, are left out.
fn layouts(file: &SourceFile) -> Result<Vec<Layout>> {
    let mut layouts = Vec::new();
    let mut current = Layout::default();
    let mut has_id = false;
    for (start, whole_line) in file.lines() {
        let line = whole_line.trim();
        let end = start + whole_line.len();
        if line.is_empty() {
            continue;
        }
        let continues = line.starts_with('"') || line.starts_with("msgstr");
        if !continues && !current.translations.is_empty() {
            layouts.push(std::mem::take(&mut current));
            has_id = false;
        }
        if current.whole.is_empty() {
            current.whole.start = start;
        }
        current.whole.end = end;
        let quoted = line.find('"').map_or("", |at| &line[at + 1..]);
        let is_closed =
            |text: &str| (text.len() - text.trim_end_matches('\\').len()).is_multiple_of(2);
        if line.starts_with("#~") {
            current = Layout::default();
        } else if line.starts_with("#,") {
            current.flags = Some(file.position_of(line) + "#,".len());
        } else if line.starts_with("#|") {
            current.body.get_or_insert(start);
        } else if line.starts_with('#') {
            continue;
        } else if !quoted.strip_suffix('"').is_some_and(is_closed) {
            return Err(
                file.error_at(start, "this is not valid PO: the line must end in a quoted string")
            );
        } else if let Some(rest) = line.strip_prefix("msgstr") {
            let form = current.translations.len();
            let is_next = rest.starts_with(&format!("[{form}]"))
                || (form == 0 && !rest.trim_start().starts_with('['));
            if !has_id || !is_next || form == MAX_PLURAL_FORMS {
                return Err(file.error_at(start, "this is not valid PO: a msgstr is out of place"));
            }
            current.translations.push(start..end);
        } else if let Some(last) = current.translations.last_mut() {
            last.end = end;
        } else {
            let is_id = line.starts_with("msgid") && !line.starts_with("msgid_plural");
            if is_id && std::mem::replace(&mut has_id, true) {
                return Err(
                    file.error_at(start, "this is not valid PO: the entry before has no msgstr")
                );
            }
            current.body.get_or_insert(start);
        }
    }
    if !current.translations.is_empty() {
        layouts.push(current);
    } else if let Some(start) = current.body {
        return Err(file.error_at(start, "the last entry has no msgstr; the file was cut short"));
    }
    Ok(layouts)
}

impl Contents for Catalog {
    fn texts(&self) -> Vec<(usize, &str)> {
        let mut texts = Vec::new();
        for Entry { layout, sources, .. } in &self.untranslated {
            texts.extend(
                sources.iter().map(|text| (layout.body.unwrap_or_default(), text.as_str())),
            );
        }
        texts
    }

    fn edits(&self, file: &SourceFile, mut translations: &[String], _: Option<&str>) -> Vec<Edit> {
        let mut edits = Vec::new();
        if let Some(range) = self.unset_charset.clone().filter(|_| !translations.is_empty()) {
            edits.push(Edit { range, text: "charset=UTF-8".into() });
        }
        for Entry { layout, is_fuzzy, is_plural, sources, forms } in &self.untranslated {
            let own = translations.split_off(..sources.len()).unwrap_or_default();
            let (at, flag) = match layout.flags {
                Some(flags) => (flags, " fuzzy,"),
                None => (layout.body.unwrap_or_default(), "#, fuzzy\n"),
            };
            if !is_fuzzy {
                edits.push(Edit { range: at..at, text: flag.into() });
            }
            let write = |(index, form): (usize, &Form)| match form {
                Form::Kept(range) => file.text[range.clone()].into(),
                Form::From(source) if *is_plural => {
                    format!("msgstr[{index}] {}", quote(&own[*source]))
                }
                Form::From(source) => format!("msgstr {}", quote(&own[*source])),
            };
            let text = Vec::from_iter(forms.iter().enumerate().map(write)).join("\n");
            edits.push(Edit { range: layout.translations[0].start..layout.whole.end, text });
        }
        edits
    }

    fn languages(&self) -> [Option<&str>; 2] {
        [None, self.language.as_deref()]
    }

    fn pairs(&self) -> &[Pair] {
        &self.pairs
    }
}

/// As gettext writes a string: on one line, or else on a line for each of its own.
fn quote(text: &str) -> String {
    let lines = Vec::from_iter(
        text.split_inclusive('\n').map(|line| format!("\"{}\"", escape_string(line))),
    );
    match &lines[..] {
        [] => "\"\"".into(),
        [only] => only.clone(),
        _ => format!("\"\"\n{}", lines.join("\n")),
    }
}
