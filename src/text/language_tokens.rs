//! The language tokens that tell M2M100, NLLB and mBART the source and target language.

use std::collections::BTreeMap;

use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) struct LanguageTokens {
    /// The token id of each language code.
    pub ids: BTreeMap<String, u32>,
    /// The EOS id.
    pub end: u32,
    /// NLLB's `legacy_behaviour` puts the language after the end token instead of first.
    pub comes_last: bool,
    /// Whether the target language is the decoder's start token, instead of its first output.
    pub starts_decoder: bool,
    /// The id of this side's language, once it is set.
    pub chosen: Option<u32>,
}

impl LanguageTokens {
    /// Looks up a code. The error names `setting` and suggests similar codes.
    pub fn id(&self, setting: &str, code: &str) -> Result<u32> {
        self.ids.get(code).copied().ok_or_else(|| {
            let start = code.to_lowercase();
            let shared = |known: &str| known.bytes().zip(start.bytes()).take_while(|(a, b)| a == b).count();
            let mut codes: Vec<_> = self.ids.keys().map(String::as_str).collect();
            codes.sort_by_key(|known| std::cmp::Reverse(shared(known)));
            let count = codes.len();
            let nearest = codes[..count.min(8)].join(", ");
            Error::Setting(format!(
                "`{setting}` is {code:?}, but must be one of this model's {count} codes, such as {nearest}"
            ))
        })
    }
}
