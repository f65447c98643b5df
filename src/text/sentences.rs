//! Splits a text into sentences, and joins their translations.
//!
//! The candidates for a boundary are those of Unicode's rules (UAX #29), and every space after a
//! full stop or the like. [`Style::ends_sentence`] then judges each.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::lines::is_blank;
use super::sentence_ends::{Candidate, Style};

const OPENING_MARKS: [char; 8] = ['“', '‘', '「', '『', '（', '《', '【', '〈'];
const CLAUSE_MARKS: [char; 7] = [',', ';', ':', '，', '；', '：', '、'];
/// Unicode's rules look far ahead after each full stop, so they are given this much at a time.
const WINDOW_BYTES: usize = 1 << 10;

/// Splits a text into trimmed sentences. A blank text has none.
pub(crate) fn split(text: &str) -> Vec<&str> {
    let style = Style::of(text);
    let mut sentences = Vec::new();
    let mut start = 0;
    // A boundary needs words on both sides, which `1. ` and a closing `[2]` are not.
    let last_letter = text.rfind(char::is_alphabetic).unwrap_or(0);
    let mut first_letter = text.find(char::is_alphabetic).unwrap_or(0);
    for (boundary, is_unicode_boundary) in candidates(text) {
        if !(first_letter + 1..=last_letter).contains(&boundary) {
            continue;
        }
        // In Chinese no space shows that a quotation mark belongs to what follows it.
        let before = text[start..boundary].trim_end_matches(OPENING_MARKS);
        let after = &text[start + before.len()..];
        let lacks_space = before.ends_with(|last: char| last.is_ascii_graphic())
            && !after.starts_with(is_written_without_spaces);
        let starts_in_lower_case = text[first_letter..].starts_with(char::is_lowercase);
        let candidate = Candidate { before, after, starts_in_lower_case, is_unicode_boundary };
        if !lacks_space && style.ends_sentence(&candidate) {
            sentences.push(before.trim());
            start += before.len();
            first_letter = start + after.find(char::is_alphabetic).unwrap_or(0);
        }
    }
    sentences.extend(Some(text[start..].trim()).filter(|rest| !is_blank(rest)));
    sentences
}

/// The byte position of each candidate, and whether Unicode's rules give it.
fn candidates(text: &str) -> BTreeMap<usize, bool> {
    static SPACE_AFTER_END: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[.!?;\u037e]["')\]”“’»«]*\s+"#).expect("the pattern is valid")
    });
    let spaces = SPACE_AFTER_END.find_iter(text).map(|found| found.end());
    // French puts a space before a closing mark, and a spaced ellipsis is `. . .`.
    let spaces =
        spaces.filter(|&end| !text[end..].starts_with(['.', '!', '?', ',', ';', ':', ')', '»']));
    let mut candidates: BTreeMap<_, _> = spaces.map(|end| (end, false)).collect();
    let mut start = 0;
    while start < text.len() {
        let end = text.ceil_char_boundary(start + WINDOW_BYTES);
        let inner = text[start..end].split_sentence_bound_indices().skip(1);
        let boundaries: Vec<_> = inner.map(|(index, _)| start + index).collect();
        candidates.extend(boundaries.iter().map(|&boundary| (boundary, true)));
        start = boundaries.last().copied().unwrap_or(end);
    }
    candidates
}

/// Chinese and Japanese, with their punctuation.
pub(super) fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
        | '\u{ff00}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// Cuts a trimmed sentence near its middle: after a clause, or else a word, or else a character.
pub(crate) fn halve(sentence: &str) -> Option<[&str; 2]> {
    let length = sentence.len();
    let middle = length / 2;
    let cuts = || sentence.grapheme_indices(true).skip(1).map(|(index, _)| index);
    let nearest = |suits: &dyn Fn(&str, &str) -> bool| {
        let central = cuts().filter(|index| index.abs_diff(middle) <= length / 4);
        let suitable = central.filter(|&index| suits(&sentence[..index], &sentence[index..]));
        suitable.min_by_key(|index| index.abs_diff(middle))
    };
    let is_gap = |after: &str| {
        after.starts_with(|next: char| next.is_whitespace() || is_written_without_spaces(next))
    };
    let cut = nearest(&|before, after| before.ends_with(CLAUSE_MARKS) && is_gap(after))
        .or_else(|| nearest(&|_, after| is_gap(after)))
        .or_else(|| cuts().min_by_key(|index| index.abs_diff(middle)))?;
    Some([sentence[..cut].trim(), sentence[cut..].trim()])
}

