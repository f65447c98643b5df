//! The decoding options, and how they override the model's generation config.

use serde::{Deserialize, Serialize};

use super::{BATCH_TOKENS, MAX_SENTENCE_TOKENS};
use crate::builders::builders;
use crate::error::{Error, Result, require};
use crate::pretrained::{GenerationConfig, Length};
use crate::text::{Glossary, Tokenizer};

/// The most beams, and the most outputs for one text.
const MAX_OUTPUTS: usize = 64;

/// How to translate. Whatever is left `None` comes from the model's `generation_config.json`, or
/// else has the default that is stated here. The settings mean what those of `transformers` do.
///
/// ```
/// let options = wgformer::TranslateOptions::default().beam(4).max_length(64);
/// assert_eq!(options.beam, Some(4));
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TranslateOptions {
    /// Put before each source, as T5 needs. This and the languages default to those that the model
    /// was trained with, and an empty prefix turns that one off.
    pub prefix: Option<String>,
    /// The sources' language, for M2M100 and NLLB.
    pub source_lang: Option<String>,
    /// The language to translate into, for M2M100, NLLB and multilingual Marian models.
    pub target_lang: Option<String>,
    /// The number of beams in a beam search, up to 64. By default 1, which is greedy decoding.
    pub beam: Option<usize>,
    /// The number of outputs for each text: the best of a beam search, or samples. By default 1.
    pub n_best: Option<usize>,
    /// Outputs are ranked by log-probability divided by length to this power. By default 1.
    pub length_penalty: Option<f32>,
    /// The most tokens to generate, the end token included (`max_new_tokens` in `transformers`). By
    /// default it follows each source's length.
    pub max_length: Option<usize>,
    /// The tokens to generate before the end token is allowed (`min_new_tokens`).
    pub min_length: Option<usize>,
    /// Turns sampling on, and divides the logits by this.
    pub temperature: Option<f32>,
    /// Turns sampling on, among this many of the likeliest tokens, or among all for 0. By default 50.
    pub top_k: Option<usize>,
    /// Turns sampling on, among the fewest tokens that have this much probability (nucleus sampling).
    pub top_p: Option<f32>,
    /// Makes sampling reproducible, for the same texts in the same order. By default it is random.
    pub seed: Option<u64>,
    /// How many texts came in earlier calls. With it, a seed gives the same samples however the
    /// texts are divided among calls.
    pub texts_before: u64,
    /// Above 1, makes the tokens of the output so far, or of a prompt, less likely.
    pub repetition_penalty: Option<f32>,
    /// No n-gram of this many tokens may occur twice. Zero turns that off.
    pub no_repeat_ngram: Option<usize>,
    /// Words or phrases whose tokens may not be generated, besides those that the model bans.
    pub banned: Vec<String>,
    /// The token that every output starts with.
    pub forced_first: Option<String>,
    /// The token that ends an output that reaches `max_length`.
    pub forced_last: Option<String>,
    /// Text that every output starts with, and that the model continues.
    pub target_prefix: Option<String>,
    /// Translates each sentence of a text alone, and joins the results. A sentence that is too long
    /// for the model is split further. The prefixes and length limits apply to each sentence.
    pub split_sentences: bool,
    /// Keeps tags, entities, placeholders such as `%s` and `{name}`, URLs and e-mail addresses. Each
    /// comes out once and unchanged, and tags go around the words that translate their contents. Block
    /// tags and line breaks divide a text into parts that are translated alone.
    pub keep_markup: bool,
    /// Terms and the translations that they must get. [`Translation::terms`](super::Translation::terms)
    /// says which were used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glossary: Option<Glossary>,
    /// The source tokens in a batch. More is faster and takes more memory. By default 2,048. Calls
    /// to one model share batches, which have the largest size that any call has asked for.
    pub batch_tokens: Option<usize>,
}

builders!(TranslateOptions {
    prefix: some into String,
    source_lang: some into String,
    target_lang: some into String,
    beam: some usize,
    n_best: some usize,
    length_penalty: some f32,
    max_length: some usize,
    min_length: some usize,
    temperature: some f32,
    top_k: some usize,
    top_p: some f32,
    seed: some u64,
    texts_before: u64,
    repetition_penalty: some f32,
    no_repeat_ngram: some usize,
    banned: Vec<String>,
    forced_first: some into String,
    forced_last: some into String,
    target_prefix: some into String,
    split_sentences: bool,
    keep_markup: bool,
    glossary: some Glossary,
    batch_tokens: some usize,
});

impl TranslateOptions {
    pub(super) fn batch_tokens_or_default(&self) -> usize {
        self.batch_tokens.unwrap_or(BATCH_TOKENS)
    }

