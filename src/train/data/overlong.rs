//! Finds, without a GPU, the pairs that training would drop for their length.

use super::{CorpusScan, HoldOut, SplitCorpus, SplitKind};
use crate::error::{Error, Result, require};
use crate::text::Corpus;
use crate::train::settings::{Preset, Recipe, TrainOptions};

/// The pairs that [`train`](crate::train()) would drop as longer than
/// [`max_sentence_tokens`](TrainOptions#structfield.max_sentence_tokens). Returns their indices, in
/// order, among the pairs that [`Corpus::for_each`] visits. It needs no GPU.
///
/// It learns the tokenizers that a run from scratch would. If the options name no preset, it takes
/// the one that a run on a GPU would.
pub fn overlong_pairs(corpus: &Corpus, options: &TrainOptions) -> Result<Vec<usize>> {
    require!(options.from.is_none(), "long pairs can be found only for a run from scratch");
    let scan = CorpusScan::of(corpus)?;
    let preset = options.preset.unwrap_or(Preset::for_corpus(scan.digest.pairs, false));
    let recipe = Recipe::of(preset).with(options)?;
    let split = SplitCorpus::new(corpus, scan, HoldOut::FROM_SCRATCH, SplitKind::BySource);
    let limit = recipe.max_sentence_tokens;
    let prefix = recipe.prompt.prefix.as_deref().unwrap_or("");
    let mut tokenizers = None;
    let mut overlong = Vec::new();
    split.for_each::<Error>(|index, _, (source, target)| {
        let source = format!("{prefix}{source}");
        // Each token takes at least a byte, except for a leading space and the end token. So a
        // short text needs no tokenizer, and most corpora never make it learn one.
        if source.len().max(target.len()) + 2 > limit {
            let learned = match &mut tokenizers {
                Some(learned) => learned,
                empty => empty.insert(split.learn_tokenizers(&recipe)?),
            };
            let sides = [learned.source.encode(&[&source])?, learned.target().encode(&[&target])?];
            overlong.extend(sides.iter().any(|ids| ids[0].len() > limit).then_some(index));
        }
        Ok(())
    })?;
    Ok(overlong)
}
