//! Added and special tokens, which are matched whole before a text is split. Any of four files
//! may list them.

use std::collections::BTreeMap;

use serde_json::Value;
use tokenizers::AddedToken;

use super::family::TokenizerFamily::{
    Albert, Bart, Bert, Generic, Gpt2, M2M100, MBart, Marian, MpNet, Pegasus, T5, XlmRoberta,
};
use super::folder::{CONFIG, Folder};
use crate::error::Result;

/// The role of a special token. Its value is an index into [`ROLE_SETTINGS`].
#[derive(Clone, Copy)]
pub(super) enum Role {
    Bos = 0,
    Eos = 1,
    Unk = 2,
    Sep = 3,
    Cls = 5,
}

/// The keys that name each special token. New tokens take their ids in this order.
const ROLE_SETTINGS: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

/// A token is written as its text, or as an object with the text and how to match it.
fn parse(token: &Value, is_special: bool) -> Option<AddedToken> {
    let content = token.as_str().or(token["content"].as_str())?;
    let flag = |name: &str| token[name].as_bool();
    let is_special = is_special || flag("special") == Some(true);
    let token = AddedToken::from(content, is_special)
        .single_word(flag("single_word") == Some(true))
        .lstrip(flag("lstrip") == Some(true))
        .rstrip(flag("rstrip") == Some(true))
        .normalized(flag("normalized").unwrap_or(!is_special));
    Some(token)
}

impl Folder<'_> {
    fn token_in_role(&self, role: usize) -> Option<AddedToken> {
        const END_OF_TEXT: &str = "<|endoftext|>";
        let defaults = match self.family {
            Marian | T5 | Generic => ["", "</s>", "<unk>", "", "<pad>", "", ""],
            M2M100 if !self.is_nllb() => ["<s>", "</s>", "<unk>", "</s>", "<pad>", "", ""],
            MpNet => ["<s>", "</s>", "[UNK]", "</s>", "<pad>", "<s>", "<mask>"],
            Pegasus => ["", "</s>", "<unk>", "", "<pad>", "", "<mask_2>"],
            Bart | MBart | M2M100 | XlmRoberta => {
                ["<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"]
            }
            Bert => ["", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"],
            Albert => ["[CLS]", "[SEP]", "<unk>", "[SEP]", "<pad>", "[CLS]", "[MASK]"],
            Gpt2 => [END_OF_TEXT, END_OF_TEXT, END_OF_TEXT, "", "", "", ""],
        };
        let default = defaults[role].into();
        parse(self.settings.get(ROLE_SETTINGS[role]).unwrap_or(&default), true)
            .filter(|token| !token.content.is_empty())
    }

    pub fn special_text(&self, role: Role) -> String {
        self.token_in_role(role as usize).map(|token| token.content).unwrap_or_default()
    }

    pub fn special_id(&self, backend: &tokenizers::Tokenizer, role: Role) -> Result<u32> {
        let missing = || format!("its {} is not in the vocabulary", ROLE_SETTINGS[role as usize]);
        backend.token_to_id(&self.special_text(role)).ok_or_else(|| self.inconsistent(missing()))
    }

    /// The added tokens that have an explicit id. `in_file` is `added_tokens` in `tokenizer.json`.
    pub fn added_tokens_by_id(&self, in_file: &Value) -> Result<BTreeMap<u32, AddedToken>> {
        if let Some(listed) = self.settings["added_tokens_decoder"].as_object() {
            let entry = |(id, token): (&String, _)| Some((id.parse().ok()?, parse(token, false)?));
            let tokens: Option<_> = listed.iter().map(entry).collect();
            return tokens.ok_or_else(|| self.damaged(CONFIG, "see its added_tokens_decoder"));
        }
        let added: Option<BTreeMap<String, u32>> =
            self.files.json_if_present("added_tokens.json")?;
        let added =
            added.into_iter().flatten().map(|(text, id)| (id, AddedToken::from(text, false)));
        let entry = |token: &Value| Some((token["id"].as_u64()? as u32, parse(token, false)?));
        Ok(added.chain(in_file.as_array().into_iter().flatten().filter_map(entry)).collect())
    }

    /// The special tokens that the config lists without a role.
    pub fn extra_special_tokens(&self) -> Vec<AddedToken> {
        let lists = ["extra_special_tokens", "additional_special_tokens"];
        let listed = lists.iter().filter_map(|name| self.settings[name].as_array());
        listed.flatten().filter_map(|token| parse(token, true)).collect()
    }

    /// All added tokens, in the order of their ids: `numbered`, then the tokens that have a role,
    /// then the config's extra special tokens, or `default_extras` if it lists none. A token that
    /// is listed twice keeps its first place.
    pub fn all_added_tokens(
        &self,
        numbered: impl IntoIterator<Item = AddedToken>,
        default_extras: Vec<String>,
    ) -> Vec<AddedToken> {
        let mut extras = self.extra_special_tokens();
        if extras.is_empty() {
            extras = default_extras.into_iter().map(|text| AddedToken::from(text, true)).collect();
        }
        let with_roles = (0..ROLE_SETTINGS.len()).filter_map(|role| self.token_in_role(role));
        let mut tokens = Vec::<AddedToken>::new();
        let mut places = BTreeMap::new();
        for token in numbered.into_iter().chain(with_roles).chain(extras) {
            let place = *places.entry(token.content.clone()).or_insert(tokens.len());
            match tokens.get_mut(place) {
                Some(earlier) => earlier.special |= token.special,
                None => tokens.push(token),
            }
        }
        tokens
    }
}
