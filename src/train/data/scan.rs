//! What the first reading of a corpus collects, so that later checks need not read it again.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::CorpusDigest;
use crate::error::Result;
use crate::text::Corpus;
use crate::train::objective::Pair;

const MAX_SAMPLE_PAIRS: usize = 20_000;
const MAX_SAMPLE_BYTES: usize = 2 << 20;

pub(in crate::train) struct CorpusScan {
    pub digest: CorpusDigest,
    /// The [`source_key`] of each pair.
    pub(super) sources: Vec<u64>,
    /// Evenly spaced pairs with their indices, from the first on. A small corpus is here whole.
    pub(super) sample: Vec<(usize, Pair)>,
}

impl CorpusScan {
    pub fn of(corpus: &Corpus) -> Result<Self> {
        let mut sources = Vec::new();
        let mut sample = Vec::new();
        let mut sample_bytes = 0;
        let mut stride = 1;
        let digest = CorpusDigest::of(corpus, |source, target| {
            let index = sources.len();
            sources.push(source_key(source));
            if index % stride != 0 {
                return;
            }
            sample.push((index, (source.to_owned(), target.to_owned())));
            sample_bytes += source.len() + target.len();
            if sample.len() > MAX_SAMPLE_PAIRS || sample_bytes > MAX_SAMPLE_BYTES {
                stride = stride.saturating_mul(2);
                sample.retain(|(index, _)| index % stride == 0);
                sample_bytes = sample.iter().map(|(_, pair)| pair.0.len() + pair.1.len()).sum();
            }
        })?;
        Ok(Self { digest, sources, sample })
    }

    pub fn first_pair(&self) -> &Pair {
        &self.sample[0].1
    }

    /// Warns if any of this validation corpus's sources is also in the training corpus.
    pub fn warn_of_overlap_with(&self, train: &Self) {
        let mut unseen: HashSet<_> = self.sources.iter().collect();
        train.sources.iter().for_each(|source| _ = unseen.remove(source));
        let seen = self.sources.iter().filter(|source| !unseen.contains(source)).count();
        if seen > 0 {
            log::warn!(
                "{seen} of the {} validation pairs have a source that is also in the training \
                 data, so the validation scores may be better than on new text",
                self.sources.len()
            );
        }
    }
}

/// A hash that is the same for texts that differ only in case, spacing or Unicode composition.
fn source_key(text: &str) -> u64 {
    let mut words = Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase();
    if !words.is_ascii() {
        words = words.nfc().collect();
    }
    xxh3_64(words.as_bytes())
}

#[test]
fn a_large_corpus_is_sampled_evenly() {
    let corpus: Corpus = (0..50_000).map(|number| (number.to_string(), "x")).collect();
    let indices = CorpusScan::of(&corpus).unwrap().sample.into_iter().map(|(index, _)| index);
    assert!(indices.eq((0..50_000).step_by(4)));
}
