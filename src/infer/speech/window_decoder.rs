//! What the model is asked about a window: its language, its text, and whether it has speech. Each
//! question is a decoding request, and those about one window share one run of the encoder.

use std::ops::Range;
use std::sync::Arc;

use super::silence::{Confidence, DEFAULT_NO_SPEECH_THRESHOLD};
use super::{SpeechTask, TranscribeOptions, Transcriber};
use crate::error::{Error, Result, require};
use crate::graph::AudioWindow;
use crate::infer::TranslateOptions;
use crate::infer::decoding::{Output, Request, Source, TimestampRules, TokenRules};
use crate::pretrained::{GenerationConfig, Length};

/// The windows of up to this many calls share a decoding step.
const MAX_BATCH_WINDOWS: usize = 4;

#[derive(Clone)]
pub(super) struct Language {
    pub code: String,
    /// Present if it was detected.
    pub probability: Option<f64>,
}

/// The model's output for a window that has speech.
pub(super) struct Speech {
    pub language: Language,
    /// Text and timestamps, without the end token.
    pub tokens: Vec<u32>,
    pub is_repetitive: bool,
    /// Whether the output reached the model's limit.
    pub cut_off: bool,
}

/// A model with one call's options applied.
pub(super) struct WindowDecoder {
    pub transcriber: Transcriber,
    /// `None` until it has been detected.
    pub language: Option<Language>,
    /// An English-only model has no task token, and no language token.
    task_token: Option<u32>,
    generation: Arc<GenerationConfig>,
    no_speech_threshold: f64,
}

impl WindowDecoder {
    pub fn new(transcriber: &Transcriber, options: &TranscribeOptions) -> Result<Self> {
        let Transcriber { model, speech, .. } = transcriber;
        let no_speech_threshold =
            options.no_speech_threshold.unwrap_or(DEFAULT_NO_SPEECH_THRESHOLD);
        require!(
            (0.0..=1.0).contains(&no_speech_threshold),
            "`no_speech_threshold` is {no_speech_threshold}, but must be from 0 to 1"
        );
        // Naming the beams turns sampling off, which Whisper's `generate` also does.
        let search =
            TranslateOptions::default().beam(options.beam.unwrap_or(model.generation.num_beams));
        let generation = search.apply_to(&model.generation, model.tokenizers.target())?;
        let translates =
            options.task.map_or(speech.translates_by_default, |task| task == SpeechTask::Translate);
        let code = speech.language_code(options.language.as_deref())?;
        Ok(Self {
            transcriber: transcriber.clone(),
            language: code.map(|code| Language { code: code.into(), probability: None }),
            task_token: speech.task_token(translates)?,
            generation: Arc::new(generation),
            no_speech_threshold: no_speech_threshold.into(),
        })
    }

    /// Returns `None` if the model hears no speech.
    pub async fn decode(&self, window: &Arc<AudioWindow>) -> Result<Option<Speech>> {
        let speech = &self.transcriber.speech;
        let language = match &self.language {
            Some(language) => language.clone(),
            None => self.detect_language(window).await?,
        };
        let request = self.text_request(window, speech.languages.get(&language.code).copied());
        let Output { mut tokens, score, cut_off } = self.run(request).await?;
        // The score is the sum of the log-probabilities, divided by a power of their number.
        let length_penalty = f64::from(self.generation.length_penalty);
        let mean_log_probability = score * (tokens.len() as f64).powf(length_penalty - 1.0);
        tokens.pop_if(|last| self.generation.eos_tokens.contains(last));

        let confidence = Confidence::of(&self.text_of(&tokens)?, mean_log_probability);
        // Most windows' text stands against any probability, which then need not be computed.
        if confidence.is_outweighed_by(1.0) {
            let only = speech.no_speech()..speech.no_speech() + 1;
            let (_, no_speech) = self.first_token(window, only, Vec::new()).await?;
            if no_speech > self.no_speech_threshold && confidence.is_outweighed_by(no_speech) {
                return Ok(None);
            }
        }
        Ok(Some(Speech { language, tokens, is_repetitive: confidence.is_repetitive, cut_off }))
    }

    /// The text of the tokens that are neither special nor timestamps, with any leading space.
    pub fn text_of(&self, tokens: &[u32]) -> Result<String> {
        let text: Vec<_> = tokens.iter().copied().filter(|&token| token < self.eos()).collect();
        self.transcriber.model.tokenizers.target().decode(&text)
    }

    fn eos(&self) -> u32 {
        self.generation.eos_tokens[0]
    }

    async fn detect_language(&self, window: &Arc<AudioWindow>) -> Result<Language> {
        let languages = &self.transcriber.speech.languages;
        let code_of = |token| languages.iter().find(|&(_, &id)| id == token).map(|(code, _)| code);
        let first = languages.values().copied().min().unwrap_or(0);
        let range = first..languages.values().max().map_or(0, |last| last + 1);
        let others = range.clone().filter(|&token| code_of(token).is_none());
        let banned = others.map(|token| vec![token]).collect();

        self.transcriber.core.announce(&self.text_request(window, Some(first)));
        let (token, probability) = self.first_token(window, range, banned).await?;
        let code = code_of(token).expect("only languages were allowed").clone();
        Ok(Language { code, probability: Some(probability) })
    }

    /// The likeliest token in `range` after the start token, and its probability among all tokens.
    async fn first_token(
        &self,
        window: &Arc<AudioWindow>,
        range: Range<u32>,
        bad_words: Vec<Vec<u32>>,
    ) -> Result<(u32, f64)> {
        let mut request = self.text_request(window, None);
        request.prompt.truncate(1);
        request.min_new_tokens = 0;
        request.max_new_tokens = 1;
        request.config = Arc::new(GenerationConfig { bad_words, ..GenerationConfig::default() });
        request.token_rules = Some(TokenRules::Only(range));
        let output = self.run(request).await?;
        Ok((output.tokens[0], output.score.exp().min(1.0)))
    }

    fn text_request(&self, window: &Arc<AudioWindow>, language_token: Option<u32>) -> Request {
        let Transcriber { model, speech, .. } = &self.transcriber;
        let transformer = &model.network.transformer;
        let mut prompt = vec![transformer.start_token()];
        prompt.extend(language_token.into_iter().chain(self.task_token));
        // Whisper's `generate` does not count the prompt towards `max_length`.
        let limit = self.generation.max_length.map_or(usize::MAX, |max: Length| max.new_tokens(0));
        let positions = self.transcriber.window_positions();
        Request {
            source: Source::Audio { window: window.clone(), positions },
            min_new_tokens: self
                .generation
                .min_length
                .map_or(0, |min| min.new_tokens(prompt.len())),
            max_new_tokens: limit.clamp(1, self.transcriber.max_tokens() - prompt.len()),
            prompt,
            seed: 0,
            config: self.generation.clone(),
            token_rules: Some(TokenRules::Timestamps(TimestampRules {
                eos: self.eos(),
                first_timestamp: speech.first_timestamp(),
                max_initial_timestamp_index: speech.max_initial_timestamp_index,
            })),
            batch_tokens: MAX_BATCH_WINDOWS * positions,
            streams: false,
        }
    }

    async fn run(&self, request: Request) -> Result<Output> {
        let outputs = self.transcriber.core.decode(&[request]).await?;
        let no_output = || Error::Setting("the model's generation config bans every token".into());
        outputs.into_iter().flatten().next().ok_or_else(no_output)
    }
}