    /// The model's generation config, with whatever these options set in place of its values.
    pub(super) fn apply_to(
        &self,
        model: &GenerationConfig,
        tokenizer: &Tokenizer,
    ) -> Result<GenerationConfig> {
        let n_best = self.n_best.unwrap_or(1);
        let asks_to_sample =
            self.temperature.is_some() || self.top_k.is_some() || self.top_p.is_some();
        let do_sample = asks_to_sample || (model.do_sample && self.beam.is_none());
        if do_sample && !asks_to_sample && model.num_beams > 1 {
            let num_beams = model.num_beams;
            log::warn!("wgformer ignores num_beams = {num_beams} together with do_sample");
        }
        let mut bad_words = model.bad_words.clone();
        for text in self.banned.iter().map(|text| text.trim()) {
            require!(!text.is_empty(), "a banned word is empty");
            warn_if_unspellable(tokenizer, "banned", text);
            // Many vocabularies have other tokens for a word after a space than at the start of a text.
            bad_words.push(tokenizer.encode_plain(text)?);
            bad_words.push(tokenizer.encode_plain(&format!(" {text}"))?);
        }
        let token_or = |text: &Option<String>, stored| match text {
            Some(text)
                if !tokenizer.has_token(text) && !tokenizer.unknown_spans(text).is_empty() =>
            {
                Err(Error::Setting(format!(
                    "the model's vocabulary cannot spell the forced token {text:?}"
                )))
            }
            Some(text) => tokenizer.single_token(text).map(Some),
            None => Ok(stored),
        };
        let config = GenerationConfig {
            num_beams: self.beam.unwrap_or(if do_sample { 1 } else { model.num_beams.max(n_best) }),
            length_penalty: self.length_penalty.unwrap_or(model.length_penalty),
            do_sample,
            temperature: self.temperature.unwrap_or(model.temperature),
            top_k: self.top_k.unwrap_or(model.top_k),
            top_p: self.top_p.unwrap_or(model.top_p),
            repetition_penalty: self.repetition_penalty.unwrap_or(model.repetition_penalty),
            no_repeat_ngram: self.no_repeat_ngram.unwrap_or(model.no_repeat_ngram),
            bad_words,
            forced_bos_token: token_or(&self.forced_first, model.forced_bos_token)?,
            forced_eos_token: token_or(&self.forced_last, model.forced_eos_token)?,
            max_length: self.max_length.map(Length::NewTokens).or(model.max_length),
            min_length: self.min_length.map(Length::NewTokens).or(model.min_length),
            ..model.clone()
        };
        self.validate(&config, n_best)?;
        Ok(config)
    }

    fn validate(&self, config: &GenerationConfig, n_best: usize) -> Result<()> {
        let GenerationConfig {
            num_beams,
            do_sample,
            temperature,
            top_p,
            repetition_penalty,
            length_penalty,
            ..
        } = *config;
        let counts = [
            ("n_best", n_best, MAX_OUTPUTS),
            ("beam", num_beams, MAX_OUTPUTS),
            ("max_length", self.max_length.unwrap_or(1), MAX_SENTENCE_TOKENS),
        ];
        for (name, count, limit) in counts {
            require!(
                (1..=limit).contains(&count),
                "`{name}` is {count}, but must be from 1 to {limit}"
            );
        }
        require!(self.batch_tokens != Some(0), "`batch_tokens` must be at least 1");
        require!(
            !do_sample || num_beams == 1,
            "sampling and beam search exclude each other; drop `beam`, or drop `temperature`, `top_k` and `top_p`"
        );
        require!(
            do_sample || n_best <= num_beams,
            "`n_best` is {n_best}, which needs as many beams; `beam` is {num_beams}"
        );
        require!(
            !self.split_sentences || n_best == 1,
            "`split_sentences` and `n_best` exclude each other"
        );
        require!(
            !do_sample || (1e-4..=1e4).contains(&temperature),
            "`temperature` is {temperature}, but must be from 0.0001 to 10000; for no randomness, set `beam` to 1 instead"
        );
        require!(
            !do_sample || (top_p > 0.0 && top_p <= 1.0),
            "`top_p` is {top_p}, but must be above 0 and at most 1"
        );
        require!(
            (1e-3..=1e3).contains(&repetition_penalty),
            "`repetition_penalty` is {repetition_penalty}, but must be from 0.001 to 1000"
        );
        require!(
            length_penalty.abs() <= 10.0,
            "`length_penalty` is {length_penalty}, but must be from -10 to 10"
        );
        require!(
            self.min_length.zip(self.max_length).is_none_or(|(min, max)| min <= max),
            "`min_length` is above `max_length`"
        );
        Ok(())
    }
}

pub(super) fn warn_if_unspellable(tokenizer: &Tokenizer, setting: &str, text: &str) {
    let unknown = tokenizer.distinct_unknown_spans(&[text]);
    if !unknown.is_empty() {
        log::warn!("`{setting}` has text that the model's vocabulary cannot spell: {unknown:?}");
    }
}
