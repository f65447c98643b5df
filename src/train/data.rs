//! From corpora to the tokenizers and examples that a run uses. The training corpus is streamed.

use std::io::{self, Write};

use rand::SeedableRng;
use rand::seq::index;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Recipe;
use super::data_cache::DataCache;
use super::events::Listener;
use crate::error::{Error, Result, require};
use crate::infer::Translator;
use crate::text::batching::{Example, Lengths};
use crate::text::token_file::{TokenFile, TokenWriter};
use crate::text::{Corpus, Tokenizers, learn_tokenizers};

/// One pair in this many is set aside for validation, from scratch and in fine-tuning.
pub(super) const HELD_OUT_ONE_IN: [usize; 2] = [50, 20];
const MOST_HELD_OUT: usize = 1_000;
/// A tokenizer learns from about this much of a larger corpus, taken evenly from all of it.
const SAMPLED_PAIRS: usize = 200_000;
const SAMPLED_BYTES: u64 = 32 << 20;
/// The text that is tokenized at once, on all cores.
const CHUNK_BYTES: usize = 1 << 19;

pub(super) type Pair = (String, String);

/// What tells one corpus from another, whatever files its pairs came in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Digest {
    pub pairs: usize,
    bytes: u64,
    hash: String,
}

impl Digest {
    pub fn of(corpus: &Corpus) -> Result<Self> {
        let (mut hash, mut bytes) = (Xxh3::new(), 0);
        let summary = corpus.for_each::<Error>(|source, target| {
            for text in [source, target] {
                hash.update(text.as_bytes());
                // No text holds this byte, so it marks where one ends.
                hash.update(&[0xff]);
                bytes += text.len() as u64;
            }
            Ok(())
        })?;
        let (pairs, limit) = (summary.pairs, u32::MAX as usize);
        require!(pairs > 0, "a corpus is empty; it needs at least one pair of sentences");
        require!(pairs <= limit, "a corpus has {pairs} pairs, and the limit is {limit}");
        Ok(Self { pairs, bytes, hash: format!("{:032x}", hash.digest128()) })
    }
}

/// The training corpus, with the pairs that are set aside for validation marked.
pub(super) struct TrainingText<'a> {
    corpus: &'a Corpus,
    digest: &'a Digest,
    /// Sorted.
    held_out: Vec<usize>,
}

/// The training pairs as tokens.
pub(super) struct Data {
    pub tokens: TokenFile,
    pub lengths: Lengths,
    pub held_out: Vec<Pair>,
}

impl<'a> TrainingText<'a> {
    /// The split ignores the run's seed, so that runs on one corpus can be compared.
    pub fn new(corpus: &'a Corpus, digest: &'a Digest, hold_out_one_in: Option<usize>) -> Self {
        let count = hold_out_one_in.map_or(0, |share| (digest.pairs / share).min(MOST_HELD_OUT));
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        let mut held_out = index::sample(random, digest.pairs, count).into_vec();
        held_out.sort_unstable();
        Self { corpus, digest, held_out }
    }

