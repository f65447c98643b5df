//! Translation that keeps markup and uses a glossary's terms.
//!
//! A [`Draft`] holds a text as the model reads it: without tags, and with stand-ins and target terms
//! that the model is likely to copy. [`search`] decodes it. Where an output lacks a term, the search is
//! constrained: the output is cut at the word that attends to the source term, the term is forced
//! there, and the model continues. The same cross-attention, as an [`alignment`], then places the tags.

mod aligner;
mod alignment;
mod draft;
mod known_terms;
mod search;
#[cfg(test)]
mod tests;

pub(super) use aligner::Aligner;
pub(super) use draft::Draft;
pub(super) use search::translate;
