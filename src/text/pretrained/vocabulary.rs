//! Reads a vocabulary from `tokenizer.json`, or converts it from the older file formats.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::family::TokenizerFamily::{Albert, Bart, Bert, Gpt2, MBart, MpNet, Pegasus, T5};
use super::folder::{Folder, TOKENIZER};
use super::sentencepiece::ModelFile;
use super::{charsmap, languages};
use crate::error::Result;

/// The limit of T5's `extra_ids`, its number of sentinel tokens.
const MAX_SENTINELS: u64 = 1 << 16;

pub(super) struct Vocabulary {
    /// The file that it came from.
    pub name: &'static str,
    /// A `tokenizer.json`, or at least its `model.vocab` and any `model.merges`.
    pub json: Value,
    /// The normaliser that applies SentencePiece's rules.
    pub charsmap: Option<Value>,
    /// Tokens that are special unless the settings list others.
    pub extra_special_tokens: Vec<String>,
}

impl Vocabulary {
    pub fn read(folder: &Folder) -> Result<Self> {
        let name = match folder.family {
            Bert | MpNet => "vocab.txt",
            Bart | Gpt2 => "vocab.json",
            T5 | Albert | Pegasus => "spiece.model",
            MBart => "sentencepiece.bpe.model",
            _ => TOKENIZER,
        };
        let name = if folder.has(TOKENIZER) || !folder.has(name) { TOKENIZER } else { name };
        let mut extra_special_tokens = match folder.family {
            MBart => languages::mbart_tokens(folder),
            _ => sentinels(folder),
        };
        let json = match name {
            "vocab.txt" => {
                let text = folder.files.text(name)?;
                let vocab: Value = text.lines().map(str::trim_end).zip(0u32..).collect();
                json!({"model": {"vocab": vocab}})
            }
            "vocab.json" => {
                let text = folder.files.text("merges.txt")?;
                let merges: Value =
                    text.lines().filter(|line| !line.starts_with("#version")).collect();
                json!({"model": {"vocab": folder.files.json::<Value>(name)?, "merges": merges}})
            }
            "spiece.model" | "sentencepiece.bpe.model" => {
                let file = ModelFile::read(folder, name)?;
                let vocab = sentencepiece_vocabulary(folder, &file, &extra_special_tokens);
                extra_special_tokens.extend(file.control_pieces());
                let map = BASE64_STANDARD.encode(file.charsmap());
                let normalizer = json!({"type": "Precompiled", "precompiled_charsmap": map});
                json!({"model": {"vocab": vocab}, "normalizer": normalizer})
            }
            _ => folder.files.json::<Map<_, _>>(name)?.into(),
        };
        let charsmap =
            find_charsmap(&json["normalizer"]).map_err(|error| folder.damaged(name, error))?;
        Ok(Self { name, json, charsmap, extra_special_tokens })
    }
}

/// The pieces of a SentencePiece model, with the tokens that the family puts before and after them.
fn sentencepiece_vocabulary(folder: &Folder, file: &ModelFile, extras: &[String]) -> Value {
    let texts = |texts: &[&str]| Vec::from_iter(texts.iter().map(|&text| text.to_owned()));
    // Each has the tokens that come first, the number of pieces that they replace, and those after.
    let (before, replaced, after) = match folder.family {
        MBart => {
            (texts(&["<s>", "<pad>", "</s>", "<unk>"]), 3, [extras, &texts(&["<mask>"])].concat())
        }
        Pegasus => (
            [&texts(&["<pad>", "</s>", "<mask_1>", "<mask_2>"]), &extras[1..]].concat(),
            2,
            Vec::new(),
        ),
        _ => (Vec::new(), 0, extras.iter().rev().cloned().collect()),
    };
    let special = |text: String| json!([text, 0.0]);
    let pieces = file.pieces.iter().skip(replaced).map(|piece| json!([piece.text, piece.score]));
    before.into_iter().map(special).chain(pieces).chain(after.into_iter().map(special)).collect()
}

/// The tokens that stand for masked text in pretraining, such as T5's `<extra_id_0>`.
pub(super) fn sentinels(folder: &Folder) -> Vec<String> {
    let count =
        |key: &str, default| folder.settings[key].as_u64().unwrap_or(default).min(MAX_SENTINELS);
    match folder.family {
        T5 => {
            let count = count("extra_ids", if folder.has_class("ByT5") { 125 } else { 100 });
            (0..count).map(|index| format!("<extra_id_{index}>")).collect()
        }
        Pegasus => {
            let unused = (2..count("offset", 103)).map(|index| format!("<unk_{index}>"));
            ["<mask_1>".into()].into_iter().chain(unused).collect()
        }
        _ => Vec::new(),
    }
}

fn find_charsmap(normalizer: &Value) -> tokenizers::Result<Option<Value>> {
    if let Some(steps) = normalizer["normalizers"].as_array() {
        let maps = steps.iter().map(find_charsmap).collect::<tokenizers::Result<Vec<_>>>()?;
        return Ok(maps.into_iter().flatten().next());
    }
    let map = BASE64_STANDARD.decode(normalizer["precompiled_charsmap"].as_str().unwrap_or(""))?;
    charsmap::check(&map)?;
    Ok((!map.is_empty()).then(|| normalizer.clone()))
}
