//! Tokenizes the texts of an embedder, a classifier or a reranker, as sentence-transformers does.

use rayon::prelude::*;

use super::limits::{check_ids, longest_sentence};
use crate::error::{Error, Result, require};
use crate::graph::PooledInput;
use crate::pretrained::{Model, SentenceSettings};
use crate::text::Segments;

/// One text, or a pair of texts, as the model reads it.
pub(crate) struct EncoderInput {
    pub tokens: Segments,
    /// The number of leading tokens that pooling leaves out.
    pub skipped: usize,
    /// The characters that the vocabulary cannot spell.
    pub unknown: Vec<String>,
}

impl EncoderInput {
    pub fn pooled(&self) -> PooledInput<'_> {
        let Segments { ids, segment_ids, .. } = &self.tokens;
        PooledInput { ids, segment_ids, skipped: self.skipped, label: 0 }
    }
}

impl Model {
    pub(super) fn sentence_settings(&self) -> &SentenceSettings {
        self.sentence.as_ref().expect("the model was loaded to embed or to classify")
    }

    /// The most tokens that it reads of one input, special ones included.
    pub fn max_input_tokens(&self) -> usize {
        let positions = longest_sentence(&self.network.transformer.config);
        self.sentence_settings().max_tokens.map_or(positions, |stated| stated.min(positions))
    }

    /// The text to put before each input: `prefix`, or the prompt of this name, or the model's own.
    pub fn input_prefix<'a>(
        &'a self,
        prefix: Option<&'a str>,
        prompt_name: Option<&str>,
    ) -> Result<&'a str> {
        let settings = self.sentence_settings();
        let Some(name) = prompt_name else {
            let own = self.prompt.prefix.as_deref().or(settings.default_prompt());
            return Ok(prefix.or(own).unwrap_or_default());
        };
        require!(prefix.is_none(), "give `prefix` or `prompt_name`, not both");
        settings.prompts.get(name).map(String::as_str).ok_or_else(|| {
            let names: Vec<_> = settings.prompts.keys().map(String::as_str).collect();
            Error::Setting(match names[..] {
                [] => "this model has no named prompts for `prompt_name`; set `prefix`".into(),
                _ => format!("`prompt_name` is {name:?}, and this model has {}", names.join(", ")),
            })
        })
    }

    /// The number of tokens that pooling leaves out of a text behind `prefix`.
    pub fn unpooled_tokens(&self, prefix: &str) -> Result<usize> {
        if !self.sentence_settings().skips_prompt || prefix.is_empty() {
            return Ok(0);
        }
        // The special token before the prompt counts as part of it, and the one after does not.
        let tokenizer = &self.tokenizers.source;
        let prefix = self.cased(prefix.into());
        let ids = tokenizer.encode_segments(&prefix, None, self.max_input_tokens())?.ids;
        let ends_in_special = ids.last() != tokenizer.encode_plain(&prefix)?.last();
        Ok(ids.len().saturating_sub(ends_in_special.into()))
    }

    /// Tokenizes each text behind `prefix`, and truncates it to the model's limit.
    pub fn encode_texts(
        &self,
        texts: &[impl AsRef<str>],
        prefix: &str,
    ) -> Result<Vec<EncoderInput>> {
        self.encode_inputs(texts.iter().map(|text| (text.as_ref(), None)).collect(), prefix)
    }

    /// The same for inputs of two segments.
    pub fn encode_text_pairs(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        prefix: &str,
    ) -> Result<Vec<EncoderInput>> {
        let texts = pairs.iter().map(|(first, second)| (first.as_ref(), Some(second.as_ref())));
        self.encode_inputs(texts.collect(), prefix)
    }

    fn cased(&self, text: String) -> String {
        if self.sentence_settings().lowercases { text.to_lowercase() } else { text }
    }

    fn encode_inputs(
        &self,
        texts: Vec<(&str, Option<&str>)>,
        prefix: &str,
    ) -> Result<Vec<EncoderInput>> {
        let config = &self.network.transformer.config;
        let tokenizer = &self.tokenizers.source;
        let limit = self.max_input_tokens();
        let unpooled_tokens = self.unpooled_tokens(prefix)?;
        let last_segment =
            config.encoder.map_or(0, |stack| stack.segments.saturating_sub(1)) as u32;
        let encode = |(first, second): (&str, Option<&str>)| {
            let first = self.cased(format!("{prefix}{first}"));
            let second = second.map(|text| self.cased(text.into()));
            let mut tokens = tokenizer.encode_segments(&first, second.as_deref(), limit)?;
            check_ids(config.source_vocab_size.unwrap_or(config.vocab_size), &tokens.ids)?;
            require!(!tokens.ids.is_empty(), "the text {first:?} has no tokens");
            tokens.segment_ids.iter_mut().for_each(|id| *id = last_segment.min(*id));
            let skipped = unpooled_tokens.min(tokens.ids.len() - 1);
            let unknown =
                tokenizer.distinct_unknown_spans(&[&first, second.as_deref().unwrap_or("")]);
            Ok(EncoderInput { tokens, skipped, unknown })
        };
        texts.into_par_iter().map(encode).collect()
    }
}
