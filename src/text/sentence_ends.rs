//! Decides whether a punctuation mark ends a sentence.
//!
//! A full stop also follows abbreviations, initials and German ordinals. There the next word
//! decides, since `The` or `Er` starts a sentence and a name or a noun may not.

/// Abbreviations that never end a sentence.
const NEVER_LAST: &str = "mr mrs ms dr prof gov rev capt lt sgt vs cf e.g i.e hr fr bzw vgl ggf \
    inkl exkl zzgl evtl sog gem z.b d.h mme mlle sra srta dra dott";
/// Abbreviations that may end a sentence. Initials, and words with no vowel, need no entry.
const ABBREVIATIONS: &str = "gen sen rep col inc co corp al approx dept ave est esp incl ph.d \
    jan feb apr aug sep sept oct okt nov dec dez ca abb abs mio mia allg bes eigtl insb insbes \
    ehem geb gest dipl ing einschl entspr urspr bzgl engl av ud sig aprox pág avda \
    ул им см просп пер тыс млн млрд руб стр проф";
/// Abbreviations before a number, and often ordinary words elsewhere.
const BEFORE_NUMBER: &str = "no nos fig figs eq sec vol art chap para op ref ext ed rs ver min max \
    mind tel kap anm aufl ziff tab mon tue wed thu fri sat sun mo di mi do sa so mar jun jul etc usw";
/// Words without a vowel that are not abbreviations with a full stop.
const UNITS: &str = "km kg cm mm mg ml mph kmh kwh ghz mhz pm tv hmm psst pdf";
/// Words that take a capital only at the start of a sentence.
const STARTERS: &str = "i you he she it we they the a an this that these those there here my your \
    his her its our their but and or so then now yet however if when while after before as because \
    what who why how where which in on at for with by from to of no not yes all some most many \
    everyone everything nobody nothing please let do does did is are was were can could would should \
    ich du er sie es wir ihr man der die das den dem ein eine einen dies diese dieser dieses mein \
    meine dein sein seine ihre unser unsere aber und oder doch dann danach da dort hier jetzt nun \
    heute gestern deshalb trotzdem außerdem auch wenn als weil wer wie wo warum im am auf bei mit \
    nach für von zu um nein ja nicht kein keine alle alles bitte ist sind hat kann";
/// Frequent words that identify the language.
const ENGLISH: &str =
    "the is are were of and he she it we they you this that have has with my said";
const GERMAN: &str =
    "der die das den dem ist sind war und ich er sie es wir nicht ein eine zum im am";
/// In German, a number after one of these is an ordinal: `am 3. Oktober`.
const BEFORE_ORDINAL: &str = "der die das den dem des am im ins ans zum zur vom beim ab bis seit \
    als und oder ein eine einen einem einer jeden jede jeder jedes mein meinem meinen meine meiner \
    sein seinem seinen seine seiner seines ihr ihrem ihren ihre ihrer ihres unser unserem unsere \
    dein deinem wurde in mit für auf nach vor von";
const DATE_WORDS: &str = "januar jänner februar märz april mai juni juli august september oktober \
    november dezember jan feb apr aug sep sept okt nov dez monday tuesday wednesday thursday friday \
    saturday sunday eastern central pacific";
const CLOSING_MARKS: [char; 10] = ['"', '\'', ')', ']', '”', '“', '’', '»', '«', '」'];

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|each| each == word)
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    English,
    German,
    Other,
}

/// What the whole text shows about the way that it is written.
pub(super) struct Style {
    language: Language,
    has_capitals: bool,
}

/// A place where a sentence may end.
pub(super) struct Candidate<'a> {
    /// The sentence so far, with any space after its punctuation.
    pub before: &'a str,
    pub after: &'a str,
    /// Whether the sentence so far starts with a lower-case letter.
    pub starts_in_lower_case: bool,
    /// Whether Unicode's rules also put a boundary here.
    pub is_unicode_boundary: bool,
}

/// The word after a candidate.
struct NextWord<'a> {
    text: &'a str,
    is_starter: bool,
}

impl<'a> NextWord<'a> {
    fn of(after: &'a str) -> Self {
        // Skip a quotation mark or a dash, and no further.
        let start = after.char_indices().take(5).find(|(_, each)| each.is_alphanumeric());
        let rest = start.map_or("", |(index, _)| &after[index..]);
        let (text, rest) =
            rest.split_at(rest.find(|each: char| !each.is_alphanumeric()).unwrap_or(rest.len()));
        let is_initial = text.len() == 1 && rest.starts_with('.');
        let is_acronym = text.len() > 1 && !text.contains(char::is_lowercase);
        Self { text, is_starter: !is_initial && !is_acronym && has(STARTERS, &text.to_lowercase()) }
    }

    /// `iPhone` is not.
    fn is_lower_case(&self) -> bool {
        self.text.starts_with(char::is_lowercase) && !self.text.contains(char::is_uppercase)
    }

