//! The tokenizers that run on the `tokenizers` crate. As in `transformers` 5, the files give only
//! the vocabulary. The normalizer, pre-tokenizer and decoder come from the family and from
//! `tokenizer_config.json`.

use serde_json::{Value, json};
use tokenizers::ModelWrapper;

use super::family::TokenizerFamily::{
    Albert, Bart, Bert, Generic, Gpt2, M2M100, MBart, Marian, MpNet, Pegasus, T5, XlmRoberta,
};
use super::folder::{Folder, TOKENIZER};
use super::languages;
use super::special_tokens::Role;
use super::vocabulary::Vocabulary;
use crate::error::Result;
use crate::text::backend::{catch_panic, parse_tokenizer_json};
use crate::text::template::Template;
use crate::text::tokenizer::{Conventions, Tokenizer};

pub(super) fn tokenizer(folder: &Folder) -> Result<Tokenizer> {
    if !has_family_class(folder) && !folder.has(TOKENIZER) {
        return Err(folder.unsupported_class());
    }
    let vocabulary = Vocabulary::read(folder)?;
    let damaged = |error| folder.damaged(vocabulary.name, error);
    let uses_file_as_is = vocabulary.name == TOKENIZER && !has_family_class(folder);
    let json = if uses_file_as_is {
        vocabulary.json.clone()
    } else {
        family_pipeline(folder, &vocabulary)
    };
    let mut backend = parse_tokenizer_json(&json).map_err(damaged)?;
    backend.set_encode_special_tokens(folder.flag("split_special_tokens", false));
    if !uses_file_as_is {
        let numbered = folder.added_tokens_by_id(&vocabulary.json["added_tokens"])?.into_values();
        let added = folder.all_added_tokens(numbered, vocabulary.extra_special_tokens);
        catch_panic(|| backend.add_tokens(added)).map_err(damaged)?;
    }

    let id = |role| folder.special_id(&backend, role);
    let template = match folder.family {
        _ if uses_file_as_is => {
            catch_panic(|| Template::from_post_processor(&backend)).map_err(damaged)?
        }
        Gpt2 if vocabulary.name == TOKENIZER => {
            catch_panic(|| Template::from_post_processor(&backend)).map_err(damaged)?
        }
        Gpt2 => {
            let id_if = |flag, role| folder.flag(flag, false).then(|| id(role)).transpose();
            let begin = id_if("add_bos_token", Role::Bos)?;
            let end = id_if("add_eos_token", Role::Eos)?;
            let between = [end.as_slice(), begin.as_slice()].concat();
            Template::new(begin.as_slice(), &between, end.as_slice(), 1)
        }
        Bart | MpNet => {
            let separator = id(Role::Sep)?;
            Template::new(&[id(Role::Cls)?], &[separator; 2], &[separator], 0)
        }
        XlmRoberta => {
            let end = id(Role::Eos)?;
            Template::new(&[id(Role::Bos)?], &[end; 2], &[end], 0)
        }
        Bert | Albert => {
            let separator = [id(Role::Sep)?];
            Template::new(&[id(Role::Cls)?], &separator, &separator, 1)
        }
        Pegasus => Template::new(&[], &[], &[id(Role::Eos)?], 0),
        T5 | M2M100 | MBart | Marian | Generic => {
            Template::new(&[], &[id(Role::Eos)?], &[id(Role::Eos)?], 0)
        }
    };
    let languages = match folder.family {
        M2M100 if !folder.is_generic() => Some(languages::of_nllb(folder, &backend)?),
        MBart if !uses_file_as_is => Some(languages::of_mbart(folder, &backend)?),
        _ => None,
    };
    let is_bpe = matches!(backend.get_model(), ModelWrapper::BPE(_));
    let clean_up_spaces = folder.flag("clean_up_tokenization_spaces", false) && !is_bpe;
    Ok(Tokenizer {
        languages,
        language_tags: Default::default(),
        backend: backend.into(),
        sentencepiece: None,
        template,
        conventions: Conventions::Transformers { clean_up_spaces },
    })
}

