//! The public face of inference.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use super::MAX_SENTENCE_TOKENS;
use super::greedy::{Greedy, Request};
use super::scorer::Scorer;
use crate::error::{Error, Result, require};
use crate::kernels::{Device, MAX_TRIPS};
use crate::pretrained::Model;
use crate::text::batching::{Example, Lengths};
use crate::text::{BleuTokenizer, Corpus, END, Tokenizer, bleu, chrf};

/// How to translate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TranslateOptions {
    /// The most tokens to generate for a sentence, its end token included. By default it follows
    /// the length of each source, and the lengths that the model was trained on.
    pub max_length: Option<usize>,
    /// The most source tokens to work on at once. It changes speed and memory, and no result.
    pub batch_tokens: usize,
}

impl Default for TranslateOptions {
    fn default() -> Self {
        Self { max_length: None, batch_tokens: 2_048 }
    }
}

/// One translated text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Translation {
    /// The output.
    pub text: String,
    /// The mean log-probability of its tokens.
    pub score: f64,
    /// Whether it reached the length limit before the model ended it.
    pub cut_off: bool,
}

/// How to evaluate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EvaluateOptions {
    /// How the sources are translated.
    pub translate: TranslateOptions,
    /// How BLEU splits words.
    pub bleu_tokenizer: BleuTokenizer,
}

/// A model's scores on a test set.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// Corpus BLEU, from 0 to 100.
    pub bleu: f64,
    /// Corpus chrF, from 0 to 100.
    pub chrf: f64,
    /// The percentage of outputs that equal their targets, however many spaces part their words.
    pub exact_match: f64,
    /// The targets' cross-entropy, in nats a token, without label smoothing.
    pub loss: f64,
    /// The number of pairs.
    pub pairs: usize,
    /// The output for each source.
    #[serde(skip)]
    pub translations: Vec<Translation>,
}

/// A trained model on a device. Threads can share one, and take turns on it.
///
/// ```no_run
/// let translator = wgformer::Translator::load("my-model")?;
/// let translations = translator.translate(&["A dog runs."], &Default::default())?;
/// println!("{}", translations[0].text);
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct Translator {
    pub(crate) model: Model,
    greedy: Reusable<Greedy>,
    scorer: Reusable<Scorer>,
}