    fn is_number(&self) -> bool {
        self.text.starts_with(char::is_numeric)
    }

    /// Whether it continues a date or a name, as `Mai`, `Monday` and `FC` do.
    fn continues_date(&self) -> bool {
        let is_acronym = self.text.len() > 1 && self.text.chars().all(char::is_uppercase);
        is_acronym || has(DATE_WORDS, &self.text.to_lowercase())
    }
}

impl Style {
    pub fn of(text: &str) -> Self {
        let words = text.split(|each: char| !each.is_alphabetic()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(200).map(str::to_lowercase).collect();
        let [english, german] =
            [ENGLISH, GERMAN].map(|list| words.iter().filter(|word| has(list, word)).count());
        let language = if 12 * english.max(german) < words.len().max(1) {
            Language::Other
        } else if english >= german {
            Language::English
        } else {
            Language::German
        };
        Self { language, has_capitals: text.contains(char::is_uppercase) }
    }

    pub fn ends_sentence(&self, candidate: &Candidate) -> bool {
        let before = candidate.before.trim_end();
        let next = NextWord::of(candidate.after);
        let is_known = self.language != Language::Other;
        if next.is_lower_case() {
            // Only a writer who starts sentences without capitals may be starting one here.
            let may_start =
                candidate.starts_in_lower_case && (next.is_starter || !self.has_capitals);
            if !(is_known && may_start) || before.ends_with(CLOSING_MARKS) || before.ends_with("..")
            {
                return false;
            }
        }
        if let Some(question) = before.strip_suffix([';', '\u{37e}']) {
            // The Greek question mark looks like a semicolon.
            return question.ends_with(|last| matches!(last, '\u{386}'..='\u{3ce}'));
        }
        if next.is_number() && !candidate.is_unicode_boundary && !is_known {
            return false;
        }
        match before.strip_suffix('.') {
            Some(sentence) => self.full_stop_ends(sentence, &next),
            None => candidate.is_unicode_boundary || !next.is_number(),
        }
    }

    /// `sentence` is the text before the full stop.
    fn full_stop_ends(&self, sentence: &str, next: &NextWord) -> bool {
        let rest = sentence.trim_end_matches(|each: char| each.is_alphanumeric() || each == '.');
        let word = &sentence[rest.len()..];
        let lower_case = word.to_lowercase();
        let previous = rest.trim_end().rsplit(' ').next().unwrap_or_default();
        // As in `z. B.`
        let spaced = format!("{}{lower_case}", previous.to_lowercase());
        if has(NEVER_LAST, &lower_case) || (previous.ends_with('.') && has(NEVER_LAST, &spaced)) {
            return false;
        }
        let is_digits = |part: &str| {
            (1..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_letter = |part: &str| {
            part.chars().count() == 1
                && part.starts_with(|each: char| each.is_lowercase() || each.is_uppercase())
        };
        let is_roman = word.len() > 1 && word.bytes().all(|byte| b"IVX".contains(&byte));
        let is_english = self.language == Language::English;
        let ends_anyway = if word.split('.').all(is_digits) {
            self.is_cardinal(rest, previous, word, next)
        } else if is_roman {
            is_english
        } else if word.split('.').all(is_letter) {
            let is_time = has("a.m p.m", &lower_case) && !next.continues_date();
            is_english && (is_time || (word == "I" && previous.starts_with(char::is_lowercase)))
        } else if is_abbreviation(word, &lower_case) {
            false
        } else {
            return !(next.is_number() && has(BEFORE_NUMBER, &lower_case));
        };
        (ends_anyway || next.is_starter) && !next.is_number()
    }

    /// Whether a number before a full stop is a plain number, and not an ordinal or a list's item.
    fn is_cardinal(&self, rest: &str, previous: &str, number: &str, next: &NextWord) -> bool {
        if rest.ends_with(": ") {
            return false;
        }
        match self.language {
            Language::English => true,
            Language::German => {
                // As in `Montag, 3. Woche`, `Bayerns 3. Tor` and `ist 1. Vorsitzender`.
                let is_ordinal = has(BEFORE_ORDINAL, &previous.to_lowercase())
                    || previous.ends_with([',', '.', '(', '-', '–', '/'])
                    || (previous.starts_with(char::is_uppercase) && previous.ends_with("ns"))
                    || (has("ist war", previous) && has("1 2 3", number));
                !is_ordinal && !next.continues_date()
            }
            Language::Other => number.len() > 2,
        }
    }
}

fn is_abbreviation(word: &str, lower_case: &str) -> bool {
    let is_consonant = |byte: u8| byte.is_ascii_lowercase() && !b"aeiouy".contains(&byte);
    let has_no_vowel = lower_case.bytes().all(is_consonant) && word.contains(char::is_lowercase);
    // `Goethestr.` is a street.
    has(ABBREVIATIONS, lower_case)
        || lower_case.ends_with("str")
        || (has_no_vowel && !has(UNITS, lower_case))
}
