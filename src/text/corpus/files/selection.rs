//! Chooses the source and the target among the columns of a table or the keys of JSON records.
//!
//! The user's options decide first, then names such as `input` and `output`, and then the values:
//! the pair is the two columns that hold text. If that leaves a doubt, the file is refused.

use super::column::{Column, Shape};
use super::names::{self, quoted};
use crate::text::corpus::options::CorpusOptions;
use crate::text::language;

/// The most columns that an error message describes.
const MAX_DESCRIBED: usize = 20;
/// Columns that belong to the input of a question or an instruction.
const PROMPT_PARTS: [&str; 4] = ["context", "passage", "system", "system_prompt"];

pub(super) struct Selection {
    /// The indices of the source and the target.
    pub columns: [usize; 2],
    pub basis: Basis,
}

/// What decided a [`Selection`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Basis {
    Options,
    Names,
    Values,
}

/// `is_ordered` says that the first columns are the likeliest, as in a table and unlike in JSON.
/// The error is a message for the user.
pub(super) fn select(
    columns: &[Column],
    is_ordered: bool,
    options: &CorpusOptions,
) -> Result<Selection, String> {
    let selection = |columns, basis| Ok(Selection { columns, basis });
    if let Some([source, target]) = &options.columns {
        return selection([find(columns, source)?, find(columns, target)?], Basis::Options);
    }
    let table = Table::new(columns, options);
    if options.has_labels {
        let (pair, basis) = table.text_and_label().ok_or_else(|| table.describe())?;
        return selection(pair, basis);
    }
    if let Some(pair) = table.by_language()? {
        return selection(pair, Basis::Options);
    }
    let (pair, basis) = match table.roles() {
        Some((sources, target)) => (table.by_role(&sources, target), Basis::Names),
        None => (table.by_values(is_ordered), Basis::Values),
    };
    selection(pair.ok_or_else(|| table.describe())?, basis)
}

/// Finds a column that the user gave by number or by name.
fn find(columns: &[Column], wanted: &str) -> Result<usize, String> {
    let names = || columns.iter().map(|column| &column.name);
    if let Some(index) = names::number(wanted) {
        let problem = || format!("it has no column {wanted}, but only {}", columns.len());
        return (index < columns.len()).then_some(index).ok_or_else(problem);
    }
    names().position(|name| names::same(name, wanted)).ok_or_else(|| {
        if names().all(String::is_empty) {
            format!("no header row names a column {wanted:?}; give `columns` numbers from 1")
        } else {
            format!("it has no column {wanted:?}, but only {}", quoted(names()))
        }
    })
}

struct Table<'a> {
    columns: &'a [Column],
    options: &'a CorpusOptions,
    /// The columns that could be chosen.
    candidates: Vec<usize>,
}

impl<'a> Table<'a> {
    fn new(columns: &'a [Column], options: &'a CorpusOptions) -> Self {
        let is_used =
            |&index: &usize| !columns[index].is_empty() || !columns[index].name.is_empty();
        let candidates = (0..columns.len()).filter(is_used).collect();
        let mut table = Self { columns, options, candidates };
        if let Some(provenance) = table.provenance() {
            table.candidates.retain(|&index| index != provenance);
        }
        table
    }

    fn those(&self, test: impl Fn(&Column) -> bool) -> Vec<usize> {
        self.candidates.iter().copied().filter(|&index| test(&self.columns[index])).collect()
    }

    fn with_word(&self, words: &str) -> Vec<usize> {
        self.those(|column| names::has_word(&column.name, words))
    }

    /// A column called `source` that tells where a pair came from, while another holds its text.
    fn provenance(&self) -> Option<usize> {
        let index = *self.those(|column| names::same(&column.name, "source")).first()?;
        let column = &self.columns[index];
        let has_partner = !self.with_word("target").is_empty();
        let may_be_label = column.has_labels() || column.is_metadata() || !has_partner;
        let has_replacement = self.with_word(names::SOURCE_WORDS).len() > 1
            || !self.with_word("text article document").is_empty()
            || self.those(|column| names::language(&column.name).is_some()).len() > 1;
        (may_be_label && has_replacement && column.has_no_sentence() && self.candidates.len() > 2)
            .then_some(index)
    }

    /// The columns whose names are usual for text. Short names are often language codes by chance,
    /// as `ts` is, so metadata is left out where two others remain.
    fn named_as_text(&self) -> Vec<usize> {
        let is_named = |column: &Column| names::is_text_name(&column.name, self.options);
        let text = self.those(|column| is_named(column) && !column.has_identifiers());
        if text.len() >= 2 { text } else { self.those(is_named) }
    }

