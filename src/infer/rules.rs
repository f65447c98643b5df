//! What the next token may be. The host says which tokens are banned or penalised, and a shader
//! applies that to the logits.

use std::collections::BTreeMap;

use super::Request;
use crate::kernels::top_k::{BANNED, Pick, Selection};
use crate::pretrained::Generation;

impl Generation {
    pub(crate) fn selection(&self) -> Selection {
        let pick = match self.beams {
            _ if self.samples => {
                Pick::Sample { temperature: self.temperature, top_k: self.top_k, top_p: self.top_p }
            }
            1 => Pick::Best(1),
            // Enough that `beams` of them go on, even if every beam could end in every way.
            beams => Pick::Best(beams * (1 + self.ends.len().clamp(1, 3))),
        };
        Selection {
            pick,
            repetition_penalty: self.repetition_penalty,
            renormalise: self.renormalise,
        }
    }

    /// The edits that a sequence can have, beyond one for each of its own tokens.
    pub(super) fn most_fixed_edits(&self) -> usize {
        self.banned.len() + self.ends.len()
    }

    /// The token that must follow `sequence`, if one must.
    pub(super) fn forced_token(&self, request: &Request, sequence: &[u32]) -> Option<u32> {
        let generated = sequence.len() - request.given.len();
        let last = self.forced_last.filter(|_| generated + 1 == request.limit);
        last.or(self.forced_first.filter(|_| generated == 0))
    }

    /// At most one entry a token. `sequence` starts with what the request gave.
    pub(super) fn edits(&self, request: &Request, sequence: &[u32]) -> Vec<u32> {
        let penalised = sequence.iter().filter(|_| self.repetition_penalty != 1.0);
        let mut edits: BTreeMap<_, _> = penalised.map(|&token| (token, 0)).collect();
        let earlier =
            sequence.windows(self.no_repeat_ngram.max(1)).filter(|_| self.no_repeat_ngram > 0);
        let phrases =
            earlier.chain(self.banned.iter().map(Vec::as_slice)).filter_map(<[u32]>::split_last);
        let completing =
            phrases.filter(|(_, before)| sequence.ends_with(before)).map(|(last, _)| last);
        let too_early =
            self.ends.iter().filter(|_| sequence.len() - request.given.len() < request.least);
        edits.extend(completing.chain(too_early).map(|&token| (token, BANNED)));
        // The start of our own models is no token of the vocabulary.
        edits
            .into_iter()
            .filter(|&(token, _)| token < BANNED)
            .map(|(token, mark)| token | mark)
            .collect()
    }
}
