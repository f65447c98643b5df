//! Splits a text into sentences, and joins their translations.
//!
//! Unicode's sentence bounds (UAX #29) know no language, so they also fall after `Dr.` and `1.`.
//! A missed bound only gives the model two sentences at once, so doubtful ones are passed over.

use unicode_segmentation::UnicodeSegmentation;

/// Those that a capital or a number often follows. Letters with full stops, as in `U.S.`, need no entry.
const ABBREVIATIONS: &str = "mr mrs ms dr prof sr jr st mt gen gov sen rep rev capt col lt sgt \
    inc ltd co corp vs cf al no nos fig figs eq ch sec vol pp approx dept ave \
    jan feb apr aug sep sept oct nov dec hr fr nr bzw ca vgl ggf inkl evtl abb abs str mio mrd \
    mme mlle mm av sra srta dra ud dott sig ул им см";
const OPENING_MARKS: [char; 8] = ['“', '‘', '「', '『', '（', '《', '【', '〈'];
const CLAUSE_MARKS: [char; 7] = [',', ';', ':', '，', '；', '：', '、'];
/// Unicode's rules look far ahead after each full stop, so they are given this much at a time.
const WINDOW_BYTES: usize = 1 << 10;

/// Each is trimmed, and a blank text has none.
pub(crate) fn split(text: &str) -> Vec<&str> {
    let (mut sentences, mut start) = (Vec::new(), 0);
    // A bound needs words on both sides, which `1. ` and a closing `[2]` are not.
    let last_letter = text.rfind(char::is_alphabetic).unwrap_or(0);
    let mut first_letter = text.find(char::is_alphabetic).unwrap_or(0);
    for bound in bounds(text) {
        if !(first_letter + 1..=last_letter).contains(&bound) {
            continue;
        }
        // In Chinese no space shows that a quotation mark belongs to what follows it.
        let before = text[start..bound].trim_end_matches(OPENING_MARKS);
        let after = &text[start + before.len()..];
        if is_end(before, after) {
            sentences.push(before.trim());
            start += before.len();
            first_letter = start + after.find(char::is_alphabetic).unwrap_or(0);
        }
    }
    sentences.extend(Some(text[start..].trim()).filter(|rest| !rest.is_empty()));
    sentences
}

fn bounds(text: &str) -> Vec<usize> {
    let (mut bounds, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let end = text.ceil_char_boundary(start + WINDOW_BYTES);
        let inner = text[start..end].split_sentence_bound_indices().skip(1);
        bounds.extend(inner.map(|(index, _)| start + index));
        start = bounds.last().copied().filter(|&last| last > start).unwrap_or(end);
    }
    bounds
}

fn is_end(before: &str, after: &str) -> bool {
    let is_glued = before.ends_with(|last: char| last.is_ascii_graphic())
        && !after.starts_with(is_written_without_spaces);
    if is_glued || after.starts_with(char::is_lowercase) {
        return false;
    }
    let Some(sentence) = before.trim_end().strip_suffix('.') else { return true };
    let word = sentence.rsplit(|each: char| !each.is_alphanumeric() && each != '.').next();
    let word = word.unwrap_or_default();
    let is_initial =
        |part: &str| part.chars().count() == 1 && !part.starts_with(is_written_without_spaces);
    // As in German `am 3. Oktober`.
    let is_ordinal =
        (1..=2).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_digit());
    let lower_case = word.to_lowercase();
    let is_listed = ABBREVIATIONS.split_whitespace().any(|each| each == lower_case);
    !(word.split('.').all(is_initial) || is_ordinal || is_listed)
}

/// Chinese and Japanese, with their punctuation.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character, '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
        | '\u{ff00}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// Cuts a trimmed sentence near its middle: after a clause, or else a word, or else a character.
pub(crate) fn halve(sentence: &str) -> Option<[&str; 2]> {
    let (length, middle) = (sentence.len(), sentence.len() / 2);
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

/// With a space between sentences, unless the script has none.
pub(crate) fn join<'a>(sentences: impl IntoIterator<Item = &'a str>) -> String {
    let (mut text, mut gap) = (String::new(), "");
    for sentence in sentences.into_iter().map(str::trim).filter(|sentence| !sentence.is_empty()) {
        text.extend([gap, sentence]);
        let unquoted = sentence.trim_end_matches(['”', '’', '"', '…']);
        gap = if unquoted.ends_with(is_written_without_spaces) { "" } else { " " };
    }
    text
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
        ];
        for marked in texts {
            let wanted: Vec<_> = marked.split('|').map(str::trim).collect();
            assert_eq!(split(&marked.replace('|', "")), wanted);
        }
        assert!(split(" \t").is_empty());
    }

    #[test]
    fn a_long_text_loses_no_bound() {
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
