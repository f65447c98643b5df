//! Learns tokenizers from a corpus.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokenizers::models::TrainerWrapper;
use tokenizers::models::bpe::BpeTrainer;
use tokenizers::models::wordlevel::WordLevelTrainer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::fixed_length::FixedLength;
use tokenizers::pre_tokenizers::sequence::Sequence;

use super::backend::tokenizer_error;
use super::tokenizer::{END, SPECIAL_TOKENS, Tokenizer, Tokenizers, UNKNOWN};
use crate::error::{Result, require};

/// How text is split into tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TokenizerKind {
    /// Subwords learned by byte-pair encoding. It works on bytes, so no character is unknown.
    #[default]
    Bpe,
    /// Each character, spaces included.
    Chars,
    /// Whole words, split at white space.
    Words,
}

/// Subwords never cross from letters to digits or punctuation, and carry the space before them.
const BPE_SPLIT_PATTERN: &str = r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+|\s";

/// BPE learns from a longer word in chunks of this many bytes, because the trainer's time is
/// quadratic in the length of a word.
const MAX_TRAINING_WORD_BYTES: usize = 2_048;

impl TokenizerKind {
    /// A `tokenizer.json` with an empty vocabulary.
    fn untrained_json(self) -> Value {
        let split = |pattern| json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
        let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
        let lookup = json!({"type": "WordLevel", "vocab": {}, "unk_token": SPECIAL_TOKENS[UNKNOWN as usize]});
        let mut normalizers = vec![
            json!({"type": "NFC"}),
            json!({"type": "Strip", "strip_left": true, "strip_right": true}),
        ];
        let (pre_tokenizer, model, decoder) = match self {
            Self::Chars => (split(r"[\s\S]"), lookup, json!({"type": "Fuse"})),
            Self::Words => (json!({"type": "WhitespaceSplit"}), lookup, Value::Null),
            Self::Bpe => {
                // With a leading space, the first word gets the same tokens as it does elsewhere.
                normalizers.push(json!({"type": "Prepend", "prepend": " "}));
                let strip = json!({"type": "Strip", "content": " ", "start": 1, "stop": 0});
                (
                    json!({"type": "Sequence", "pretokenizers": [split(BPE_SPLIT_PATTERN), bytes]}),
                    json!({"type": "BPE", "vocab": {}, "merges": []}),
                    json!({"type": "Sequence", "decoders": [bytes, strip]}),
                )
            }
        };
        let normalizer = json!({"type": "Sequence", "normalizers": normalizers});
        json!({"version": "1.0", "normalizer": normalizer, "pre_tokenizer": pre_tokenizer, "model": model, "decoder": decoder})
    }

    /// Trains a tokenizer of at most `size` tokens. Returns its JSON, and its tokens by id.
    fn learn(self, texts: &[&str], size: usize) -> Result<(Value, Vec<String>)> {
        let min_size = SPECIAL_TOKENS.len() + if self == Self::Bpe { 256 } else { 1 };
        require!(
            size >= min_size,
            "`vocab_size` is {size}, but this tokenizer needs at least {min_size}"
        );
        let size = size - SPECIAL_TOKENS.len();
        let mut trainer: TrainerWrapper = if self == Self::Bpe {
            let every_byte = ByteLevel::alphabet().into_iter().collect();
            let builder = BpeTrainer::builder().show_progress(false).min_frequency(2);
            builder.vocab_size(size).initial_alphabet(every_byte).build().into()
        } else {
            WordLevelTrainer::builder()
                .show_progress(false)
                .vocab_size(size)
                .build()
                .map_err(tokenizer_error)?
                .into()
        };
        let mut tokenizer: tokenizers::Tokenizer =
            self.untrained_json().to_string().parse().map_err(tokenizer_error)?;
        let pre_tokenizer = tokenizer.get_pre_tokenizer().cloned();
        if self == Self::Bpe {
            let chunks = FixedLength::new(MAX_TRAINING_WORD_BYTES).into();
            let steps = pre_tokenizer.iter().cloned().chain([chunks]).collect();
            tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
        }
        tokenizer.train(&mut trainer, texts.iter()).map_err(tokenizer_error)?;
        tokenizer.with_pre_tokenizer(pre_tokenizer);
        let mut tokens: Vec<_> = tokenizer.get_vocab(false).into_iter().collect();
        tokens.sort_by_key(|&(_, id)| id);
        let json = serde_json::to_value(&tokenizer).map_err(tokenizer_error)?;
        Ok((json, tokens.into_iter().map(|(token, _)| token).collect()))
    }
}

/// Trains one tokenizer on both sides if they are of the same kind, and otherwise one on each.
/// They always share a vocabulary. `size` gives the largest vocabulary size for a kind.
pub(crate) fn learn_tokenizers(
    [sources, targets]: [&[&str]; 2],
    [source_kind, target_kind]: [TokenizerKind; 2],
    size: impl Fn(TokenizerKind) -> usize,
) -> Result<Tokenizers> {
    let learned = if source_kind == target_kind {
        vec![source_kind.learn(&[sources, targets].concat(), size(source_kind))?]
    } else {
        vec![
            source_kind.learn(sources, size(source_kind))?,
            target_kind.learn(targets, size(target_kind))?,
        ]
    };
    let mut seen = HashSet::new();
    let tokens = learned.iter().flat_map(|(_, tokens)| tokens.iter().map(String::as_str));
    let tokens = SPECIAL_TOKENS.into_iter().chain(tokens).filter(|token| seen.insert(*token));
    let vocabulary: Value = tokens.zip(0u32..).collect();

    let finish = |(json, _): &(Value, Vec<String>)| {
        let mut json = json.clone();
        json["model"]["vocab"] = vocabulary.clone();
        add_special_tokens(&mut json);
        Tokenizer::from_json(json.to_string().as_bytes()).map_err(tokenizer_error)
    };
    Ok(Tokenizers {
        source: finish(&learned[0])?,
        separate_target: learned.get(1).map(finish).transpose()?,
    })
}