    fn by_language(&self) -> Result<Option<[usize; 2]>, String> {
        let named = self.named_as_text();
        let name = |index: usize| self.columns[index].name.as_str();
        let listed = || quoted(named.iter().map(|&index| name(index)));
        let those = |test: &dyn Fn(&str) -> bool| -> Vec<_> {
            named.iter().copied().filter(|&index| test(name(index))).collect()
        };
        let has_languages = those(&|name| names::language(name).is_some()).len() > 1;
        let find = |wanted: &Option<String>| {
            let Some(wanted) = wanted else { return Ok(None) };
            let exact = those(&|name| language::normalize(name) == language::normalize(wanted));
            match (&exact[..], &those(&|name| names::is_in_language(name, wanted))[..]) {
                ([index, ..], _) | (_, [index]) => Ok(Some(*index)),
                (_, []) if !has_languages => Ok(None),
                _ => Err(format!(
                    "it has {}, and no single one is {wanted:?}; name two with `columns`",
                    listed()
                )),
            }
        };
        let other = |known| match named[..] {
            [first, second] => Ok(if first == known { second } else { first }),
            _ => Err(format!(
                "it has {}; choose with both `source_lang` and `target_lang`",
                listed()
            )),
        };
        Ok(match (find(&self.options.source_lang)?, find(&self.options.target_lang)?) {
            (Some(source), Some(target)) => Some([source, target]).filter(|_| source != target),
            _ if named.len() < 2 => None,
            (Some(source), None) => Some([source, other(source)?]),
            (None, Some(target)) => Some([other(target)?, target]),
            (None, None) => None,
        })
    }

    /// The column of texts and the column of their labels, if neither leaves a doubt.
    fn text_and_label(&self) -> Option<([usize; 2], Basis)> {
        let only = |indices: Vec<usize>| <[usize; 1]>::try_from(indices).ok().map(|[index]| index);
        let mut named = names::CLASS_WORDS
            .split(' ')
            .flat_map(|word| self.those(|column| names::same(&column.name, word)));
        if let Some(label) = named.next() {
            let others = |test: &dyn Fn(&Column) -> bool| {
                only(self.those(test).into_iter().filter(|&index| index != label).collect())
            };
            let text = others(&|_| true)
                .or_else(|| others(&|column| names::is_text_name(&column.name, self.options)))
                .or_else(|| others(&Column::is_prose))?;
            return Some(([text, label], Basis::Names));
        }
        let pair = match (&self.candidates[..], only(self.those(Column::is_prose))) {
            (&[first, second], Some(text)) if text == second => [second, first],
            (&[first, second], _) => [first, second],
            (_, text) => [text?, only(self.those(Column::has_labels))?],
        };
        Some((pair, Basis::Values))
    }

    /// The columns that are named as a source, surest first, and the one named as the target.
    fn roles(&self) -> Option<(Vec<usize>, usize)> {
        let in_order = |words: &'static str| words.split(' ').flat_map(|word| self.with_word(word));
        let target = in_order(names::TARGET_WORDS).next()?;
        let sources: Vec<_> =
            in_order(names::SOURCE_WORDS).filter(|&each| each != target).collect();
        (!sources.is_empty()).then_some((sources, target))
    }

    /// Returns `None` if choosing one source would drop another part of the input.
    fn by_role(&self, sources: &[usize], target: usize) -> Option<[usize; 2]> {
        let is_called = |index: usize, words| names::has_word(&self.columns[index].name, words);
        // An instruction that is the same in every row says nothing about any one pair.
        let matters = |&index: &usize| {
            let column = &self.columns[index];
            !(column.is_empty() || (column.is_constant() && is_called(index, "instruction prompt")))
        };
        let source = sources.iter().copied().find(matters).unwrap_or(sources[0]);
        let column = &self.columns[source];
        let mut rivals = sources.to_vec();
        if is_called(source, "instruction question prompt") {
            rivals.extend(self.those(|column| {
                PROMPT_PARTS.iter().any(|part| names::same(&column.name, part))
                    && !column.is_constant()
            }));
        }
        rivals.retain(|&index| index != source && matters(&index));
        rivals.retain(|&index| !self.columns[index].is_metadata());
        if is_called(source, "source") && is_called(target, "target") && column.is_prose() {
            rivals.clear();
        }
        let is_label = column.has_labels()
            || (column.is_metadata() && !column.has_numbers())
            || (is_called(source, "source")
                && column.has_single_words()
                && self.columns[target].has_sentences());
        if is_label {
            let prose = self.those(Column::is_prose).into_iter();
            rivals.extend(prose.filter(|each| ![source, target].contains(each)));
        }
        rivals.is_empty().then_some([source, target])
    }

