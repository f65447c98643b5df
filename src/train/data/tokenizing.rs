//! Learns tokenizers from a corpus, and tokenizes it. Both results are cached.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

use super::{DataCache, SplitCorpus, SplitKind};
use crate::error::{Error, Result};
use crate::files::FileBytes;
use crate::pretrained::Model;
use crate::text::batching::{Batches, Example, Lengths};
use crate::text::token_file::{TokenFile, TokenWriter};
use crate::text::{Tokenizers, learn_tokenizers};
use crate::train::events::Listener;
use crate::train::objective::{Objective, Pair};
use crate::train::settings::Recipe;

/// A tokenizer learns from about this much of a larger corpus, sampled evenly from all of it.
const SAMPLED_PAIRS: usize = 200_000;
const SAMPLED_BYTES: u64 = 32 << 20;
/// The amount of text that is tokenized at once, in parallel.
const CHUNK_BYTES: usize = 1 << 19;

/// The tokenized training pairs.
pub(in crate::train) struct Dataset {
    pub tokens: TokenFile,
    pub lengths: Lengths,
}

impl Dataset {
    /// The batches that `seed` gives, after the first `drawn` pairs.
    pub fn batches<O: Objective>(&self, recipe: &Recipe, seed: u64, drawn: u64) -> Batches {
        Batches::new(self.tokens.pairs() as u32, recipe.batch_tokens, seed, drawn)
            .of_at_most(O::MAX_BATCH_EXAMPLES)
    }
}

impl SplitCorpus<'_> {
    pub(super) fn learn_tokenizers(&self, recipe: &Recipe) -> Result<Tokenizers> {
        let sample = self.sample(SAMPLED_PAIRS, SAMPLED_BYTES)?;
        let (sources, targets): (Vec<_>, Vec<_>) =
            sample.iter().map(|(source, target)| (source.as_str(), target.as_str())).unzip();
        learn_tokenizers([&sources, &targets], recipe.tokenizers, |kind| {
            recipe.vocab_limit_of(kind)
        })
    }

    pub fn cached_tokenizers(
        &self,
        recipe: &Recipe,
        cache: &impl DataCache,
        listener: &mut Listener,
    ) -> Result<Tokenizers> {
        let kinds = recipe.tokenizers;
        let limits = kinds.map(|kind| recipe.vocab_limit_of(kind));
        let key = (self.cache_key(), kinds, limits);
        let parse = |bytes: FileBytes| {
            let texts: Vec<String> = serde_json::from_slice(&bytes).ok()?;
            Tokenizers::from_texts(&texts).ok()
        };
        cache.get_or_fill("json", &key, parse, |file| {
            listener.working("learning the tokenizer", None);
            Ok(serde_json::to_writer(file, &self.learn_tokenizers(recipe)?.to_texts()?)?)
        })
    }

    /// Returns the training pairs as tokens, and the held-out pairs as text. Training pairs with
    /// more than `limit` tokens on either side are dropped.
    pub fn tokenize<O: Objective>(
        &self,
        model: &Arc<Model>,
        limit: usize,
        cache: &impl DataCache,
        listener: &mut Listener,
    ) -> Result<(Dataset, Vec<Pair>)> {
        let key = (O::TASK, self.cache_key(), model.tokenizer_fingerprint()?, limit);
        let parse = |bytes| {
            let tokens = TokenFile::from_bytes(bytes)?;
            let held_out: Vec<Pair> = serde_json::from_slice(tokens.note()).ok()?;
            Some((Dataset { lengths: Lengths::summing(tokens.lengths()), tokens }, held_out))
        };
        let fill = |file: &mut dyn Write| self.write_tokens::<O>(file, model, limit, listener);
        let (dataset, held_out) = cache.get_or_fill("tokens", &key, parse, fill)?;
        let kept = dataset.tokens.pairs();
        if kept == 0 {
            return Err(all_too_long("training", limit));
        }
        warn_of_dropped("training", self.digest.pairs - self.held_out.len(), kept, limit);
        Ok((dataset, held_out))
    }

    /// The held-out pairs are stored as JSON, in the token file's note.
    fn write_tokens<O: Objective>(
        &self,
        file: &mut dyn Write,
        model: &Arc<Model>,
        limit: usize,
        listener: &mut Listener,
    ) -> io::Result<()> {
        let mut writer = TokenWriter::new(file);
        let mut held_out = Vec::new();
        let mut chunk = Vec::new();
        let mut chunk_bytes = 0;
        self.for_each::<io::Error>(|index, is_held_out, pair| {
            chunk_bytes += pair.0.len() + pair.1.len();
            if is_held_out { &mut held_out } else { &mut chunk }.push(pair);
            if chunk_bytes >= CHUNK_BYTES || index + 1 == self.digest.pairs {
                listener.working("tokenizing", Some(index as f64 / self.digest.pairs as f64));
                let examples = O::tokenize(model, &chunk)?;
                let mut kept = examples.iter().filter(|example| fits(model, example, limit));
                kept.try_for_each(|example| writer.push(example))?;
                chunk.clear();
                chunk_bytes = 0;
            }
            Ok(())
        })?;
        if self.kind == SplitKind::BySource {
            // A repeated pair is validated once.
            let mut seen = HashSet::new();
            held_out.retain(|pair| seen.insert(pair.clone()));
        }
        writer.finish(&serde_json::to_vec(&held_out)?)
    }
}

/// Returns each pair with its tokens, and drops those with more than `limit` on either side. If
/// the caller chose the pairs (`is_required`), dropping all of them is an error.
pub(in crate::train) fn tokenize_validation<O: Objective>(
    model: &Arc<Model>,
    pairs: Vec<Pair>,
    limit: usize,
    is_required: bool,
) -> Result<Vec<(Pair, Example)>> {
    let count = pairs.len();
    let examples = O::tokenize(model, &pairs)?;
    let kept: Vec<_> = pairs
        .into_iter()
        .zip(examples)
        .filter(|(_, example)| fits(model, example, limit))
        .collect();
    if is_required && kept.is_empty() {
        return Err(all_too_long("validation", limit));
    }
    warn_of_dropped("validation", count, kept.len(), limit);
    Ok(kept)
}

fn fits(model: &Model, example: &Example, limit: usize) -> bool {
    let [source, target] = example.lengths();
    match model.network.transformer.config.encoder {
        Some(_) => source.max(target) <= limit,
        // The decoder reads both as one sequence, without its last token.
        None => source + target - 1 <= limit,
    }
}

fn all_too_long(purpose: &str, limit: usize) -> Error {
    Error::Setting(format!(
        "every {purpose} pair is longer than {limit} tokens; raise `max_sentence_tokens` or split \
         the pairs"
    ))
}

fn warn_of_dropped(purpose: &str, pairs: usize, kept: usize, limit: usize) {
    if kept < pairs {
        log::warn!(
            "dropped {} of {pairs} {purpose} pairs, which are longer than `max_sentence_tokens` \
             ({limit})",
            pairs - kept
        );
    }
}
