//! Corpus BLEU (Papineni et al., 2002), with sacreBLEU's default settings.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::ngrams::{Overlap, is_space};

const MAX_ORDER: usize = 4;

/// How BLEU splits text into words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BleuTokenizer {
    /// WMT's standard, mteval-v13a, which splits punctuation from words.
    #[default]
    #[serde(rename = "13a")]
    Standard,
    /// Splits at spaces only, for text that is already tokenized.
    None,
    /// Like the standard one, and each Chinese character is a word.
    #[serde(rename = "zh")]
    Chinese,
    /// Every character is a word, for Japanese, Thai and other scripts without spaces.
    Char,
}

/// The BLEU of (hypothesis, reference) pairs, from 0 to 100. It equals sacreBLEU's with case kept
/// and exponential smoothing.
pub fn bleu<'a>(
    pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    tokenizer: BleuTokenizer,
) -> f64 {
    let counts =
        pairs.into_iter().map(|(hypothesis, reference)| counts(hypothesis, reference, tokenizer));
    score(&Overlap::totals(counts))
}

/// One pair's n-grams of each order.
pub(super) fn counts(
    hypothesis: &str,
    reference: &str,
    tokenizer: BleuTokenizer,
) -> [Overlap; MAX_ORDER] {
    let (hypothesis, reference) = (tokenizer.words(hypothesis), tokenizer.words(reference));
    std::array::from_fn(|order| Overlap::between(&hypothesis, &reference, order + 1))
}

pub(super) fn score(totals: &[Overlap; MAX_ORDER]) -> f64 {
    if totals[0].matched == 0 || totals[MAX_ORDER - 1].hypothesis == 0 {
        return 0.0;
    }
    // Smoothing: the first n-gram order with no match counts 1/2 match, the next 1/4, and so on.
    let mut smoothed_count = 1.0;
    let log_precisions = totals.map(|total| {
        if total.matched == 0 {
            smoothed_count /= 2.0;
        }
        ((total.matched as f64).max(smoothed_count) / total.hypothesis as f64).ln()
    });
    let log_brevity = (1.0 - totals[0].reference as f64 / totals[0].hypothesis as f64).min(0.0);
    100.0 * (log_brevity + log_precisions.iter().sum::<f64>() / MAX_ORDER as f64).exp()
}

impl BleuTokenizer {
    /// The default for these references. The standard tokenizer finds almost no words in a script
    /// without spaces, so Chinese gets [`Chinese`](Self::Chinese), and the other such scripts get
    /// [`Char`](Self::Char). Japanese is told from Chinese by its kana.
    pub(crate) fn suiting<'a>(references: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all = 0;
        let mut han = 0;
        let mut other_unspaced = 0;
        for character in references.into_iter().flat_map(str::chars) {
            all += 1;
            match character {
                '\u{4e00}'..='\u{9fff}' => han += 1,
                // Thai, Lao, Tibetan and Burmese; Khmer; hiragana; katakana in both widths.
                '\u{e00}'..='\u{109f}'
                | '\u{1780}'..='\u{17ff}'
                | '\u{3041}'..='\u{3096}'
                | '\u{30a1}'..='\u{30fa}'
                | '\u{ff66}'..='\u{ff9d}' => other_unspaced += 1,
                _ => {}
            }
        }
        if 4 * (han + other_unspaced) <= all {
            Self::Standard
        } else if 20 * other_unspaced > han {
            Self::Char
        } else {
            Self::Chinese
        }
    }

    fn words(self, text: &str) -> Vec<String> {
        let text = text.trim_end_matches(is_space);
        let spaced = match self {
            Self::None => text.into(),
            Self::Char => text.chars().flat_map(|each| [each, ' ']).collect(),
            Self::Standard => {
                let markup = [
                    ("<skipped>", ""),
                    ("-\n", ""),
                    ("&quot;", "\""),
                    ("&amp;", "&"),
                    ("&lt;", "<"),
                    ("&gt;", ">"),
                ];
                space_punctuation(
                    markup
                        .iter()
                        .fold(format!(" {text} "), |text, (from, to)| text.replace(from, to)),
                )
            }
            Self::Chinese => space_punctuation(
                CHINESE.replace_all(text.trim_start_matches(is_space), " $0 ").into(),
            ),
        };
        spaced.split(is_space).filter(|word| !word.is_empty()).map(String::from).collect()
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What sacreBLEU treats as Chinese. That includes U+2001 to U+2A6D and nothing past U+FFFF,
/// although its table means to say U+20000 to U+2A6D6.
static CHINESE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"[\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb",
        r"\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef]",
    ))
});

/// mteval-v13a's rules, in its order: ASCII symbols stand alone; so do a full stop and a comma,
/// except between digits; and so does a hyphen after a digit.
fn space_punctuation(text: String) -> String {
    static RULES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        [
            (pattern(r"[[:punct:]--['.,\-]]"), " $0 "),
            (pattern(r"([^0-9])([.,])"), "$1 $2 "),
            (pattern(r"([.,])([^0-9])"), " $1 $2"),
            (pattern(r"([0-9])-"), "$1 - "),
        ]
    });
    RULES.iter().fold(text, |text, (rule, spaced)| rule.replace_all(&text, *spaced).into())
}

#[cfg(test)]
mod tests {
    use super::BleuTokenizer::{self, Char, Chinese, Standard};

    #[test]
    fn the_default_tokenizer_suits_the_script() {
        let references = [
            ("A dog runs to 北京.", Standard),
            ("개가 공원에서 달린다.", Standard),
            ("一只狗在公园里跑。", Chinese),
            ("いぬがはしる。", Char),
            ("東京都知事選挙の投票率発表", Char),
            ("หมาวิ่งในสวน", Char),
            ("ឆ្កែរត់", Char),
        ];
        for (reference, expected) in references {
            assert_eq!(BleuTokenizer::suiting([reference]), expected, "{reference}");
        }
    }
}
