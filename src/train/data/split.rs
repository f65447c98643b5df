//! The validation split: which pairs of the training corpus are held out.

use rand::SeedableRng;
use rand::seq::index;
use rand_chacha::ChaCha8Rng;

use super::CorpusDigest;
use crate::error::{Error, Result};
use crate::text::Corpus;
use crate::train::objective::Pair;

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

/// The training corpus, with the pairs that are held out for validation marked.
pub(in crate::train) struct SplitCorpus<'a> {
    corpus: &'a Corpus,
    pub(super) digest: &'a CorpusDigest,
    /// The indices of the held-out pairs, in order.
    pub(super) held_out: Vec<usize>,
}

impl<'a> SplitCorpus<'a> {
    /// The split ignores the run's seed, so that runs on one corpus can be compared.
    pub fn new(corpus: &'a Corpus, digest: &'a CorpusDigest, hold_out: HoldOut) -> Self {
        let count = match hold_out {
            HoldOut::Nothing => 0,
            HoldOut::OneIn(share) => (digest.pairs / share).min(MAX_HELD_OUT),
        };
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        let mut held_out = index::sample(random, digest.pairs, count).into_vec();
        held_out.sort_unstable();
        Self { corpus, digest, held_out }
    }

    /// The number of pairs, the held-out ones included.
    pub fn pairs(&self) -> usize {
        self.digest.pairs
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
