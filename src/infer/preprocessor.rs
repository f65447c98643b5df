//! Turns texts and options into the token ids that a model reads, and into decoding requests.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::limits::{check_ids, check_sentence, check_target};
use super::options::warn_if_unspellable;
use super::{Request, TranslateOptions, longest_sentence};
use crate::error::{Error, Result, require};
use crate::model::ModelConfig;
use crate::pretrained::{GenerationConfig, Model, Prompt};
use crate::text::batching::Example;
use crate::text::{Tokenizers, is_blank, sentences};

/// The default length limit follows the source's length. A decoder-only model has no source, and
/// gets the limit of a source of this many tokens.
const DECODER_ONLY_SOURCE_LENGTH: usize = 16;

/// A model's tokenizers and generation config, with one call's options applied.
#[derive(Clone)]
pub(super) struct Preprocessor {
    pub model: Arc<Model>,
    pub options: TranslateOptions,
    pub tokenizers: Tokenizers,
    generation: Arc<GenerationConfig>,
    source_prefix: String,
    /// The decoder's first input.
    pub start_token: u32,
    /// The tokens that every output is forced to start with.
    pub target_prefix: Vec<u32>,
    /// The token that comes before any output's text, such as that of its language.
    first_token: Option<u32>,
}

impl Preprocessor {
    pub fn new(model: &Arc<Model>, options: &TranslateOptions) -> Result<Self> {
        let mut tokenizers = model.tokenizers.clone();
        let mut generation = options.apply_to(&model.generation, tokenizers.target())?;
        let prompt = model.resolve_prompt(Prompt {
            prefix: options.prefix.clone(),
            source_lang: options.source_lang.clone(),
            target_lang: options.target_lang.clone(),
        })?;
        let source_prefix = prompt.apply(&mut tokenizers, &mut generation)?;
        let language = generation.forced_bos_token.take_if(|_| tokenizers.starts_from_language());
        let start_token = language.unwrap_or(model.network.transformer.start_token());

        let forced = [generation.forced_bos_token, generation.forced_eos_token];
        check_ids(
            model.network.transformer.config.vocab_size,
            &Vec::from_iter(forced.into_iter().flatten()),
        )?;
        let preprocessor = Self {
            model: model.clone(),
            options: options.clone(),
            tokenizers,
            first_token: generation.forced_bos_token,
            generation: Arc::new(generation),
            source_prefix,
            start_token,
            target_prefix: Vec::new(),
        };
        match options.target_prefix.as_deref().filter(|text| !text.trim().is_empty()) {
            Some(text) => {
                warn_if_unspellable(preprocessor.tokenizers.target(), "target_prefix", text);
                preprocessor.with_target_prefix(text)
            }
            None => Ok(preprocessor),
        }
    }

    /// The same, with every output forced to start with `text`.
    pub fn with_target_prefix(&self, text: &str) -> Result<Self> {
        let mut target_prefix = Vec::from_iter(self.first_token);
        target_prefix.extend(self.tokenizers.target().encode_plain(text)?);
        let generation = GenerationConfig { forced_bos_token: None, ..(*self.generation).clone() };
        Ok(Self { target_prefix, generation: Arc::new(generation), ..self.clone() })
    }

    pub fn config(&self) -> &ModelConfig {
        &self.model.network.transformer.config
    }

    /// The token ids of each source with its prefix, however long it is.
    pub fn encode_sources(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let prefix = &self.source_prefix;
        let texts: Vec<_> = texts.iter().map(|text| format!("{prefix}{text}")).collect();
        self.tokenizers.source.encode(&texts.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// The token ids of each source. A source that the model cannot read is an error.
    pub fn sources(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        self.checked(self.encode_sources(texts)?, check_sentence)
    }

    /// The token ids of each target. A target that the model cannot read is an error.
    pub fn targets(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        self.checked(self.tokenizers.target().encode(texts)?, check_target)
    }

    fn checked(
        &self,
        sentences: Vec<Vec<u32>>,
        check: fn(&ModelConfig, usize, &[u32]) -> Result<()>,
    ) -> Result<Vec<Vec<u32>>> {
        for (index, ids) in sentences.iter().enumerate() {
            check(self.config(), index, ids)?;
        }
        Ok(sentences)
    }

    /// What the vocabulary cannot spell of `text` and its prefix.
    pub fn unknown_input(&self, text: &str) -> Vec<String> {
        self.tokenizers.source.distinct_unknown_spans(&[&format!("{}{text}", self.source_prefix)])
    }

    /// The requests of each text: one for each of its samples or, with `split_sentences`, for each
    /// of its sentences. A blank text has none. Each text comes with its index among the caller's.
    pub fn requests(&self, texts: &[(usize, &str)], streams: bool) -> Result<Vec<Vec<Request>>> {
        // Each piece is decoded alone, and comes with its text's place in `texts`.
        let mut pieces = Vec::new();
        for (place, &(index, text)) in texts.iter().enumerate() {
            pieces.extend(self.pieces(index, text)?.into_iter().map(|piece| (place, piece)));
        }
        let sources = self.encode_sources(&pieces.iter().map(|each| each.1).collect::<Vec<_>>())?;
        let mut requests = vec![Vec::new(); texts.len()];
        for ((place, piece), source) in pieces.into_iter().zip(sources) {
            requests[place].extend(self.samples(texts[place].0, piece, source)?);
        }
        // Only the first sample or sentence is streamed.
        for first in requests.iter_mut().filter_map(|requests| requests.first_mut()) {
            first.streams = streams;
        }
        Ok(requests)
    }

    /// The requests of one piece of the text at `index`, given its tokens: one, or one for each sample.
    pub fn samples(&self, index: usize, piece: &str, source: Vec<u32>) -> Result<Vec<Request>> {
        check_sentence(self.config(), index, &source)?;
        if is_blank(piece) || source.is_empty() {
            return Ok(Vec::new());
        }
        let request = self.request(index, source)?;
        // The seeds depend on the text and on its place, but not on the other texts.
        let seed = self.options.seed.unwrap_or_else(|| RandomState::new().hash_one(0));
        let mut seeds = ChaCha8Rng::seed_from_u64(xxh3_64_with_seed(piece.as_bytes(), seed));
        seeds.set_stream(self.options.texts_before.wrapping_add(index as u64));
        let count = if self.generation.do_sample { self.options.n_best.unwrap_or(1) } else { 1 };
        Ok((0..count).map(|_| Request { seed: seeds.next_u32(), ..request.clone() }).collect())
    }

    /// The request that continues this target prefix, which counts towards the length limits of
    /// `original`. `None` if the caller's limit, or the model's positions, leave no room.
    pub fn continuation(&self, original: &Self, source: &[u32]) -> Option<Request> {
        let mut request = self.request(0, source.to_vec()).ok()?;
        let forced = self.target_prefix.len().saturating_sub(original.target_prefix.len());
        if let Some(limit) = self.options.max_length {
            request.max_new_tokens = request.max_new_tokens.min(limit.saturating_sub(forced));
        }
        if self.options.min_length.is_some() {
            request.min_new_tokens = request.min_new_tokens.saturating_sub(forced);
        }
        Some(request).filter(|request| request.max_new_tokens > 0)
    }

    /// The number of tokens that the model reads of a request's text.
    pub fn input_tokens(&self, request: &Request) -> usize {
        match request.source.len() {
            0 => request.prompt.len() - self.target_prefix.len(),
            source_tokens => source_tokens,
        }
    }

    /// The whole text or, with `split_sentences`, its sentences.
    pub fn pieces<'a>(&self, index: usize, text: &'a str) -> Result<Vec<&'a str>> {
        if !self.options.split_sentences {
            return Ok(vec![text]);
        }
        require!(
            self.config().encoder.is_some(),
            "this model continues a text, so `split_sentences` does not apply to it"
        );
        let mut pieces = Vec::new();
        for sentence in sentences::split(text) {
            self.split_until_it_fits(index, sentence, &mut pieces)?;
        }
        Ok(pieces)
    }

