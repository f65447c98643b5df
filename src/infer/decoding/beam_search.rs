//! One request's beam search, on the host, by the rules of `transformers`. Greedy decoding and
//! sampling are searches with one beam and one candidate for each step.

use super::request::{Output, Request};
use crate::kernels::top_k::IMPOSSIBLE;
use crate::pretrained::EarlyStopping;

/// A token, stored as a float, and its log-probability.
pub(super) type Candidate = [f32; 2];

#[derive(Clone)]
pub(super) struct Beam {
    /// The prompt, and the tokens generated after it.
    pub tokens: Vec<u32>,
    /// The key/value cache slot of each token that the decoder has read. A beam shares the slots of
    /// its ancestors, so reordering beams copies nothing on the device.
    pub slots: Vec<u32>,
    log_probability: f64,
}

pub(super) struct BeamSearch {
    pub request: Request,
    /// The unfinished hypotheses: best first, and all of one length. Empty once the search is over.
    pub beams: Vec<Beam>,
    /// The finished hypotheses, best first.
    finished: Vec<Output>,
}

impl BeamSearch {
    pub fn new(request: Request) -> Self {
        let first =
            Beam { tokens: request.prompt.clone(), slots: Vec::new(), log_probability: 0.0 };
        Self { request, beams: vec![first], finished: Vec::new() }
    }

    /// The tokens in each unfinished beam, the prompt included.
    pub fn length(&self) -> usize {
        self.beams[0].tokens.len()
    }

    pub fn is_finished(&self) -> bool {
        self.beams.is_empty()
    }

    /// Extends the beams by one token. `candidates` has a list for each beam, best first.
    pub fn advance(&mut self, candidates: &[&[Candidate]]) {
        let config = &self.request.config;
        let generated = self.length() - self.request.prompt.len();
        let reaches_limit = generated + 1 == self.request.max_new_tokens;
        let forced = self.request.forced_token(generated);

        let mut extensions = Vec::new();
        for (beam, candidates) in self.beams.iter().zip(candidates) {
            if let Some(token) = forced {
                extensions.push((beam.log_probability, beam, token));
                continue;
            }
            for &[token, log_probability] in *candidates {
                if log_probability > IMPOSSIBLE {
                    let total = beam.log_probability + f64::from(log_probability);
                    extensions.push((total, beam, token as u32));
                }
            }
        }
        if extensions.is_empty() {
            return self.stop();
        }
        extensions.sort_by(|a, b| b.0.total_cmp(&a.0));
        extensions.truncate(candidates[0].len());

        let mut next_beams = Vec::new();
        for (rank, (log_probability, parent, token)) in extensions.into_iter().enumerate() {
            let is_eos = config.eos_tokens.contains(&token);
            let finishes = is_eos || reaches_limit;
            let place = if finishes { rank } else { next_beams.len() };
            if place >= config.num_beams {
                continue;
            }
            let mut beam = Beam { log_probability, ..parent.clone() };
            beam.tokens.push(token);
            if finishes {
                let cut_off = !is_eos || (forced.is_some() && reaches_limit);
                self.finished.push(self.output(&beam, cut_off));
            } else {
                next_beams.push(beam);
            }
        }
        self.beams = next_beams;
        self.rank_finished();
        if self.beams.first().is_some_and(|best| self.stops_early(best, generated + 1)) {
            self.beams.clear();
        }
    }

    /// Whether there are enough finished hypotheses, and the best beam is not expected to beat them.
    fn stops_early(&self, best: &Beam, generated: usize) -> bool {
        let config = &self.request.config;
        let Some(worst) = self.finished.get(config.num_beams - 1) else { return false };
        let best_length = match config.early_stopping {
            EarlyStopping::Always => return true,
            EarlyStopping::Never if config.length_penalty > 0.0 => self.request.max_new_tokens,
            EarlyStopping::Never | EarlyStopping::Heuristic => generated,
        };
        self.score(best, best_length) <= worst.score
    }

    /// Ends the search. Unfinished beams that have generated a token count among the outputs.
    pub fn stop(&mut self) {
        for beam in std::mem::take(&mut self.beams) {
            if beam.tokens.len() > self.request.prompt.len() {
                self.finished.push(self.output(&beam, true));
            }
        }
        self.rank_finished();
    }

    /// The generated tokens that all hypotheses start with, and that can therefore be streamed.
    pub fn common_prefix(&self) -> &[u32] {
        let unfinished = self.beams.iter().map(|beam| &beam.tokens[self.request.prompt.len()..]);
        let finished = self.finished.iter().map(|output| &output.tokens[..]);
        unfinished
            .chain(finished)
            .reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()])
            .unwrap_or_default()
    }

    pub fn into_outputs(self) -> Vec<Output> {
        self.finished
    }

    fn rank_finished(&mut self) {
        self.finished.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.finished.truncate(self.request.config.num_beams);
    }

    fn output(&self, beam: &Beam, cut_off: bool) -> Output {
        let tokens = beam.tokens[self.request.prompt.len()..].to_vec();
        Output { score: self.score(beam, tokens.len()), tokens, cut_off }
    }

    fn score(&self, beam: &Beam, length: usize) -> f64 {
        let length_penalty = f64::from(self.request.config.length_penalty);
        beam.log_probability / (length.max(1) as f64).powf(length_penalty)
    }
}
