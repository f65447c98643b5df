//! The validation split: which pairs of the training corpus are held out.

use std::collections::HashSet;

use rand::SeedableRng;
use rand::seq::index;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::{CorpusDigest, CorpusScan};
use crate::error::{Error, Result};
use crate::text::Corpus;
use crate::train::objective::Pair;

/// The most sources that are held out.
const MAX_HELD_OUT: usize = 1_000;

/// How much of the training corpus is held out for validation.
#[derive(Clone, Copy)]
pub(in crate::train) enum HoldOut {
    Nothing,
    OneIn(usize),
}

impl HoldOut {
    pub const FROM_SCRATCH: Self = Self::OneIn(50);
    pub const FINE_TUNING: Self = Self::OneIn(20);
}

/// What the split keeps on one side. A checkpoint stores it, so that a resumed run keeps its split.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::train) enum SplitKind {
    /// Each pair by itself, so a repeated source can be on both sides. Only format 1 has this.
    #[default]
    ByPair,
    /// All pairs with the same source.
    BySource,
}

/// The training corpus, with the pairs that are held out for validation marked.
pub(in crate::train) struct SplitCorpus<'a> {
    pub corpus: &'a Corpus,
    pub digest: CorpusDigest,
    pub kind: SplitKind,
    /// The indices of the held-out pairs, in order.
    pub(super) held_out: Vec<usize>,
    /// The scan's sample, without the held-out pairs.
    pub(super) small_sample: Vec<Pair>,
}

impl<'a> SplitCorpus<'a> {
    pub fn new(corpus: &'a Corpus, scan: CorpusScan, hold_out: HoldOut, kind: SplitKind) -> Self {
        let CorpusScan { digest, sources, sample } = scan;
        let mut held_out = match (hold_out, kind) {
            (HoldOut::Nothing, _) => Vec::new(),
            (HoldOut::OneIn(share), SplitKind::ByPair) => draw(digest.pairs, digest.pairs / share),
            (HoldOut::OneIn(share), SplitKind::BySource) => draw_sources(&sources, share),
        };
        held_out.sort_unstable();
        let trained =
            sample.into_iter().filter(|(index, _)| held_out.binary_search(index).is_err());
        let small_sample = trained.map(|(_, pair)| pair).collect();
        Self { corpus, digest, kind, held_out, small_sample }
    }

    /// Identifies the text and its split, in the keys of the cache.
    pub(super) fn cache_key(&self) -> impl Serialize {
        (&self.digest, self.kind, &self.held_out)
    }

    /// Calls `visit` with each pair's index, whether it is held out, and the pair.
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
            let problem = "the training corpus changed while it was read";
            return Err(Error::Setting(problem.into()).into());
        }
        Ok(())
    }

    /// Whether a source in the scan's sample starts with `prefix`.
    pub fn has_source_with_prefix(&self, prefix: &str) -> bool {
        self.small_sample.iter().any(|(source, _)| source.starts_with(prefix))
    }

    /// The training pairs, thinned evenly to about `max_pairs` and `max_bytes` if there are more.
    pub fn sample(&self, max_pairs: usize, max_bytes: u64) -> Result<Vec<Pair>> {
        let stride_for_bytes = self.digest.bytes.div_ceil(max_bytes) as usize;
        let stride = self.digest.pairs.div_ceil(max_pairs).max(stride_for_bytes);
        let mut sample = Vec::new();
        self.for_each::<Error>(|index, is_held_out, pair| {
            sample.extend((!is_held_out && index % stride == 0).then_some(pair));
            Ok(())
        })?;
        Ok(sample)
    }
}

/// Draws `count` indices below `length`. It ignores the run's seed, so that runs on one corpus have
/// the same split and can be compared.
fn draw(length: usize, count: usize) -> Vec<usize> {
    let count = count.min(MAX_HELD_OUT).min(length);
    index::sample(&mut ChaCha8Rng::seed_from_u64(0), length, count).into_vec()
}

/// Draws one in `share` of the distinct sources, and returns the indices of all their pairs.
fn draw_sources(sources: &[u64], share: usize) -> Vec<usize> {
    let mut by_source = Vec::from_iter(0..sources.len() as u32);
    by_source.sort_unstable_by_key(|&index| (sources[index as usize], index));
    let groups = by_source.chunk_by(|&a, &b| sources[a as usize] == sources[b as usize]);
    let distinct = groups.clone().count();
    // A source so frequent that it alone would overfill the split stays in training.
    let candidates = groups.filter(|group| group.len() <= sources.len() / share);
    let mut first_pairs = Vec::from_iter(candidates.map(|group| group[0]));
    first_pairs.sort_unstable();
    let drawn = draw(first_pairs.len(), distinct / share).into_iter();
    let drawn: HashSet<_> = drawn.map(|index| sources[first_pairs[index] as usize]).collect();
    (0..sources.len()).filter(|&index| drawn.contains(&sources[index])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_out(sources: impl Iterator<Item = String>, kind: SplitKind) -> Vec<usize> {
        let corpus: Corpus = sources.map(|source| (source, "x")).collect();
        let scan = CorpusScan::of(&corpus).unwrap();
        SplitCorpus::new(&corpus, scan, HoldOut::FINE_TUNING, kind).held_out
    }

    #[test]
    fn all_pairs_of_a_source_are_on_one_side_however_it_is_written() {
        let spellings = ["café {}", "Café  {}", "cafe\u{301} {} "];
        let source =
            |index: usize| spellings[index / 200].replace("{}", &(index % 200).to_string());
        let indices = held_out((0..600).map(source), SplitKind::BySource);
        assert_eq!(indices.len(), 30);
        assert!(indices.iter().all(|index| indices.contains(&((index + 200) % 600))));
    }

    #[test]
    fn a_very_frequent_source_stays_in_training() {
        for position in 0..20 {
            let source = |index: usize| if index < 20 { index } else { position }.to_string();
            let indices = held_out((0..100).map(source), SplitKind::BySource);
            assert!(indices.len() == 1 && indices[0] != position);
        }
    }

    #[test]
    fn a_corpus_without_repeats_is_split_as_in_format_1() {
        let [old, new] = [SplitKind::ByPair, SplitKind::BySource]
            .map(|kind| held_out((0..500).map(|number| number.to_string()), kind));
        assert_eq!((old.len(), old), (25, new));
    }
}
