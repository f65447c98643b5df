//! Text processing on the CPU: corpora, documents, markup, tokenizing, batching, BLEU and chrF.

mod backend;
pub(crate) mod batching;
mod bleu;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod bootstrap;
mod chrf;
mod corpus;
// The web reads documents only as corpora.
#[cfg_attr(target_family = "wasm", allow(dead_code))]
mod documents;
mod glossary;
mod language;
mod language_tokens;
mod lines;
pub(crate) mod markup;
mod ngrams;
mod pretrained;
mod sentence_ends;
mod sentencepiece_model;
pub(crate) mod sentences;
mod template;
pub(crate) mod token_file;
mod tokenizer;
mod unknown;
mod vocabulary;

pub use bleu::{BleuTokenizer, bleu};
pub use chrf::chrf;
pub use corpus::{Corpus, CorpusOptions, CorpusSummary};
pub use documents::{Document, DocumentFormat};
pub use glossary::{Glossary, GlossaryTerm};
pub use language::language_tag;
pub(crate) use language::{is_single_language, same_language};
pub use lines::Lines;
pub(crate) use lines::is_blank;
pub(crate) use pretrained::{SMALL100_CODE, TOKENIZER_FILES, TokenizerFamily, TokenizerFiles};
pub(crate) use tokenizer::{END, SPECIAL_TOKENS, Segments, Tokenizer, Tokenizers};
pub use vocabulary::TokenizerKind;
pub(crate) use vocabulary::learn_tokenizers;