    /// Adds a sentence to `pieces`, halving it until the model has positions for each part.
    fn split_until_it_fits<'a>(
        &self,
        index: usize,
        sentence: &'a str,
        pieces: &mut Vec<&'a str>,
    ) -> Result<()> {
        let tokens = self.encode_sources(&[sentence])?[0].len();
        let limit = longest_sentence(self.config());
        if tokens <= limit {
            pieces.push(sentence);
            return Ok(());
        }
        let halves = sentences::halve(sentence).ok_or(Error::TooLong { index, tokens, limit })?;
        halves.into_iter().try_for_each(|half| self.split_until_it_fits(index, half, pieces))
    }

    fn request(&self, index: usize, input: Vec<u32>) -> Result<Request> {
        let (source, mut prompt) = match self.config().encoder {
            Some(_) => (input, vec![self.start_token]),
            None => (Vec::new(), input),
        };
        prompt.extend(&self.target_prefix);
        let limit = longest_sentence(self.config());
        if prompt.len() > limit {
            return Err(Error::TooLong { index, tokens: prompt.len(), limit });
        }
        check_ids(self.config().vocab_size, &self.target_prefix)?;

        let generation = &self.generation;
        let min_new_tokens = generation.min_length.map_or(0, |min| min.new_tokens(prompt.len()));
        let max_new_tokens = match generation.max_length {
            Some(max) => max.new_tokens(prompt.len()),
            None => {
                let length =
                    if source.is_empty() { DECODER_ONLY_SOURCE_LENGTH } else { source.len() };
                generation.default_max_new_tokens(length).saturating_add(min_new_tokens)
            }
        };
        // The last generated token is never read, so it needs no position.
        let max_new_tokens = max_new_tokens.clamp(1, limit + 1 - prompt.len());
        Ok(Request {
            source: source.into(),
            prompt,
            min_new_tokens,
            max_new_tokens,
            seed: 0,
            config: generation.clone(),
            token_rules: None,
            batch_tokens: self.options.batch_tokens_or_default(),
            streams: false,
        })
    }
}

impl Model {
    /// Tokenizes training pairs exactly as inference will, with the stored prefix and languages.
    /// They may have any length.
    pub(crate) fn encode_pairs(self: &Arc<Self>, pairs: &[(&str, &str)]) -> Result<Vec<Example>> {
        let preprocessor = Preprocessor::new(self, &TranslateOptions::default())?;
        let config = preprocessor.config();
        let (sources, targets): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let sources = preprocessor.encode_sources(&sources)?;
        let mut targets = preprocessor.tokenizers.target().encode(&targets)?;
        // A decoder-only model's tokenizer adds no end token, and the model must learn to stop.
        if let Some(&end) = self.generation.eos_tokens.first().filter(|_| config.encoder.is_none())
        {
            targets.iter_mut().filter(|ids| ids.last() != Some(&end)).for_each(|ids| ids.push(end));
        }
        let source_vocab_size = config.source_vocab_size.unwrap_or(config.vocab_size);
        for (side, vocab_size) in [(&sources, source_vocab_size), (&targets, config.vocab_size)] {
            for ids in side {
                require!(
                    !ids.is_empty(),
                    "this model's tokenizer makes no tokens of one of the texts"
                );
                check_ids(vocab_size, ids)?;
            }
        }
        Ok(sources
            .into_iter()
            .zip(targets)
            .map(|(source, target)| Example { source, target })
            .collect())
    }
}
