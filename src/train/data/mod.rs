//! From corpora to the tokenizers and the examples that a run uses. The training corpus is streamed.

mod cache;
mod digest;
mod overlong;
mod scan;
mod split;
mod tokenizing;
mod unknown;

pub(super) use cache::{DataCache, NoCache};
pub(super) use digest::CorpusDigest;
pub use overlong::overlong_pairs;
pub(super) use scan::CorpusScan;
pub(super) use split::{HoldOut, SplitCorpus, SplitKind};
pub(super) use tokenizing::{Dataset, tokenize_validation};
