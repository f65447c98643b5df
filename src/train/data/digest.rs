//! A fingerprint of a corpus's text, to recognize it on resuming and in the cache.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::error::{Error, Result, require};
use crate::text::Corpus;

/// It depends only on the pairs and their order, and not on the files that they came in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::train) struct CorpusDigest {
    pub pairs: usize,
    pub(super) bytes: u64,
    hash: String,
}

impl CorpusDigest {
    /// Reads the corpus once, and also hands each pair to `visit`.
    pub fn of(corpus: &Corpus, mut visit: impl FnMut(&str, &str)) -> Result<Self> {
        let mut hash = Xxh3::new();
        let mut bytes = 0;
        let summary = corpus.for_each::<Error>(|source, target| {
            visit(source, target);
            for text in [source, target] {
                hash.update(text.as_bytes());
                // UTF-8 never has this byte, so it marks where a text ends.
                hash.update(&[0xff]);
                bytes += text.len() as u64;
            }
            Ok(())
        })?;
        let pairs = summary.pairs;
        let limit = u32::MAX as usize;
        require!(pairs > 0, "a corpus is empty; it needs at least one pair of sentences");
        require!(pairs <= limit, "a corpus has {pairs} pairs, and the limit is {limit}");
        Ok(Self { pairs, bytes, hash: format!("{:032x}", hash.digest128()) })
    }
}
