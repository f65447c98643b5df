//! What a user can say about decoding, and how that overrides what the model says.

use crate::error::{Result, require};
use crate::pretrained::{Generation, Length};
use crate::text::Tokenizer;

const MOST_OUTPUTS: usize = 64;

/// How to translate. Whatever is left `None` comes from the model's `generation_config.json`, and
/// failing that is as said here. The settings mean what those of `transformers` do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TranslateOptions {
    /// Put before each source, as T5 needs. This and the languages default to those that the model
    /// was trained with, and an empty prefix turns that one off.
    pub prefix: Option<String>,
    /// The sources' language, for M2M100 and NLLB.
    pub source_lang: Option<String>,
    /// The language to translate into, for M2M100, NLLB and multilingual Marian models.
    pub target_lang: Option<String>,
    /// The width of the search, up to 64. By default 1, which is greedy.
    pub beam: Option<usize>,
    /// The outputs to give for each text: a search's best, or that many samples. By default 1.
    pub n_best: Option<usize>,
    /// Outputs are ranked by log-probability over length to this power. By default 1.
    pub length_penalty: Option<f32>,
    /// The most tokens to generate, the end token included. By default it follows each source's length.
    pub max_length: Option<usize>,
    /// The tokens to generate before the end token is allowed.
    pub min_length: Option<usize>,
    /// Samples, with logits divided by this.
    pub temperature: Option<f32>,
    /// Samples among this many of the likeliest tokens, or for 0 among all. By default 50.
    pub top_k: Option<usize>,
    /// Samples among the fewest tokens that hold this share of the probability.
    pub top_p: Option<f32>,
    /// Makes sampling repeat itself, for the same texts in the same order. By default it does not.
    pub seed: Option<u64>,
    /// How many texts came in earlier calls. With it, a seed gives the same samples however the
    /// texts are divided among calls.
    pub texts_before: u64,
    /// Above 1, makes the tokens of the output so far, or of a prompt, less likely.
    pub repetition_penalty: Option<f32>,
    /// No run of this many tokens may come twice. Zero turns that off.
    pub no_repeat_ngram: Option<usize>,
    /// Words or phrases whose tokens may not be generated, besides those that the model bans.
    pub banned: Vec<String>,
    /// The token that every output starts with.
    pub forced_first: Option<String>,
    /// The token that ends an output that reaches `max_length`.
    pub forced_last: Option<String>,
    /// Text that every output starts with, and that the model goes on from.
    pub target_prefix: Option<String>,
    /// Translates each sentence of a text alone, and joins the results. A sentence that is too long
    /// for the model is split further. The prefixes and length limits apply to each sentence.
    pub split_sentences: bool,
    /// The most source tokens to work on at once. It trades memory for speed. By default 2,048.
    pub batch_tokens: Option<usize>,
}

impl TranslateOptions {
    pub(super) fn over(&self, model: &Generation, tokenizer: &Tokenizer) -> Result<Generation> {
        let n_best = self.n_best.unwrap_or(1);
        let asks_to_sample =
            self.temperature.is_some() || self.top_k.is_some() || self.top_p.is_some();
        let samples = asks_to_sample || (model.samples && self.beam.is_none());
        if samples && !asks_to_sample && model.beams > 1 {
            log::warn!(
                "wgformer does not honour num_beams = {} together with do_sample",
                model.beams
            );
        }
        let mut banned = model.banned.clone();
        for text in self.banned.iter().map(|text| text.trim()) {
            // Many vocabularies spell a word one way at the start of a text, and another after a space.
            banned.extend([
                tokenizer.encode_plain(text)?,
                tokenizer.encode_plain(&format!(" {text}"))?,
            ]);
            require!(!text.is_empty(), "a banned word is empty");
        }
        let token = |text: &Option<String>| {
            text.as_deref().map(|text| tokenizer.single_token(text)).transpose()
        };
        let generation = Generation {
            beams: self.beam.unwrap_or(if samples { 1 } else { model.beams.max(n_best) }),
            length_penalty: self.length_penalty.unwrap_or(model.length_penalty),
            samples,
            temperature: self.temperature.unwrap_or(model.temperature),
            top_k: self.top_k.unwrap_or(model.top_k),
            top_p: self.top_p.unwrap_or(model.top_p),
            repetition_penalty: self.repetition_penalty.unwrap_or(model.repetition_penalty),
            no_repeat_ngram: self.no_repeat_ngram.unwrap_or(model.no_repeat_ngram),
            banned,
            forced_first: token(&self.forced_first)?.or(model.forced_first),
            forced_last: token(&self.forced_last)?.or(model.forced_last),
            longest: self.max_length.map(Length::Generated).or(model.longest),
            shortest: self.min_length.map(Length::Generated).or(model.shortest),
            ..model.clone()
        };
        self.validate(&generation, n_best).map(|()| generation)
    }

    fn validate(&self, generation: &Generation, n_best: usize) -> Result<()> {
        let Generation {
            beams,
            samples,
            temperature,
            top_p,
            repetition_penalty,
            length_penalty,
            ..
        } = *generation;
        let counts = [
            ("n-best", n_best, MOST_OUTPUTS),
            ("beam", beams, MOST_OUTPUTS),
            ("max-length", self.max_length.unwrap_or(1), super::MAX_SENTENCE_TOKENS),
        ];
        for (name, count, limit) in counts {
            require!(
                (1..=limit).contains(&count),
                "{name} is {count}, but must be from 1 to {limit}"
            );
        }
        require!(
            !samples || beams == 1,
            "sampling and a beam search exclude each other; drop beam, or temperature, top-k and top-p"
        );
        require!(
            samples || n_best <= beams,
            "n-best is {n_best}, which needs a beam as wide; it is {beams}"
        );
        require!(
            !samples || (1e-4..=1e4).contains(&temperature),
            "temperature is {temperature}, but must be from 0.0001 to 10000; for no randomness, use beam 1"
        );
        require!(
            !samples || (top_p > 0.0 && top_p <= 1.0),
            "top-p is {top_p}, but must be above 0 and at most 1"
        );
        require!(
            (1e-3..=1e3).contains(&repetition_penalty),
            "repetition-penalty is {repetition_penalty}, but must be from 0.001 to 1000"
        );
        require!(
            length_penalty.abs() <= 10.0,
            "length-penalty is {length_penalty}, but must be from -10 to 10"
        );
        require!(
            self.min_length.zip(self.max_length).is_none_or(|(least, most)| least <= most),
            "min-length is above max-length"
        );
        Ok(())
    }
}
