//! Text on the host: reading corpora, tokenizing, batching and scoring. Nothing here knows of a GPU.

pub(crate) mod batching;
mod bleu;
mod chrf;
mod corpus;
mod frame;
mod lines;
mod ngrams;
mod pretrained;
pub(crate) mod sentences;
mod small_file;
pub(crate) mod token_file;
mod tokenizer;
mod vocabulary;

pub use bleu::{BleuTokenizer, bleu};
pub use chrf::chrf;
pub use corpus::{Corpus, CorpusOptions, CorpusSummary};
pub use lines::Lines;
pub(crate) use lines::read_text;
pub(crate) use pretrained::{TOKENIZER_FILES, TokenizerFamily, TokenizerFiles, check_model_file};
pub use small_file::read_small_file;
pub(crate) use tokenizer::{END, SPECIAL_TOKENS, Segments, Tokenizer, Tokenizers};
pub use vocabulary::TokenizerKind;
pub(crate) use vocabulary::learn_tokenizers;
