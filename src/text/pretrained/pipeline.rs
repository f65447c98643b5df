//! The families that the `tokenizers` library splits. As in `transformers`, the files give only
//! the vocabulary: the steps around it come from the family and from `tokenizer_config.json`.

use serde_json::{Value, json};
use tokenizers::ModelWrapper;

use super::family::TokenizerFamily::{Albert, Bart, Bert, Generic, Gpt2, M2M100, Marian, T5};
use super::folder::{Folder, TOKENIZER};
use super::languages;
use super::special_tokens::Role;
use super::vocabulary::Vocabulary;
use crate::error::Result;
use crate::text::backend::{guarded, parse_library};
use crate::text::frame::Frame;
use crate::text::tokenizer::{Conventions, Tokenizer};

pub(super) fn tokenizer(folder: &Folder) -> Result<Tokenizer> {
    if !follows_family(folder) && !folder.has(TOKENIZER) {
        return Err(folder.unsupported_class());
    }
    let vocabulary = Vocabulary::read(folder)?;
    let damaged = |error| folder.damaged(vocabulary.name, error);
    let stands_alone = vocabulary.name == TOKENIZER && !follows_family(folder);
    let json = if stands_alone { vocabulary.json.clone() } else { steps(folder, &vocabulary) };
    let mut library = parse_library(&json).map_err(damaged)?;
    library.set_encode_special_tokens(folder.flag("split_special_tokens", false));
    if !stands_alone {
        let numbered = folder.numbered_tokens(&vocabulary.json["added_tokens"])?.into_values();
        let added = folder.all_added_tokens(numbered, vocabulary.extra_special_tokens);
        guarded(|| library.add_tokens(added)).map_err(damaged)?;
    }

    let id = |role| folder.special_id(&library, role);
    let frame = match folder.family {
        _ if stands_alone => guarded(|| Frame::of(&library)).map_err(damaged)?,
        Gpt2 if vocabulary.name == TOKENIZER => guarded(|| Frame::of(&library)).map_err(damaged)?,
        Gpt2 => {
            let id_if = |flag, role| folder.flag(flag, false).then(|| id(role)).transpose();
            let begin = id_if("add_bos_token", Role::Begin)?;
            let end = id_if("add_eos_token", Role::End)?;
            let between = [end.as_slice(), begin.as_slice()].concat();
            Frame::around(begin.as_slice(), &between, end.as_slice(), 1)
        }
        Bart => {
            let separator = id(Role::Separator)?;
            Frame::around(&[id(Role::Class)?], &[separator; 2], &[separator], 0)
        }
        Bert | Albert => {
            let separator = [id(Role::Separator)?];
            Frame::around(&[id(Role::Class)?], &separator, &separator, 1)
        }
        T5 | M2M100 | Marian | Generic => {
            Frame::around(&[], &[id(Role::End)?], &[id(Role::End)?], 0)
        }
    };
    let languages = (folder.family == M2M100 && !folder.is_generic())
        .then(|| languages::of_nllb(folder, &library));
    let is_bpe = matches!(library.get_model(), ModelWrapper::BPE(_));
    let joins_punctuation = folder.flag("clean_up_tokenization_spaces", false) && !is_bpe;
    Ok(Tokenizer {
        languages: languages.transpose()?,
        library: library.into(),
        segmenter: None,
        frame,
        conventions: Conventions::Transformers { joins_punctuation },
    })
}

/// A model may borrow another family's tokenizer, as multilingual BERTs do XLM-R's.
/// Its `tokenizer.json` is then taken as it stands.
fn follows_family(folder: &Folder) -> bool {
    let classes: &[_] = match folder.family {
        Bart => &["BartT", "RobertaT"],
        T5 => &["T5T"],
        Bert => &["BertT", "DistilBertT", "ElectraT", "MobileBertT"],
        Albert => &["AlbertT"],
        Gpt2 => &["GPT2T"],
        M2M100 | Marian => &["NllbT"],
        Generic => return false,
    };
    folder.class().is_none_or(|class| classes.iter().any(|start| class.starts_with(start)))
}

/// A `tokenizer.json` without its added tokens.
fn steps(folder: &Folder, vocabulary: &Vocabulary) -> Value {
    let Vocabulary { json: file, character_map, .. } = vocabulary;
    let (vocab, merges) = (&file["model"]["vocab"], &file["model"]["merges"]);
    let unknown = folder.special_text(Role::Unknown);
    let lowercase = folder.flag("do_lower_case", true);
    let step = |kind: &str| json!({"type": kind});
    let replace = |pattern, by| json!({"type": "Replace", "pattern": pattern, "content": by});
    let in_turn = |steps: Vec<Value>| json!({"type": "Sequence", "normalizers": steps});
    let marks_start = folder.family != Albert || folder.flag("add_prefix_space", true);
    let scheme = if marks_start { "always" } else { "never" };
    let marks = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme});
    let words = json!({"type": "Sequence", "pretokenizers": [step("WhitespaceSplit"), marks]});
    let unigram = |unknown: u32| json!({"type": "Unigram", "vocab": vocab, "unk_id": unknown});

    let [normalizer, pre_tokenizer, model, decoder] = match folder.family {
        Bart | Gpt2 => {
            let space = folder.flag("add_prefix_space", false);
            let bytes =
                json!({"type": "ByteLevel", "add_prefix_space": space, "trim_offsets": false});
            let model = json!({"type": "BPE", "vocab": vocab, "merges": merges});
            [Value::Null, bytes.clone(), model, bytes]
        }
        Bert => [
            json!({
                "type": "BertNormalizer",
                "clean_text": true,
                "handle_chinese_chars": folder.flag("tokenize_chinese_chars", true),
                "strip_accents": folder.settings["strip_accents"].as_bool(),
                "lowercase": lowercase,
            }),
            step("BertPreTokenizer"),
            json!({
                "type": "WordPiece",
                "vocab": vocab,
                "unk_token": unknown,
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
            }),
            json!({"type": "WordPiece", "prefix": "##", "cleanup": true}),
        ],
        T5 => [json!(character_map), words, unigram(2), marks],
        Albert => {
            let mut steps =
                ["``", "''"].map(|quote| replace(json!({"String": quote}), "\"")).to_vec();
            if !folder.flag("keep_accents", false) {
                steps.extend([step("NFKD"), step("StripAccents")]);
            }
            steps.extend(lowercase.then(|| step("Lowercase")));
            steps.extend(character_map.clone());
            [in_turn(steps), words, unigram(1), marks]
        }
        M2M100 | Marian | Generic => {
            let squeeze = replace(json!({"Regex": " {2,}"}), " ");
            let normalizer = character_map.clone().map(|map| in_turn(vec![map, squeeze]));
            let model = json!({"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": unknown, "fuse_unk": true});
            [json!(normalizer), marks.clone(), model, marks]
        }
    };
    json!({
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "model": model,
        "post_processor": file["post_processor"],
        "decoder": decoder,
    })
}