impl Tokenizer {
    /// The `tokenizer.json` to export for one of our own models. It gains a padding token, and
    /// takes its decoder from `target`.
    pub fn for_export(&self, target: &Self, (padding, id): (&str, u32)) -> Result<Value> {
        let mut json = serde_json::to_value(&*self.backend).map_err(tokenizer_error)?;
        json["decoder"] =
            serde_json::to_value(target.backend.get_decoder()).map_err(tokenizer_error)?;
        // An added token that the vocabulary lacks gets the next id.
        if let Some(added) = json["added_tokens"].as_array_mut() {
            added.push(special_token((padding, id)));
        }
        Ok(json)
    }
}

fn special_token((token, id): (&str, u32)) -> Value {
    json!({"id": id, "content": token, "special": true, "normalized": false, "single_word": false, "lstrip": false, "rstrip": false})
}

/// Declares the special tokens, and adds a post-processor so that other programs append EOS too.
fn add_special_tokens(tokenizer: &mut Value) {
    tokenizer["added_tokens"] = SPECIAL_TOKENS.into_iter().zip(0u32..).map(special_token).collect();
    let end = SPECIAL_TOKENS[END as usize];
    let (text, ending) = (
        |id| json!({"Sequence": {"id": id, "type_id": 0}}),
        json!({"SpecialToken": {"id": end, "type_id": 0}}),
    );
    tokenizer["post_processor"] = json!({
        "type": "TemplateProcessing",
        "single": [text("A"), ending],
        "pair": [text("A"), text("B"), ending],
        "special_tokens": {end: {"id": end, "ids": [END], "tokens": [end]}},
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use unicode_normalization::UnicodeNormalization;

    use super::TokenizerKind::{Bpe, Chars, Words};
    use super::*;

    const ENGLISH: &[&str] =
        &["the cat sat on the mat", "the dog sat on the cat", "a café </s> for the dog"];
    const GERMAN: &[&str] =
        &["die Katze saß", "der Hund saß auf der Katze", "ein Café für den Hund"];

    fn learn(kinds: [TokenizerKind; 2]) -> Tokenizers {
        learn_tokenizers([ENGLISH, GERMAN], kinds, |_| 280).unwrap()
    }

    fn ids(tokenizer: &Tokenizer, text: &str) -> Vec<u32> {
        tokenizer.encode(&[text]).unwrap().remove(0)
    }

    #[test]
    fn every_kind_is_deterministic_and_round_trips_through_its_file() {
        for kind in [Bpe, Chars, Words] {
            let json = learn([kind; 2]).source.to_json().unwrap();
            assert_eq!(json, learn([kind; 2]).source.to_json().unwrap());
            let tokenizer = Tokenizer::from_json(json.as_bytes()).unwrap();
            assert!(tokenizer.vocab_size() <= 280);
            assert_eq!(
                tokenizer.decode(&ids(&tokenizer, " der Hund saß ")).unwrap(),
                "der Hund saß"
            );
            assert_eq!(ids(&tokenizer, "cafe\u{301}"), ids(&tokenizer, "café"));
            assert_eq!(ids(&tokenizer, "a </s> cat").iter().filter(|&&id| id == END).count(), 1);
            assert_eq!(ids(&tokenizer, " "), [END]);
        }
    }

    #[test]
    fn sides_that_split_differently_share_one_vocabulary() {
        let tokenizers = learn([Chars, Words]);
        assert_eq!(tokenizers.source.vocab_size(), tokenizers.target().vocab_size());
        assert_eq!(ids(&tokenizers.source, "the cat").len(), 8);
        let target = ids(tokenizers.target(), "der Vogel");
        assert_eq!(tokenizers.target().decode(&target).unwrap(), "der <unk>");
    }

    #[test]
    fn subwords_merge_what_is_frequent() {
        assert_eq!(ids(&learn([Bpe; 2]).source, "the").len(), 2);
    }

    /// Chunks make the time linear. Without them, merges would grow to half of this word.
    #[test]
    fn a_long_word_is_learned_in_chunks_and_encoded_whole() {
        let word = "a".repeat(50 * MAX_TRAINING_WORD_BYTES);
        let (json, tokens) = Bpe.learn(&[&word], 1_000).unwrap();
        assert_eq!(tokens.iter().map(String::len).max(), Some(MAX_TRAINING_WORD_BYTES));
        assert!(!json.to_string().contains("FixedLength"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn subwords_lose_nothing(text in "[a-z ▁<>/\t字😀é\u{301}.0-9]{0,30}") {
            let tokenizer = learn([Bpe; 2]).source;
            let expected: String = text.trim().nfc().collect();
            prop_assert_eq!(tokenizer.decode(&ids(&tokenizer, &text)).unwrap(), expected);
        }
    }
}