impl Translator {
    /// Loads a model folder onto the default device.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        Self::load_on(&Device::new()?, folder)
    }

    /// Loads a model folder onto `device`.
    pub fn load_on(device: &Device, folder: impl AsRef<Path>) -> Result<Self> {
        Model::load(device, folder.as_ref()).map(Self::new)
    }

    pub(crate) fn new(model: Model) -> Self {
        Self { model, greedy: Reusable(Mutex::new(None)), scorer: Reusable(Mutex::new(None)) }
    }

    /// Translates each text greedily. A blank text gives an empty translation. A text's result
    /// does not depend on the others.
    ///
    /// # Errors
    /// [`Error::TooLong`] for a text of over 8,192 tokens.
    pub fn translate(
        &self,
        texts: &[impl AsRef<str>],
        options: &TranslateOptions,
    ) -> Result<Vec<Translation>> {
        let limits = 1..=MAX_SENTENCE_TOKENS;
        require!(
            options.max_length.is_none_or(|limit| limits.contains(&limit)),
            "max-length must be from 1 to {MAX_SENTENCE_TOKENS}"
        );
        let sources = encode(&self.model.tokenizers.source, texts.iter().map(AsRef::as_ref))?;
        let is_blank = |source: &Vec<u32>| source == &[END];
        let requests: Vec<_> = sources
            .iter()
            .filter(|source| !is_blank(source))
            .map(|source| Request {
                source,
                limit: options
                    .max_length
                    .unwrap_or(self.model.length_limit(source.len()).min(MAX_SENTENCE_TOKENS)),
            })
            .collect();

        let total = requests.iter().map(|request| request.source.len()).sum();
        let rows = rows_for(Greedy::least_rows(&requests), total, options.batch_tokens)?;
        let build = |rows| Greedy::new(&self.model.network, rows);
        let mut outputs = self
            .greedy
            .with(rows, Greedy::source_rows, build, |greedy| greedy.decode(&requests))?
            .into_iter();

        let translate = |source| {
            let Some(output) = (!is_blank(source)).then(|| outputs.next()).flatten() else {
                return Ok(Translation::default());
            };
            Ok(Translation {
                text: self.model.tokenizers.target().decode(&output.tokens)?,
                score: output.log_probability / output.tokens.len() as f64,
                cut_off: !output.tokens.ends_with(&[END]),
            })
        };
        sources.iter().map(translate).collect()
    }

    /// Translates the sources of `test`, and scores the results against its targets.
    pub fn evaluate(&self, test: &Corpus, options: &EvaluateOptions) -> Result<Evaluation> {
        require!(!test.is_empty(), "the test corpus is empty");
        let (sources, targets): (Vec<_>, Vec<_>) = test.pairs().unzip();
        let tokenizers = &self.model.tokenizers;
        let encoded = encode(&tokenizers.source, sources.iter().copied())?.into_iter();
        let encoded = encoded.zip(encode(tokenizers.target(), targets.iter().copied())?);
        let examples: Vec<_> = encoded.map(|(source, target)| Example { source, target }).collect();

        let translations = self.translate(&sources, &options.translate)?;
        let pairs =
            || translations.iter().map(|each| each.text.as_str()).zip(targets.iter().copied());
        let exact = pairs()
            .filter(|(found, wanted)| found.split_whitespace().eq(wanted.split_whitespace()))
            .count();
        Ok(Evaluation {
            bleu: bleu(pairs(), options.bleu_tokenizer),
            chrf: chrf(pairs()),
            exact_match: 100.0 * exact as f64 / test.len() as f64,
            loss: self.loss(&examples, options.translate.batch_tokens)?,
            pairs: test.len(),
            translations,
        })
    }

    /// The mean negative log-probability of a target token.
    pub(crate) fn loss(&self, examples: &[Example], batch_tokens: usize) -> Result<f64> {
        let Lengths { total, longest, .. } = Lengths::of(examples);
        let rows = rows_for(longest[0].max(longest[1]), total[0].max(total[1]), batch_tokens)?;
        let build = |rows| Scorer::new(&self.model.network, rows);
        let scores =
            self.scorer.with(rows, Scorer::rows, build, |scorer| scorer.score(examples))?;
        Ok(-scores.iter().sum::<f64>() / total[1] as f64)
    }
}

impl std::fmt::Debug for Translator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Translator({:?})", self.model.network.transformer.config)
    }
}

fn encode<'a>(
    tokenizer: &Tokenizer,
    texts: impl Iterator<Item = &'a str>,
) -> Result<Vec<Vec<u32>>> {
    let encoded = tokenizer.encode(&texts.collect::<Vec<_>>())?;
    match encoded.iter().position(|ids| ids.len() > MAX_SENTENCE_TOKENS) {
        Some(index) => {
            Err(Error::TooLong { index, tokens: encoded[index].len(), limit: MAX_SENTENCE_TOKENS })
        }
        None => Ok(encoded),
    }
}

/// From the rows that a job needs to those that it could use. Powers of two spare the next job,
/// if it is a little larger, a new program.
fn rows_for(least: usize, total: usize, batch_tokens: usize) -> Result<RangeInclusive<usize>> {
    require!(batch_tokens > 0, "batch-tokens must be at least 1");
    Ok(least..=total.next_power_of_two().max(64).min(batch_tokens).min(MAX_TRIPS).max(least))
}

/// A program that is kept from call to call, with the rows that were asked of it.
struct Reusable<T>(Mutex<Option<(T, usize)>>);

impl<T> Reusable<T> {
    fn with<R>(
        &self,
        rows: RangeInclusive<usize>,
        capacity: impl Fn(&T) -> usize,
        build: impl FnOnce(RangeInclusive<usize>) -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // One that is too small is dropped first, which frees its memory for the next.
        let kept = slot
            .take()
            .filter(|(program, asked)| capacity(program) >= *rows.start() && asked >= rows.end());
        let (program, _) = slot.insert(match kept {
            Some(kept) => kept,
            None => (build(rows.clone())?, *rows.end()),
        });
        work(program)
    }
}
