//! What a model is told besides the text: a prefix, and the languages.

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

    /// Tells the tokenizers and the search of the languages, and returns the text to put before
    /// each source. A model without language tokens ignores them, since they may be there only to
    /// choose from a corpus.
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
                "this model knows many languages; choose one with target-lang"
            );
            tokenizers.set_target_language_token(first);
        } else if let Some(code) = target.filter(|_| tokenizers.source.has_language_marks()) {
            // Multilingual Marian models are told at the start of the source.
            let mark = format!(">>{code}<<");
            require!(
                tokenizers.source.has_token(&mark),
                "this model has no token for the target-lang `{code}`"
            );
            return Ok(format!("{mark} {prefix}"));
        }
        Ok(prefix)
    }
}
