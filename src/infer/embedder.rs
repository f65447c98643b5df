//! A vector for each text, from an encoder.

use std::path::Path;

use super::reusable::{Reusable, Rows};
use super::{check_sentence, longest_sentence};
use crate::error::{Result, require};
use crate::gpu::{Reader, block_on};
use crate::graph::{Batch, Graph, Packed, Plan};
use crate::kernels::{Device, Executable, Matrix, Pooling, Step};
use crate::pretrained::{LoadOptions, Model, Network, Purpose, SentenceSettings};
use crate::text::Segments;

/// How to embed. Whatever is left `None` comes from the model's sentence-transformers files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmbedOptions {
    /// By default, the mean.
    pub pooling: Option<Pooling>,
    /// Whether each vector is scaled to a length of 1. By default it is not.
    pub normalize: Option<bool>,
    /// Put before each text, as some models need. By default, the one stored with the model.
    pub prefix: Option<String>,
    /// The most tokens to work on at once. It trades memory for speed. By default 2,048.
    pub batch_tokens: Option<usize>,
}

/// One embedded text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embedding {
    /// It has [`Embedder::dimensions`] numbers.
    pub vector: Vec<f32>,
    /// Whether the text was longer than [`Embedder::max_tokens`], and its end was left out.
    pub cut_off: bool,
}

/// A model's encoder, which turns texts into vectors. Threads can share one, and take turns on it.
///
/// ```no_run
/// let embedder = wgformer::Embedder::load("sentence-transformers/all-MiniLM-L6-v2")?;
/// let embeddings = embedder.embed(&["A dog runs."], &Default::default())?;
/// assert_eq!(embeddings[0].vector.len(), 384);
/// # Ok::<(), wgformer::Error>(())
/// ```
pub struct Embedder {
    model: Model,
    settings: SentenceSettings,
    pooler: Reusable<Pooler>,
}

impl Embedder {
    /// Loads a folder, or a Hugging Face id, onto the default device.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(&Device::new()?, model, &LoadOptions::default())
    }

    /// Loads a folder, or a Hugging Face id, onto `device`.
    pub fn load_with(
        device: &Device,
        model: impl AsRef<Path>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let folder = options.locate(model.as_ref())?;
        let mut settings = SentenceSettings::read(&folder)?;
        let mut model = Model::load(device, &folder, options.weights, Purpose::Embedding)?;
        // The encoder was trained to read texts with these, and never without.
        settings.prompt = model.prompt.prefix.take().unwrap_or(settings.prompt);
        model.tokenizers.set_languages(model.prompt.source_lang.as_deref(), None)?;
        Ok(Self { model, settings, pooler: Reusable::default() })
    }

    /// The length of each vector.
    pub fn dimensions(&self) -> usize {
        self.model.network.transformer.config.width
    }

    /// The tokens that it reads of a text, special ones included.
    pub fn max_tokens(&self) -> usize {
        let positions = longest_sentence(&self.model.network.transformer.config);
        self.settings.max_tokens.map_or(positions, |stated| stated.min(positions))
    }

    /// Embeds each text.
    pub fn embed(
        &self,
        texts: &[impl AsRef<str>],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        self.embed_segments(texts.iter().map(|text| (text.as_ref(), None)), options)
    }

    /// Embeds each pair as one input of two segments.
    pub fn embed_pairs(
        &self,
        pairs: &[(impl AsRef<str>, impl AsRef<str>)],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        self.embed_segments(
            pairs.iter().map(|(first, second)| (first.as_ref(), Some(second.as_ref()))),
            options,
        )
    }

    fn embed_segments<'a>(
        &self,
        texts: impl Iterator<Item = (&'a str, Option<&'a str>)>,
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        let (network, prefix) =
            (&self.model.network, options.prefix.as_ref().unwrap_or(&self.settings.prompt));
        let (config, tokenizer) = (&network.transformer.config, &self.model.tokenizers.source);
        require!(
            prefix.is_empty() || !self.settings.skips_prompt,
            "this model leaves a prefix out of its pooling, which wgformer does not do"
        );
        let cased =
            |text: &str| if self.settings.lowercases { text.to_lowercase() } else { text.into() };
        let mut inputs = Vec::new();
        for (index, (first, second)) in texts.enumerate() {
            let (first, second) = (cased(&format!("{prefix}{first}")), second.map(cased));
            let mut input =
                tokenizer.encode_segments(&first, second.as_deref(), self.max_tokens())?;
            check_sentence(config, index, &input.ids)?;
            require!(!input.ids.is_empty(), "text {} has no tokens", index + 1);
            input.segment_ids.iter_mut().for_each(|id| {
                *id = (*id).min(config.encoder.map_or(1, |stack| stack.segments.max(1)) as u32 - 1)
            });
            inputs.push(input);
        }
        let lengths = || inputs.iter().map(|input| input.ids.len());
        let wanted = Wanted {
            rows: Rows::new(
                lengths().max().unwrap_or(1),
                lengths().sum(),
                options.batch_tokens.unwrap_or(super::BATCH_TOKENS),
            )?,
            pooling: options.pooling.unwrap_or(self.settings.pooling),
            normalize: options.normalize.unwrap_or(self.settings.normalises),
        };
        let serves = |Pooler { built_for: built, .. }: &Pooler| {
            built.rows.cover(&wanted.rows)
                && (built.pooling, built.normalize) == (wanted.pooling, wanted.normalize)
        };
        let numbers = self.pooler.with(
            serves,
            || Pooler::new(network, &wanted),
            |pooler| pooler.run(network, &inputs),
        )?;
        let vectors = numbers.chunks(self.dimensions()).zip(&inputs);
        Ok(vectors
            .map(|(vector, input)| Embedding { vector: vector.into(), cut_off: input.was_cut })
            .collect())
    }
}

