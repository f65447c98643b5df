//! Rewords the library's errors and logged messages for the command line.
//!
//! The library names a setting by its Rust field in backticks, and never names a flag or a command.
//! Here `` `max_memory` `` becomes `--max-memory`, and advice that names a command is added.

use std::error::Error as _;
use std::sync::OnceLock;

use wgformer::Error;

/// The settings whose flag is not the field's name with hyphens for underscores.
const RENAMED: [(&str, &str); 9] = [
    ("adapter", "device"),
    ("banned", "ban"),
    ("bleu_tokenizer", "tokenize"),
    ("forced_first", "force-first"),
    ("forced_last", "force-last"),
    ("learning_rate", "lr"),
    ("max_new_tokens", "max-length"),
    ("min_new_tokens", "min-length"),
    ("variants", "variant"),
];

/// A phrase of a library message, and the advice to add to a message that has the phrase.
const ADVICE: [(&str, &str); 4] = [
    ("computes wrong results", "`wgformer check` gives a report"),
    ("no operation has a variant", "`wgformer check` lists the variants"),
    ("not a list of results", "`wgformer bench --json` writes such a list"),
    ("tune again, or delete", "`wgformer tune` tunes"),
];

#[derive(Default)]
struct Rewording {
    /// The long flags of the subcommand that is running, without their hyphens.
    flags: Vec<String>,
    /// The user's arguments, which messages may repeat as file names.
    arguments: Vec<String>,
}

static REWORDING: OnceLock<Rewording> = OnceLock::new();

/// Records the flags of the subcommand that is about to run, and the arguments that it was given.
pub fn initialize(subcommand: &clap::Command) {
    let flags = subcommand.get_arguments().filter_map(clap::Arg::get_long).map(String::from);
    let arguments = std::env::args_os().map(|argument| {
        let argument = argument.to_string_lossy();
        let value = argument.strip_prefix("--").and_then(|flag| flag.split_once('='));
        value.map_or(&*argument, |(_, value)| value).to_owned()
    });
    REWORDING.get_or_init(|| Rewording { flags: flags.collect(), arguments: arguments.collect() });
}

pub fn reword_error(error: &Error) -> String {
    REWORDING.get_or_init(Rewording::default).error(error)
}

pub fn reword(message: &str) -> String {
    REWORDING.get_or_init(Rewording::default).message(message, &[])
}

impl Rewording {
    fn error(&self, error: &Error) -> String {
        let mut verbatim = Vec::from_iter(error.source().map(ToString::to_string));
        if let Error::File { path, .. } | Error::Write { path, .. } = error {
            verbatim.push(path.display().to_string());
        }
        self.message(&error.to_string(), &verbatim)
    }

    /// Copies the user's arguments, the texts in `verbatim` and anything in double quotes unchanged.
    fn message(&self, message: &str, verbatim: &[String]) -> String {
        // Only a text with a backtick or a quote could be misread. One that is nothing but quotes
        // or a setting's name cannot be told from the library's own words.
        let is_confusable = |text: &&String| text.contains(['`', '"']) && text.len() > 1;
        let verbatim: Vec<_> =
            verbatim.iter().chain(&self.arguments).filter(is_confusable).collect();
        let mut reworded = String::new();
        let mut advice = None;
        let mut rest = message;
        while let Some(first) = rest.chars().next() {
            let verbatim = verbatim.iter().filter(|text| rest.starts_with(text.as_str()));
            let length = verbatim.map(|text| text.len()).max().or_else(|| quoted_length(rest));
            if length.is_none()
                && let Some((flag, after)) = self.flag_at(rest)
            {
                reworded += &format!("--{flag}");
                rest = after;
                continue;
            }
            advice = advice.or(ADVICE.iter().find(|(phrase, _)| rest.starts_with(phrase)));
            let (copied, after) = rest.split_at(length.unwrap_or(first.len_utf8()));
            reworded += copied;
            rest = after;
        }
        match advice {
            Some((_, advice)) => format!("{reworded} ({advice})"),
            None => reworded,
        }
    }

    /// If `text` starts with a setting that this subcommand has a flag for: the flag, and the rest.
    fn flag_at<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let (field, rest) = text.strip_prefix('`')?.split_once('`')?;
        let renamed = RENAMED.iter().find(|(name, _)| *name == field);
        let flag = renamed.map_or_else(|| field.replace('_', "-"), |(_, flag)| (*flag).into());
        self.flags.contains(&flag).then_some((flag, rest))
    }
}

/// The length of the quotation that `text` starts with: a string as `{:?}` writes it, or serde's
/// complaint about a key of a file, such as "missing field `seed`".
fn quoted_length(text: &str) -> Option<usize> {
    if text.starts_with("field `") || text.starts_with("variant `") {
        return Some(text.find([')', ';']).unwrap_or(text.len()));
    }
    let mut characters = text.strip_prefix('"')?.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '"' => return Some(index + 2),
            '\\' => drop(characters.next()),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn reword_for(arguments: &[&str], message: &str) -> String {
        let flags = ["max-memory", "lr", "seed"].map(String::from).into();
        let arguments = arguments.iter().map(|&argument| argument.into()).collect();
        Rewording { flags, arguments }.message(message, &[])
    }

    #[test]
    fn a_setting_becomes_its_flag_if_the_command_has_one() {
        assert_eq!(
            reword_for(&[], "raise `max_memory`, or lower `learning_rate`; `beam` is é"),
            "raise --max-memory, or lower --lr; `beam` is é"
        );
    }

    #[test]
    fn quoted_text_file_names_and_json_keys_are_left_alone() {
        for text in [
            format!("no column {:?}", "a \"`seed`\" b\\"),
            "my `seed` file.tsv: it is empty".into(),
            "5\" disk/a.tsv: it is \"empty\"".into(),
            "it is wrong (unknown field `x`, expected `seed`)".into(),
        ] {
            let reworded =
                reword_for(&["my `seed` file.tsv", "5\" disk"], &format!("{text}; set `seed`"));
            assert_eq!(reworded, format!("{text}; set --seed"));
        }
    }

    #[test]
    fn advice_follows_the_librarys_words_and_not_the_users() {
        assert!(reword_for(&[], "naive computes wrong results").contains("wgformer check"));
        assert!(!reword_for(&[], "no column \"computes wrong results\"").contains("wgformer"));
    }

    #[test]
    fn every_renamed_flag_exists() {
        let command = crate::Arguments::command();
        let arguments = command.get_subcommands().flat_map(clap::Command::get_arguments);
        let flags: Vec<_> = arguments.filter_map(clap::Arg::get_long).collect();
        for (_, flag) in RENAMED {
            assert!(flags.contains(&flag), "{flag}");
        }
    }
}
