//! Which pairs training would drop for their length, found without a GPU.

use super::data::{Digest, HELD_OUT_ONE_IN, TrainingText};
use super::{Preset, Recipe, TrainOptions};
use crate::error::{Error, Result, require};
use crate::text::Corpus;

/// The pairs that [`train`](super::train) would drop as longer than
/// [`max_sentence_tokens`](TrainOptions::max_sentence_tokens): their places among those that
/// [`Corpus::for_each`] visits, from 0 and in order. It needs no GPU.
///
/// It learns the tokenizers that a run from scratch would, and with no preset, a run on a GPU.
pub fn overlong_pairs(corpus: &Corpus, options: &TrainOptions) -> Result<Vec<usize>> {
    require!(options.from.is_none(), "long pairs can be found only for a run from scratch");
    let digest = Digest::of(corpus)?;
    let preset = options.preset.unwrap_or(Preset::for_corpus(digest.pairs, false));
    let recipe = Recipe::of(preset).with(options)?;
    let (text, limit) =
        (TrainingText::new(corpus, &digest, Some(HELD_OUT_ONE_IN[0])), recipe.max_sentence_tokens);
    let (prefix, mut tokenizers, mut overlong) =
        (recipe.prompt.prefix.as_deref().unwrap_or(""), None, Vec::new());
    text.for_each::<Error>(|index, _, (source, target)| {
        let source = format!("{prefix}{source}");
        // A token is a byte at least, but for a leading space and the end. So most corpora need no tokenizer.
        if source.len().max(target.len()) + 2 > limit {
            let learned = match &mut tokenizers {
                Some(learned) => learned,
                empty => empty.insert(text.learn_tokenizers(&recipe)?),
            };
            let sides = [learned.source.encode(&[&source])?, learned.target().encode(&[&target])?];
            overlong.extend(sides.iter().any(|ids| ids[0].len() > limit).then_some(index));
        }
        Ok(())
    })?;
    Ok(overlong)
}
