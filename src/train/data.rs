//! From corpora to the tokenizers and examples that a run uses.

use rand::SeedableRng;
use rand::seq::index;
use rand_chacha::ChaCha8Rng;

use super::{Recipe, TrainOptions};
use crate::error::{Result, require};
use crate::text::batching::Example;
use crate::text::{TokenizerKind, Tokenizers, learn_tokenizers};

/// The limit for word and character vocabularies, where the user sets none.
const MOST_WORDS: usize = 32_000;
/// Without validation pairs, one in this many is set aside, up to `MOST_HELD_OUT`.
const HOLD_OUT_ONE_IN: usize = 50;
const MOST_HELD_OUT: usize = 1_000;
const SAMPLES: usize = 3;

type Pair<'a> = (&'a str, &'a str);

pub(super) struct Data<'a> {
    pub train: Vec<Example>,
    pub valid: Vec<Example>,
    /// A few validation pairs, to show as the model learns.
    pub samples: Vec<Pair<'a>>,
}

impl<'a> Data<'a> {
    pub fn prepare(
        train: &'a [(String, String)],
        valid: Option<&'a [(String, String)]>,
        recipe: &Recipe,
        options: &TrainOptions,
    ) -> Result<(Self, Tokenizers)> {
        require!(
            !train.is_empty(),
            "the training corpus is empty; it needs at least one pair of sentences"
        );
        let (train, valid) = match valid {
            Some(valid) => (borrowed(train).collect(), borrowed(valid).collect()),
            None => hold_out(train),
        };
        let (sources, targets): (Vec<_>, Vec<_>) = train.iter().copied().unzip();
        let size = |kind| {
            if kind == TokenizerKind::Bpe {
                recipe.model.vocab_size
            } else {
                options.vocab_size.unwrap_or(MOST_WORDS)
            }
        };
        let tokenizers = learn_tokenizers(
            [&sources, &targets],
            [options.source_tokenizer, options.target_tokenizer],
            size,
        )?;

        let limit = recipe.max_sentence_tokens;
        let (_, train): (Vec<_>, Vec<_>) = encode(&tokenizers, &train, limit, "training")?;
        require!(
            !train.is_empty(),
            "every training pair is longer than {limit} tokens; raise max-sentence-tokens or split the pairs"
        );
        let (shown, valid): (Vec<_>, Vec<_>) = encode(&tokenizers, &valid, limit, "validation")?;
        let samples = shown.iter().copied().step_by(shown.len().div_ceil(SAMPLES).max(1)).collect();
        Ok((Self { train, valid, samples }, tokenizers))
    }
}

fn borrowed(pairs: &[(String, String)]) -> impl Iterator<Item = Pair<'_>> {
    pairs.iter().map(|(source, target)| (source.as_str(), target.as_str()))
}

/// The split ignores the run's seed, so that runs on one corpus can be compared.
fn hold_out(corpus: &[(String, String)]) -> (Vec<Pair<'_>>, Vec<Pair<'_>>) {
    let count = (corpus.len() / HOLD_OUT_ONE_IN).min(MOST_HELD_OUT);
    let mut held = index::sample(&mut ChaCha8Rng::seed_from_u64(0), corpus.len(), count).into_vec();
    held.sort_unstable();
    let side = |is_held| {
        borrowed(corpus)
            .enumerate()
            .filter(|(index, _)| held.binary_search(index).is_ok() == is_held)
            .map(|(_, pair)| pair)
            .collect()
    };
    (side(false), side(true))
}

/// The pairs within the limit, as text and as tokens.
fn encode<'a>(
    tokenizers: &Tokenizers,
    pairs: &[Pair<'a>],
    limit: usize,
    purpose: &str,
) -> Result<(Vec<Pair<'a>>, Vec<Example>)> {
    let (sources, targets): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let examples =
        tokenizers.source.encode(&sources)?.into_iter().zip(tokenizers.target().encode(&targets)?);
    let examples = examples.map(|(source, target)| Example { source, target });
    let fits =
        |(_, example): &(Pair, Example)| example.lengths().iter().all(|&length| length <= limit);
    let kept: (Vec<_>, Vec<_>) = pairs.iter().copied().zip(examples).filter(fits).unzip();
    let dropped = pairs.len() - kept.0.len();
    if dropped > 0 {
        log::warn!(
            "dropped {dropped} of {} {purpose} pairs, which are longer than max-sentence-tokens ({limit})",
            pairs.len()
        );
    }
    Ok(kept)
}