/// Whether the tokenizer class belongs to the model's family. Some multilingual BERTs use XLM-R's
/// tokenizer, for example, and their `tokenizer.json` is then used as it is.
fn has_family_class(folder: &Folder) -> bool {
    let classes: &[_] = match folder.family {
        Bart => &["BartT", "RobertaT"],
        MBart => &["MBart"],
        Pegasus => &["PegasusT"],
        T5 => &["T5T", "MT5T"],
        Bert => &["BertT", "DistilBertT", "ElectraT", "MobileBertT"],
        Albert => &["AlbertT"],
        XlmRoberta => &["XLMRobertaT"],
        MpNet => &["MPNetT"],
        Gpt2 => &["GPT2T", "WhisperT"],
        M2M100 | Marian => &["NllbT"],
        Generic => return false,
    };
    folder.class().is_none_or(|class| classes.iter().any(|start| class.starts_with(start)))
}

/// The `tokenizer.json` that the family's class would build, without its added tokens.
fn family_pipeline(folder: &Folder, vocabulary: &Vocabulary) -> Value {
    let Vocabulary { json: file, charsmap, .. } = vocabulary;
    let (vocab, merges) = (&file["model"]["vocab"], &file["model"]["merges"]);
    let unknown = folder.special_text(Role::Unk);
    let lowercase = folder.flag("do_lower_case", true);
    let step = |kind: &str| json!({"type": kind});
    let replace = |pattern, by| json!({"type": "Replace", "pattern": pattern, "content": by});
    let sequence = |steps: Vec<Value>| json!({"type": "Sequence", "normalizers": steps});
    let adds_prefix_space =
        !matches!(folder.family, Albert | XlmRoberta) || folder.flag("add_prefix_space", true);
    let scheme = if adds_prefix_space { "always" } else { "never" };
    let metaspace = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme});
    let words = json!({"type": "Sequence", "pretokenizers": [step("WhitespaceSplit"), metaspace]});
    // `transformers` assumes the family's usual unknown id, but in MADLAD that id is `</s>`.
    let unigram = |usual_id: usize| {
        let id = vocab
            .as_array()
            .and_then(|pieces| pieces.iter().position(|piece| piece[0] == *unknown));
        json!({"type": "Unigram", "vocab": vocab, "unk_id": id.unwrap_or(usual_id)})
    };

    let [normalizer, pre_tokenizer, model, decoder] = match folder.family {
        Bart | Gpt2 => {
            let space = folder.flag("add_prefix_space", false);
            let bytes =
                json!({"type": "ByteLevel", "add_prefix_space": space, "trim_offsets": false});
            let model = json!({"type": "BPE", "vocab": vocab, "merges": merges});
            [Value::Null, bytes.clone(), model, bytes]
        }
        Bert | MpNet => [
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
        T5 => [json!(charsmap), words, unigram(2), metaspace],
        XlmRoberta => [json!(charsmap), words, unigram(3), metaspace],
        MBart => {
            let is_mbart50 = folder.has_class("MBart50");
            let strip = json!({"type": "Strip", "strip_left": false, "strip_right": true});
            let collapse_spaces =
                replace(json!({"Regex": " {2,}"}), if is_mbart50 { " " } else { "▁" });
            let steps = charsmap.iter().cloned().chain([strip, collapse_spaces]).collect();
            let splitter = if is_mbart50 { metaspace.clone() } else { words };
            [sequence(steps), splitter, unigram(3), metaspace]
        }
        Pegasus => {
            let first = charsmap.clone().unwrap_or_else(|| replace(json!({"String": "\n"}), " "));
            let steps = vec![first, replace(json!({"Regex": " {2,}"}), " ")];
            [sequence(steps), metaspace.clone(), unigram(105), metaspace]
        }
        Albert => {
            let mut steps =
                ["``", "''"].map(|quote| replace(json!({"String": quote}), "\"")).to_vec();
            if !folder.flag("keep_accents", false) {
                steps.extend([step("NFKD"), step("StripAccents")]);
            }
            steps.extend(lowercase.then(|| step("Lowercase")));
            steps.extend(charsmap.clone());
            [sequence(steps), words, unigram(1), metaspace]
        }
        M2M100 | Marian | Generic => {
            let collapse_spaces = replace(json!({"Regex": " {2,}"}), " ");
            let normalizer = charsmap.clone().map(|map| sequence(vec![map, collapse_spaces]));
            let model = json!({"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": unknown, "fuse_unk": true});
            [json!(normalizer), metaspace.clone(), model, metaspace]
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