/// Joins sentences with a space, unless the script has none.
pub(crate) fn join<'a>(sentences: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::new();
    let mut gap = "";
    for sentence in sentences.into_iter().map(str::trim).filter(|sentence| !sentence.is_empty()) {
        text.extend([gap, sentence]);
        gap = gap_after(sentence);
    }
    text
}

/// A space, unless the text ends in a script that has none.
pub(crate) fn gap_after(text: &str) -> &'static str {
    let unquoted = text.trim_end_matches(['”', '’', '"', '…']);
    if unquoted.ends_with(is_written_without_spaces) { "" } else { " " }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_end_where_a_reader_would_end_them() {
        let texts = [
            "A dog runs.| Does it?| Yes!",
            "Dr. Smith met J. R. Jones of the U.S. Navy, e.g. at 3.30 p.m. Monday.| He left.",
            "1. Open the file.| 2. Save it.",
            "1.",
            "Er kam am 3. Oktober, z. B. Montag.| Das war 1990.| Gut.",
            "\"Really?\" she asked.| \"Yes.\"| See example.com/?Q=1 now. [2]",
            "你好。|“你是谁？”|他走了!|好",
            "Er rief: „Halt!“| Dann ging er.",
            "I said no.| He left.| See no. 5 in Fig. 2.| Tom said no.| Ann agreed.",
            "She is 25.| He is 30.| Tom is older.| The score was 3 to 1.| Fans went home.",
            "We chose plan B.| It worked.| So do I.| Tom knows John A. Smith.",
            "He lives in the U.S.| She works at Acme Inc.| They met on Main St.| It rained.",
            "We left at 5 p.m.| Tom stayed, e.g. The Times says.| 500 people came.| iPhones rang.",
            "It took 5 km.| Ann ran.| It was after World War II.| Prices rose, approx. 500 euros.",
            "i was there.| it was fun... really.| we saw dr. who.",
            "He waited... and left.| \"Go!\" he said; She went.",
            "- Where are you?| - Here.",
            "Sie ist 25.| Tom ist 30.| Es stand 3:1.| Fans jubelten beim 1. FC Köln.",
            "Zum 100. Geburtstag kam Friedrich II. Sohn von Heinrich am 3.10. Abend.| Er blieb.",
            "Das gilt gem. Paragraph 5 bzw. Art. 3, d. h. Sie zahlen ca. 5 Mio. Euro.| Wir nicht.",
            "Er wohnt in der Goethestr. 5.| Es kostet 3 Mrd.| Das ist viel.",
            "1. Datei öffnen.| 2. Speichern.",
            "Het kost 5 mln. Euro per jaar.",
            "O total, aprox. 500 reais, foi pago.",
            "Он живёт на просп. Мира давно.",
            "Πού είσαι;| Είμαι εδώ.",
            "घर बड़ा है।| बिल्ली सोती है।",
            "أين أنت؟| أنا هنا.",
        ];
        for marked in texts {
            let wanted: Vec<_> = marked.split('|').map(str::trim).collect();
            assert_eq!(split(&marked.replace('|', "")), wanted);
        }
        assert!(split(" \t\u{200b}").is_empty());
    }

    #[test]
    fn a_long_text_loses_no_boundary() {
        assert_eq!(split(&"Ein Bär läuft. ".repeat(500)), ["Ein Bär läuft."; 500]);
    }

    #[test]
    fn a_sentence_is_halved_at_the_best_place_near_its_middle() {
        assert_eq!(halve("one two, three four five"), Some(["one two,", "three four five"]));
        assert_eq!(halve("pay 1,000 today"), Some(["pay 1,000", "today"]));
        assert_eq!(halve("e\u{301}e\u{301}"), Some(["e\u{301}"; 2]));
        assert_eq!(halve("字"), None);
    }

    #[test]
    fn sentences_are_joined_as_their_script_joins_them() {
        assert_eq!(join(["Hallo.", "", " Gut. "]), "Hallo. Gut.");
        assert_eq!(join(["你好。", "“好！”", "Tom走了。"]), "你好。“好！”Tom走了。");
        assert_eq!(join(["안녕.", "네."]), "안녕. 네.");
    }
}