    /// `visit` is also told each pair's place, and whether it is held out.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(usize, bool, Pair) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut index = 0;
        self.corpus.for_each(|source, target| {
            let is_held_out = self.held_out.binary_search(&index).is_ok();
            index += 1;
            visit(index - 1, is_held_out, (source.into(), target.into()))
        })?;
        if index != self.digest.pairs {
            return Err(
                Error::Setting("the training corpus changed while it was read".into()).into()
            );
        }
        Ok(())
    }

    pub fn learn_tokenizers(&self, recipe: &Recipe) -> Result<Tokenizers> {
        let by_bytes = self.digest.bytes.div_ceil(SAMPLED_BYTES) as usize;
        let (stride, mut sample) =
            (self.digest.pairs.div_ceil(SAMPLED_PAIRS).max(by_bytes), Vec::new());
        self.for_each::<Error>(|index, is_held_out, pair| {
            sample.extend((!is_held_out && index % stride == 0).then_some(pair));
            Ok(())
        })?;
        let (sources, targets): (Vec<_>, Vec<_>) = borrowed(&sample).into_iter().unzip();
        learn_tokenizers([&sources, &targets], recipe.tokenizers, |kind| {
            recipe.vocab_limit_of(kind)
        })
    }

    pub fn cached_tokenizers(
        &self,
        recipe: &Recipe,
        cache: &DataCache,
        listener: &mut Listener,
    ) -> Result<Tokenizers> {
        let kinds = recipe.tokenizers;
        let key = (
            self.digest,
            self.held_out.len(),
            kinds,
            kinds.map(|kind| recipe.vocab_limit_of(kind)),
        );
        let open = |path: &_| {
            let texts: Vec<String> = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
            Tokenizers::from_texts(&texts).ok()
        };
        cache.entry("json", &key, open, |file| {
            listener.working("learning the tokenizer", None);
            Ok(serde_json::to_writer(file, &self.learn_tokenizers(recipe)?.to_texts()?)?)
        })
    }

    /// Pairs with more than `limit` tokens on either side are dropped.
    pub fn tokenize(
        &self,
        model: &Translator,
        limit: usize,
        cache: &DataCache,
        listener: &mut Listener,
    ) -> Result<Data> {
        let key = (self.digest, self.held_out.len(), model.model.tokenizer_fingerprint()?, limit);
        let open = |path: &_| {
            let tokens = TokenFile::open(path)?;
            let held_out = serde_json::from_slice(tokens.note()).ok()?;
            Some(Data { lengths: Lengths::summing(tokens.lengths()), tokens, held_out })
        };
        let fill = |file: &mut dyn Write| self.write_tokens(file, model, limit, listener);
        let data = cache.entry("tokens", &key, open, fill)?;
        require!(
            data.tokens.pairs() > 0,
            "every training pair is longer than {limit} tokens; raise max-sentence-tokens or split the pairs"
        );
        warn_of_dropped(
            "training",
            self.digest.pairs - self.held_out.len(),
            data.tokens.pairs(),
            limit,
        );
        Ok(data)
    }

    /// The pairs that are held out become the file's note.
    fn write_tokens(
        &self,
        file: &mut dyn Write,
        model: &Translator,
        limit: usize,
        listener: &mut Listener,
    ) -> io::Result<()> {
        let mut writer = TokenWriter::new(file);
        let (mut held_out, mut chunk, mut bytes) = (Vec::new(), Vec::new(), 0);
        self.for_each::<io::Error>(|index, is_held_out, pair| {
            bytes += pair.0.len() + pair.1.len();
            if is_held_out { &mut held_out } else { &mut chunk }.push(pair);
            if bytes >= CHUNK_BYTES || index + 1 == self.digest.pairs {
                listener.working("tokenizing", Some(index as f64 / self.digest.pairs as f64));
                let examples = model.model.encode_pairs(&borrowed(&chunk))?;
                let mut kept = examples.iter().filter(|example| fits(example, limit));
                kept.try_for_each(|example| writer.push(example))?;
                (chunk, bytes) = (Vec::new(), 0);
            }
            Ok(())
        })?;
        writer.finish(&serde_json::to_vec(&held_out)?)
    }
}

pub(super) fn borrowed(pairs: &[Pair]) -> Vec<(&str, &str)> {
    pairs.iter().map(|(source, target)| (source.as_str(), target.as_str())).collect()
}

pub(super) fn fits(example: &Example, limit: usize) -> bool {
    example.lengths().iter().all(|&length| length <= limit)
}

pub(super) fn warn_of_dropped(purpose: &str, pairs: usize, kept: usize, limit: usize) {
    if kept < pairs {
        log::warn!(
            "dropped {} of {pairs} {purpose} pairs, which are longer than max-sentence-tokens ({limit})",
            pairs - kept
        );
    }
}
