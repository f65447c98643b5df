//! Finds the glossary's terms that the model already translates as the glossary does. Those stay in
//! the source, where they give the words around them a better translation than a foreign word would.

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::error::Result;
use crate::infer::preprocessor::Preprocessor;
use crate::infer::{TranslateOptions, Translator};

/// Enough for a term. An output that runs on costs no more than this.
const MAX_TOKENS: usize = 12;

/// Translates each of the drafts' terms alone. Returns the source terms that got their target terms.
pub(super) async fn find(
    translator: &Translator,
    preprocessor: &Preprocessor,
    drafts: &[Draft],
) -> Result<BTreeSet<String>> {
    let entries =
        drafts.iter().flat_map(Draft::glossary_terms).filter(|term| term.source != term.target);
    let entries = BTreeSet::from_iter(entries.map(|term| (&term.source, &term.target)));
    if entries.is_empty() {
        return Ok(BTreeSet::new());
    }
    let TranslateOptions { prefix, source_lang, target_lang, batch_tokens, .. } =
        preprocessor.options.clone();
    let task =
        TranslateOptions { prefix, source_lang, target_lang, batch_tokens, ..Default::default() };
    let greedy = Preprocessor::new(&translator.model, &task.beam(1).max_length(MAX_TOKENS))?;
    let sources = Vec::from_iter(entries.iter().map(|(source, _)| (0, source.as_str())));
    // A term that is too long for the model alone is not known to it.
    let requests = greedy.requests(&sources, false).unwrap_or_default();
    let asked = entries
        .into_iter()
        .zip(requests)
        .filter_map(|(entry, mut requests)| Some((entry, requests.pop()?)));
    let (entries, requests): (Vec<_>, Vec<_>) = asked.unzip();
    let mut known = BTreeSet::new();
    for ((source, target), outputs) in
        entries.into_iter().zip(translator.core.decode(&requests).await?)
    {
        let output = greedy.translations(&outputs, 0)?.swap_remove(0).text;
        if output.to_lowercase().contains(&target.to_lowercase()) {
            known.insert(source.clone());
        }
    }
    Ok(known)
}