    fn by_values(&self, is_ordered: bool) -> Option<[usize; 2]> {
        let pair = match self.candidates[..] {
            // A file without rows is refused as empty when it is read.
            [first, second, ..] if self.columns.iter().all(Column::is_empty) => [first, second],
            [] | [_] => return (self.columns.len() > 1).then_some([0, 1]),
            [first, second] => {
                Some([first, second]).filter(|&pair| !self.is_list_of_texts(pair))?
            }
            _ => self.two_of_many(is_ordered)?,
        };
        let is_target =
            |index: usize| names::has_word(&self.columns[index].name, names::TARGET_WORDS);
        Some(if is_target(pair[0]) && !is_target(pair[1]) { [pair[1], pair[0]] } else { pair })
    }

    /// Whether two columns are a list of texts with an id or a label for each. Numbers alone do not
    /// show that, since a model may learn to reverse digits or to spell numbers.
    fn is_list_of_texts(&self, pair: [usize; 2]) -> bool {
        let [first, second] = pair.map(|index| &self.columns[index]);
        let is_id = |column: &Column| column.has_identifiers() && names::is_id_name(&column.name);
        let is_label = match names::is_text_name(&first.name, self.options) {
            true => names::same(&first.name, "source") && first.has_no_sentence(),
            false => first.is_metadata() || first.has_labels(),
        };
        is_id(first) || is_id(second) || (is_label && second.has_sentences())
    }

    fn two_of_many(&self, is_ordered: bool) -> Option<[usize; 2]> {
        let has_prose_pair = self.those(Column::is_prose).len() >= 2;
        let is_text = |index: usize| !has_prose_pair || !self.columns[index].is_metadata();
        match self.named_as_text()[..] {
            [first, second] if is_text(first) && is_text(second) => return Some([first, second]),
            [first, second, _, ..] => return is_ordered.then_some([first, second]),
            _ => {}
        }
        let text = self.those(|column| {
            !(column.is_empty() || column.is_metadata() || (has_prose_pair && column.has_labels()))
        });
        let has_sentence_pair = self.those(Column::has_sentences).len() >= 2;
        let may_be_label = |index: usize| {
            let column = &self.columns[index];
            // A sentence in Thai has neither spaces nor a full stop.
            let is_ascii = column.has_share(50, |value, _| value.is_ascii());
            column.has_labels()
                || column.has_share(50, |_, shape| shape == Shape::Number)
                || (has_prose_pair && column.has_single_words())
                || (has_sentence_pair && is_ascii && column.has_no_sentence())
        };
        let has_header = self.columns.iter().any(|column| !column.name.is_empty());
        match text[..] {
            [first, second] => Some([first, second]),
            // Without a header, what follows a pair is usually its credits or a comment.
            [first, second, ..] if !has_header && !may_be_label(first) && !may_be_label(second) => {
                Some([first, second])
            }
            _ => None,
        }
    }

    /// The error for a file whose columns leave a doubt.
    fn describe(&self) -> String {
        let describe = |(index, column): (usize, &Column)| {
            let name =
                if column.name.is_empty() { String::new() } else { quoted([&column.name]) + " " };
            format!("{} {name}({})", index + 1, quoted([column.example()]))
        };
        let used = self.columns.iter().enumerate().filter(|(_, column)| !column.is_empty());
        let described: Vec<_> = used.take(MAX_DESCRIBED).map(describe).collect();
        let has_languages = self.those(|column| names::language(&column.name).is_some()).len() > 2;
        format!(
            "it is not clear which columns are the source and the target: it has {}; \
             name two with `columns`{}",
            described.join(", "),
            if has_languages { ", or with `source_lang` and `target_lang`" } else { "" }
        )
    }
}

/// For a note: the names of the columns that have values and were not chosen.
pub(super) fn ignored(columns: &[Column], chosen: [usize; 2]) -> String {
    let others = columns.iter().enumerate().filter(|(index, _)| !chosen.contains(index));
    let names = others.filter(|(_, column)| !column.is_empty()).map(|(_, column)| &column.name);
    match quoted(names) {
        names if names.is_empty() => names,
        names => format!(", and ignoring {names}"),
    }
}
