//! From texts and options to the tokens that a model is given.

use std::hash::{BuildHasher, RandomState};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Request, TranslateOptions, Translator, check_ids, check_sentence, longest_sentence};
use crate::error::{Error, Result, require};
use crate::pretrained::{Generation, Model, Prompt};
use crate::text::Tokenizers;
use crate::text::batching::Example;

/// With no encoder there is no source to follow, so a continuation's default limit is as for this many tokens.
const NOTIONAL_SOURCE: usize = 16;

pub(super) struct Job<'a> {
    model: &'a Model,
    options: &'a TranslateOptions,
    pub tokenizers: Tokenizers,
    pub generation: Generation,
    source_prefix: String,
    /// The tokens that every output is made to start with.
    pub target_prefix: Vec<u32>,
}

impl Translator {
    /// The tokens to train on: those that `score` reads under the stored prompt, of any length.
    pub(crate) fn examples(&self, pairs: &[(&str, &str)]) -> Result<Vec<Example>> {
        let (config, options) =
            (&self.model.network.transformer.config, TranslateOptions::default());
        require!(
            config.encoder.is_some(),
            "this model has no encoder, so it cannot be trained on pairs"
        );
        let job = Job::new(&self.model, &options)?;
        let (sources, targets): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let (sources, targets) =
            (job.unchecked_sources(&sources)?, job.tokenizers.target().encode(&targets)?);
        for ids in sources.iter().chain(&targets) {
            require!(!ids.is_empty(), "this model's tokenizer makes no tokens of one of the texts");
            check_ids(config, ids)?;
        }
        Ok(sources
            .into_iter()
            .zip(targets)
            .map(|(source, target)| Example { source, target })
            .collect())
    }
}

impl<'a> Job<'a> {
    pub fn new(model: &'a Model, options: &'a TranslateOptions) -> Result<Self> {
        let (mut tokenizers, stored) = (model.tokenizers.clone(), model.prompt.clone());
        let mut generation = options.over(&model.generation, tokenizers.target())?;
        let prompt = Prompt {
            prefix: options.prefix.clone().or(stored.prefix),
            source_lang: options.source_lang.clone().or(stored.source_lang),
            target_lang: options.target_lang.clone().or(stored.target_lang),
        };
        let source_prefix = prompt.apply(&mut tokenizers, &mut generation)?;
        let mut target_prefix = Vec::new();
        if let Some(text) = options.target_prefix.as_deref().filter(|text| !text.trim().is_empty())
        {
            target_prefix.extend(generation.forced_first.take());
            target_prefix.extend(tokenizers.target().encode_plain(text)?);
        }
        let forced: Vec<_> =
            [generation.forced_first, generation.forced_last].into_iter().flatten().collect();
        check_sentence(&model.network.transformer.config, 0, &forced)?;
        Ok(Self { model, options, tokenizers, generation, source_prefix, target_prefix })
    }

    pub fn sources(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        self.checked(self.unchecked_sources(texts)?)
    }

    pub fn unchecked_sources(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let prefix = &self.source_prefix;
        let texts: Vec<_> = texts.iter().map(|text| format!("{prefix}{text}")).collect();
        self.tokenizers.source.encode(&texts.iter().map(String::as_str).collect::<Vec<_>>())
    }

    pub fn targets(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        self.checked(self.tokenizers.target().encode(texts)?)
    }

    fn checked(&self, sentences: Vec<Vec<u32>>) -> Result<Vec<Vec<u32>>> {
        let config = &self.model.network.transformer.config;
        sentences
            .iter()
            .enumerate()
            .try_for_each(|(index, ids)| check_sentence(config, index, ids))?;
        Ok(sentences)
    }

    /// Each with the index of its text. A blank text has none, and a sampled one has one a sample.
    /// `place_of` maps that index to the place of the caller's text, of which it may be a part.
    pub fn requests(
        &self,
        texts: &[&str],
        place_of: impl Fn(usize) -> usize,
    ) -> Result<(Vec<usize>, Vec<Request>)> {
        let transformer = &self.model.network.transformer;
        let (config, generation) = (&transformer.config, &self.generation);
        let copies = if generation.samples { self.options.n_best.unwrap_or(1) } else { 1 };
        let seed = self.options.seed.unwrap_or(RandomState::new().hash_one(0));
        let mut requests = Vec::new();
        for (index, source) in self.sources(texts)?.into_iter().enumerate() {
            if texts[index].trim().is_empty() || source.is_empty() {
                continue;
            }
            let (source, mut given) = match config.encoder_layers() {
                0 => (Vec::new(), source),
                _ => (source, vec![transformer.start_token()]),
            };
            check_sentence(config, index, &self.target_prefix)?;
            given.extend(&self.target_prefix);
            // The last token generated is never read, so it needs no position.
            let Some(room) =
                (longest_sentence(config) + 1).checked_sub(given.len()).filter(|&room| room > 0)
            else {
                return Err(Error::TooLong {
                    index,
                    tokens: given.len(),
                    limit: longest_sentence(config),
                });
            };
            let least = generation.shortest.map_or(0, |shortest| shortest.generated(given.len()));
            let mut limit = generation
                .limit(if source.is_empty() { NOTIONAL_SOURCE } else { source.len() }, given.len());
            if generation.longest.is_none() {
                limit = limit.saturating_add(least);
            }
            let request = Request { source, given, least, limit: limit.clamp(1, room), seed: 0 };
            let place = self.options.texts_before.wrapping_add(place_of(index) as u64);
            let mut seeds =
                ChaCha8Rng::seed_from_u64(xxh3_64_with_seed(texts[index].as_bytes(), seed));
            seeds.set_stream(place);
            requests.extend(
                (0..copies).map(|_| (index, Request { seed: seeds.next_u32(), ..request.clone() })),
            );
        }
        Ok(requests.into_iter().unzip())
    }
}
