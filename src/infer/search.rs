//! One sentence's beam search, on the host, by the rules of `transformers`. Greedy decoding and
//! sampling are searches with one beam and one candidate a step.

use crate::kernels::top_k::IMPOSSIBLE;
use crate::pretrained::{Generation, Stopping};

#[derive(Clone)]
pub(crate) struct Request {
    /// Empty for a model with no encoder.
    pub source: Vec<u32>,
    /// What the decoder reads first: the start token or a prompt, and any forced prefix.
    pub given: Vec<u32>,
    /// The tokens to generate before an end token is allowed.
    pub least: usize,
    /// The most tokens to generate, the end token included.
    pub limit: usize,
    pub seed: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Output {
    /// Those that were generated.
    pub tokens: Vec<u32>,
    /// Their log-probability, over their count to the power of the length penalty.
    pub score: f64,
    pub cut_off: bool,
}

#[derive(Clone)]
pub(super) struct Beam {
    /// What was given, and what has been generated.
    pub sequence: Vec<u32>,
    /// The cache row of each token that the decoder has read. Beams share those of their ancestors.
    pub cache_rows: Vec<u32>,
    log_probability: f64,
}

pub(super) struct Search<'a> {
    pub request: &'a Request,
    generation: &'a Generation,
    /// The best first, and all of one length. Empty once the search is over.
    pub beams: Vec<Beam>,
    /// The best first.
    finished: Vec<Output>,
}

impl<'a> Search<'a> {
    pub fn new(request: &'a Request, generation: &'a Generation) -> Self {
        let first =
            Beam { sequence: request.given.clone(), cache_rows: Vec::new(), log_probability: 0.0 };
        Self { request, generation, beams: vec![first], finished: Vec::new() }
    }

    /// Grows by one token. `choices` holds each beam's (token, log-probability) candidates.
    pub fn advance(&mut self, choices: &[[f32; 2]]) {
        let (generation, per_beam) = (self.generation, choices.len() / self.beams.len());
        let length = self.beams[0].sequence.len() + 1 - self.request.given.len();
        let forced = generation.forced_token(self.request, &self.beams[0].sequence);
        let mut candidates = Vec::new();
        for (beam, choices) in self.beams.iter().zip(choices.chunks(per_beam)) {
            let possible =
                choices.iter().filter(|[_, log_probability]| *log_probability > IMPOSSIBLE);
            let possible = possible
                .map(|&[token, log_probability]| (token as u32, f64::from(log_probability)));
            let next = forced.map_or_else(|| possible.collect(), |token| vec![(token, 0.0)]);
            candidates.extend(
                next.into_iter().map(|(token, step)| (beam.log_probability + step, beam, token)),
            );
        }
        if candidates.is_empty() {
            return self.stop();
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut going_on = Vec::new();
        for (rank, (log_probability, parent, token)) in
            candidates.into_iter().take(per_beam).enumerate()
        {
            let ends = generation.ends.contains(&token);
            let stops = ends || length == self.request.limit;
            if (stops && rank >= generation.beams) || (!stops && going_on.len() == generation.beams)
            {
                continue;
            }
            let mut beam = Beam { log_probability, ..parent.clone() };
            beam.sequence.push(token);
            if stops {
                let cut_off = !ends || (forced.is_some() && length == self.request.limit);
                self.finished.push(self.output(&beam, cut_off));
            } else {
                going_on.push(beam);
            }
        }
        self.beams = going_on;
        self.rank_finished();
        if self.beams.first().is_some_and(|best| self.should_give_up(best, length)) {
            self.beams.clear();
        }
    }

    fn should_give_up(&self, best: &Beam, length: usize) -> bool {
        let Some(worst) = self.finished.get(self.generation.beams - 1) else { return false };
        let length = match self.generation.stopping {
            Stopping::AtOnce => return true,
            Stopping::WhenHopeless if self.generation.length_penalty > 0.0 => self.request.limit,
            _ => length,
        };
        self.score(best, length) <= worst.score
    }

    /// Ends the search, with its unfinished beams as they stand among the outputs.
    pub fn stop(&mut self) {
        for beam in std::mem::take(&mut self.beams) {
            self.finished.push(self.output(&beam, true));
        }
        self.rank_finished();
    }

    /// The generated tokens that every output will start with.
    pub fn settled(&self) -> &[u32] {
        let unfinished = self.beams.iter().map(|beam| &beam.sequence[self.request.given.len()..]);
        let finished = self.finished.iter().map(|output| &output.tokens[..]);
        // Once it is over, only the best counts.
        let all =
            unfinished.chain(finished).take(if self.beams.is_empty() { 1 } else { usize::MAX });
        all.reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()])
            .unwrap_or_default()
    }

    pub fn into_outputs(self) -> Vec<Output> {
        self.finished
    }

    fn rank_finished(&mut self) {
        self.finished.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.finished.truncate(self.generation.beams);
    }

    fn output(&self, beam: &Beam, cut_off: bool) -> Output {
        let tokens = beam.sequence[self.request.given.len()..].to_vec();
        Output { score: self.score(beam, tokens.len()), tokens, cut_off }
    }

    fn score(&self, beam: &Beam, length: usize) -> f64 {
        beam.log_probability / (length.max(1) as f64).powf(self.generation.length_penalty.into())
    }
}
