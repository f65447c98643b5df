//! The settings for reading a corpus.

use serde::{Deserialize, Serialize};

use crate::builders::builders;

/// Which texts of a file are the source and the target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CorpusOptions {
    /// The source's column and the target's: numbers from 1, names in a header row, JSON keys or
    /// TMX languages. They take precedence over `source_lang` and `target_lang`.
    pub columns: Option<[String; 2]>,
    /// The source's language, for a file that labels its texts by language.
    pub source_lang: Option<String>,
    /// The target's language, for such a file.
    pub target_lang: Option<String>,
    /// Whether the targets are labels, as for a classifier. A column of numbers or of repeated
    /// words is then the target, where it would otherwise be ignored.
    pub has_labels: bool,
}

builders!(CorpusOptions { source_lang: some into String, target_lang: some into String, has_labels: bool, });

impl CorpusOptions {
    /// Sets [`columns`](#structfield.columns).
    #[must_use]
    pub fn columns(mut self, source: impl Into<String>, target: impl Into<String>) -> Self {
        self.columns = Some([source.into(), target.into()]);
        self
    }
}
