//! Reads a vocabulary from `tokenizer.json`, or converts it from the older file formats.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::charsmap;
use super::family::TokenizerFamily::{Albert, Bart, Bert, Gpt2, T5};
use super::folder::{Folder, TOKENIZER};
use super::sentencepiece::ModelFile;
use crate::error::Result;

/// The default and the limit of T5's `extra_ids`, its number of sentinel tokens.
const SENTINELS: u64 = 100;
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
            Bert => "vocab.txt",
            Bart | Gpt2 => "vocab.json",
            T5 | Albert => "spiece.model",
            _ => TOKENIZER,
        };
        let name = if folder.has(TOKENIZER) || !folder.has(name) { TOKENIZER } else { name };
        let mut extra_special_tokens = sentinels(folder);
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
            "spiece.model" => {
                let file = ModelFile::read(folder, name)?;
                let pieces = file.pieces.iter().map(|piece| json!([piece.text, piece.score]));
                let sentinels = extra_special_tokens.iter().rev().map(|text| json!([text, 0.0]));
                let vocab: Value = pieces.chain(sentinels).collect();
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

/// T5's sentinel tokens, from `<extra_id_0>` up. Its vocabulary ends with them, in reverse order.
fn sentinels(folder: &Folder) -> Vec<String> {
    let count = folder.settings["extra_ids"].as_u64().unwrap_or(SENTINELS).min(MAX_SENTINELS);
    let count = if folder.family == T5 { count } else { 0 };
    (0..count).map(|index| format!("<extra_id_{index}>")).collect()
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
