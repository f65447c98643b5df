//! ByT5's tokenizer, which has no vocabulary file: its tokens are the bytes of UTF-8 text.

use serde_json::{Value, json};

use super::folder::{CONFIG, Folder};
use crate::error::Result;
use crate::text::backend::parse_tokenizer_json;
use crate::text::template::Template;
use crate::text::tokenizer::{Conventions, FIRST_BYTE_ID, Tokenizer};

const SPECIAL_TOKENS: [&str; FIRST_BYTE_ID as usize] = ["<pad>", "</s>", "<unk>"];
const END: [u32; 1] = [1];

pub(super) fn byt5(folder: &Folder, sentinels: Vec<String>) -> Result<Tokenizer> {
    // A BPE model with no pieces falls back to bytes for every character.
    let bytes = (0..=u8::MAX).map(|byte| format!("<0x{byte:02X}>"));
    let vocab: Value =
        SPECIAL_TOKENS.map(String::from).into_iter().chain(bytes).zip(0u32..).collect();
    let json = json!({
        "model": {"type": "BPE", "vocab": vocab, "merges": [], "byte_fallback": true},
        "decoder": {"type": "ByteFallback"},
    });
    let damaged = |error| folder.damaged(CONFIG, error);
    let mut backend = parse_tokenizer_json(&json).map_err(damaged)?;
    backend.set_encode_special_tokens(folder.flag("split_special_tokens", false));
    let mut numbered = folder.added_tokens_by_id(&Value::Null)?;
    for (id, text) in (0..).zip(SPECIAL_TOKENS) {
        let stripping = tokenizers::AddedToken::from(text, true).lstrip(true).rstrip(true);
        numbered.entry(id).or_insert(stripping);
    }
    backend
        .add_tokens(folder.all_added_tokens(numbered.into_values(), sentinels))
        .map_err(damaged)?;
    Ok(Tokenizer {
        backend: backend.into(),
        sentencepiece: None,
        template: Template::new(&[], &END, &END, 0),
        conventions: Conventions::Bytes,
        languages: None,
        language_tags: Default::default(),
    })
}
