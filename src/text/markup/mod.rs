//! Markup in a text: tags, entities, placeholders and addresses, which must survive translation.
//!
//! The model never sees any of it. [`syntax`] finds the markup, and [`segmentation`] divides the text
//! at block tags and line breaks. Each [`Segment`] is a plain text to translate, and a list of inline
//! codes. [`words`] and [`placement`] put those codes into its translation.

mod placement;
mod segment;
mod segmentation;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use segment::{Segment, Spelling, Term, TermKind, locate_terms};
pub(crate) use segmentation::{Chunk, Inline, split};
pub(crate) use syntax::{Kind, has_markup, partners, tokens};
pub(crate) use words::{Aligned, Escapes, word_ranges};
