//! Reads corpora from files.
//!
//! Each format is read in two steps. `detect_layout` runs once. It works out the separator, the
//! columns or the languages, and logs what it chose. `Layout::read` then streams the pairs, on
//! every pass over the corpus.

mod aligned;
mod bilingual;
mod column;
mod dialect;
mod file;
mod format;
mod header;
mod json;
mod json_records;
mod names;
mod rows;
mod selection;
mod source;
mod table;
mod tmx;
mod tmx_codes;
mod tmx_units;

pub(super) use file::CorpusFile;
pub(super) use source::Source;
