//! A model's input besides the text itself: a prefix, and the source and target language.

use serde::{Deserialize, Serialize};

use super::generation::GenerationConfig;
use crate::error::{Result, require};
use crate::text::Tokenizers;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prompt {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_lang: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_lang: Option<String>,
}

impl Prompt {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Sets the language tokens of the tokenizers and the forced first token, and returns the text
    /// to put before each source. A model without language tokens or tags ignores the languages:
    /// training stores them even if they only chose a corpus's columns.
    pub fn apply(
        &self,
        tokenizers: &mut Tokenizers,
        generation: &mut GenerationConfig,
    ) -> Result<String> {
        let [source, target] = [&self.source_lang, &self.target_lang].map(Option::as_deref);
        let language = tokenizers.set_languages(source, target)?;
        generation.forced_bos_token = language.or(generation.forced_bos_token);
        let prefix = self.prefix.clone().unwrap_or_default();
        if tokenizers.source.has_languages() {
            let first = generation.forced_bos_token;
            require!(
                first.is_some(),
                "this model knows many languages; choose one with `target_lang`"
            );
            tokenizers.set_target_language_token(first);
        } else if let Some(code) = target.filter(|_| tokenizers.source.has_language_marks()) {
            // A multilingual Marian model takes a tag at the start of the source.
            let tag = format!(">>{code}<<");
            require!(
                tokenizers.source.has_token(&tag),
                "this model has no tag for the `target_lang` {code:?}"
            );
            return Ok(format!("{tag} {prefix}"));
        }
        Ok(prefix)
    }
}
