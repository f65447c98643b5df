//! The logits processors of `transformers`: bad words, repeated n-grams, the repetition penalty, the
//! minimum length and forced tokens. The host lists the tokens to ban or penalise, as "edits", and a
//! shader applies them to the logits.

use std::collections::BTreeMap;

use super::request::Request;
use crate::kernels::top_k::{AllowedTokens, BANNED, Selection, Strategies, Strategy};
use crate::pretrained::GenerationConfig;

impl GenerationConfig {
    /// How the shaders choose the candidates of each beam.
    pub(super) fn strategy(&self) -> Strategy {
        if self.do_sample {
            Strategy::Sample { temperature: self.temperature, top_k: self.top_k, top_p: self.top_p }
        } else if self.num_beams == 1 {
            Strategy::Greedy
        } else {
            // Enough that `num_beams` candidates go on, even if every beam has every end token.
            let candidates = self.num_beams * (1 + self.eos_tokens.len().clamp(1, 3));
            Strategy::BeamSearch { candidates }
        }
    }

    /// The most edits that a beam can have, beyond one for each of its tokens.
    pub(super) fn max_fixed_edits(&self) -> usize {
        self.bad_words.len() + self.eos_tokens.len()
    }
}

impl Request {
    pub(super) fn strategies(&self) -> Strategies {
        Strategies::only(self.config.strategy(), self.config.renormalize_logits)
            .with_ranges(self.token_rules.is_some())
    }

    /// How the shaders choose the token after `tokens`, which start with the prompt.
    pub(super) fn selection(&self, tokens: &[u32]) -> Selection {
        let allowed = match &self.token_rules {
            Some(rules) => rules.allowed_after(&tokens[self.prompt.len()..]),
            None => AllowedTokens::ALL,
        };
        let repetition_penalty = self.config.repetition_penalty;
        Selection { strategy: self.config.strategy(), repetition_penalty, allowed }
    }

    /// The token that must come after `generated` tokens, if the settings force one.
    pub(super) fn forced_token(&self, generated: usize) -> Option<u32> {
        let last = self.config.forced_eos_token.filter(|_| generated + 1 == self.max_new_tokens);
        last.or(self.config.forced_bos_token.filter(|_| generated == 0))
    }

    /// The edits for the token after `tokens`, which start with the prompt. No token has two.
    pub(super) fn logit_edits(&self, tokens: &[u32]) -> Vec<u32> {
        let config = &self.config;
        let mut marks = BTreeMap::new();
        if config.repetition_penalty != 1.0 {
            marks.extend(tokens.iter().map(|&token| (token, 0)));
        }
        let mut ban_completion = |phrase: &[u32]| {
            if let Some((&last, start)) = phrase.split_last()
                && tokens.ends_with(start)
            {
                marks.insert(last, BANNED);
            }
        };
        config.bad_words.iter().for_each(|phrase| ban_completion(phrase));
        if config.no_repeat_ngram > 0 {
            tokens.windows(config.no_repeat_ngram).for_each(ban_completion);
        }
        if tokens.len() - self.prompt.len() < self.min_new_tokens {
            marks.extend(config.eos_tokens.iter().map(|&token| (token, BANNED)));
        }
        // The start token of our own models lies outside the vocabulary, and has no logit.
        marks.range(..BANNED).map(|(token, mark)| token | mark).collect()
    }
}
