//! Reads corpora from files.
//!
//! Each format is read in two steps. A *survey* settles what the file leaves open, such as its
//! separator or languages, and says what it chose. It runs once, and gives a layout. *Reading* then
//! follows that layout in silence, as often as the corpus is visited.

mod aligned;
mod dialect;
mod file;
mod format;
mod header;
mod json_lines;
mod languages;
mod names;
mod rows;
mod source;
mod table;
mod tmx;
mod tmx_units;

pub(super) use source::Source;