impl std::fmt::Debug for Embedder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Embedder({:?})", self.model.network.transformer.config)
    }
}

#[derive(Clone)]
struct Wanted {
    rows: Rows,
    pooling: Pooling,
    normalize: bool,
}

/// The encoder and the pooling as one program. Its batch has a target row for each sentence.
struct Pooler {
    built_for: Wanted,
    program: Executable,
    batch: Batch,
    vectors: Matrix,
    reader: Reader,
}

impl Pooler {
    fn new(network: &Network, wanted: &Wanted) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let ([program], (batch, vectors)) =
            block_on(Plan::fit(device, "embedding", wanted.rows.0.clone(), |rows| {
                let batch = Batch::declare([rows, rows.div_ceil(4)], [wanted.rows.longest(), 1]);
                let mut graph = Graph::inference(device, weights);
                let encoded =
                    transformer.encode(&mut graph, &batch).expect("it was loaded to embed");
                let mut vectors = graph.pool(&encoded, &batch.target, wanted.pooling);
                if wanted.normalize {
                    vectors = graph.unit_length(&vectors);
                }
                let vectors = graph.keep(&vectors);
                ([graph.plan(&batch)], (batch, vectors))
            }))?;
        let reader = Reader::new(device.gpu(), vectors.buffer.words().min(1 << 18))?;
        Ok(Self { built_for: wanted.clone(), program, batch, vectors, reader })
    }

    /// All the vectors, end to end.
    fn run(&mut self, network: &Network, inputs: &[Segments]) -> Result<Vec<f32>> {
        let ([rows, sentences], mut inputs, mut numbers) =
            (self.batch.capacity(), inputs.iter().peekable(), Vec::new());
        while inputs.peek().is_some() {
            let mut packed = Packed::default();
            while let Some(input) = inputs.next_if(|input| {
                packed.rows()[0] + input.ids.len() <= rows && packed.rows()[1] < sentences
            }) {
                packed.push_pooled(&input.ids, &input.segment_ids);
            }
            block_on(self.batch.run(&mut self.program, &packed, Step::default()))?;
            numbers.append(&mut block_on(self.vectors.read_with(
                &mut self.reader,
                network.device.gpu(),
                packed.rows()[1],
            ))?);
        }
        super::finite(numbers)
    }
}
