//! The programs that `bench --model` times and `tune` tunes, built for each kind of model.

use std::sync::Arc;

use super::model_workload::{LENGTH, ModelWorkload, Task};
use super::profile::Profile;
use crate::error::Result;
use crate::gpu::block_on;
use crate::graph::{Batch, Graph, Plan, PooledInput, SentenceLengths};
use crate::infer::{EngineCore, Request};
use crate::kernels::{Choice, Executable, Step};
use crate::pretrained::{GenerationConfig, Network};
use crate::text::batching::{self, Example, Lengths};
use crate::train::Updater;
use crate::train::objective::{Classification, Embedding, Objective};

/// An [`Updater`] of any objective.
pub(super) trait TrainingStep {
    /// Queues the step, without waiting for it.
    fn run(&mut self, batch: &[&Example], learning_rate: f32) -> Result<()>;
    /// Does only the host's work, and gives the number of dispatches.
    fn dry_run(&mut self, batch: &[&Example]) -> usize;
    fn profile(&mut self, batch: &[&Example], profile: &mut Profile) -> Result<()>;
    fn choices(&self) -> Vec<Choice>;
}

impl<O: Objective> TrainingStep for Updater<O> {
    fn run(&mut self, batch: &[&Example], learning_rate: f32) -> Result<()> {
        block_on(self.step(batch, 1, learning_rate))
    }

    fn dry_run(&mut self, batch: &[&Example]) -> usize {
        Updater::dry_run(self, batch)
    }

    fn profile(&mut self, batch: &[&Example], profile: &mut Profile) -> Result<()> {
        for pass in batching::passes(batch, self.capacity()) {
            block_on(self.add_gradients(pass, 1))?;
            profile.add(&self.add_gradients, 1)?;
        }
        profile.add(&self.apply_gradients, 1)
    }

    fn choices(&self) -> Vec<Choice> {
        [&self.add_gradients.choices[..], &self.apply_gradients.choices].concat()
    }
}

/// A model's stacks and its head, over one batch of texts.
pub(super) struct Encoding {
    network: Network,
    texts: Vec<Vec<u32>>,
    batch: Batch,
    pub executable: Executable,
}

impl Encoding {
    /// Queues the batch, without waiting for it.
    pub fn run(&mut self) -> Result<()> {
        let inputs = self.texts.iter().map(|ids| PooledInput::whole(ids));
        let packed = self.network.transformer.config.pack_pooled(inputs);
        block_on(self.batch.run(&mut self.executable, &packed, Step::default()))
    }
}

impl ModelWorkload {
    pub fn training_step(
        &self,
        network: &Network,
        batch: &[Example],
    ) -> Result<Box<dyn TrainingStep>> {
        let (recipe, data) = (&self.recipe, Lengths::of(batch));
        let rows = recipe.batch_tokens;
        Ok(match self.task {
            Task::Generate => Box::new(block_on(Updater::new(network, recipe, data))?),
            Task::Classify => Box::new(block_on(Updater::<Classification>::fit_to_memory(
                network, recipe, data, rows,
            ))?),
            Task::Embed | Task::EncodeAudio => Box::new(block_on(
                Updater::<Embedding>::fit_to_memory(network, recipe, data, rows),
            )?),
        })
    }

    /// Sentences to decode greedily to `LENGTH` tokens, and an engine that takes them all at once.
    pub fn decoding(
        &self,
        network: Network,
        sentences: usize,
    ) -> Result<(EngineCore, Vec<Request>)> {
        let config = Arc::new(GenerationConfig::default());
        let request = |text: Vec<u32>| {
            let (source, prompt) = match self.recipe.model.encoder {
                Some(_) => (text, vec![network.transformer.start_token()]),
                None => (Vec::new(), text),
            };
            Request {
                source: source.into(),
                token_rules: None,
                prompt,
                min_new_tokens: 0,
                max_new_tokens: LENGTH,
                seed: 0,
                config: config.clone(),
                batch_tokens: sentences * LENGTH,
                streams: false,
            }
        };
        let requests: Vec<_> =
            self.pairs(sentences).into_iter().map(|pair| request(pair.source)).collect();
        let engine = EngineCore::new(Arc::new(network));
        block_on(engine.build_programs_for(&requests))?;
        Ok((engine, requests))
    }

    /// The forward pass of an embedder or a classifier, for this many texts at once.
    pub fn encoding(&self, network: Network, texts: usize) -> Result<Encoding> {
        let Network { device, transformer, weights } = &network;
        let record = |tokens: usize| {
            let batch =
                transformer.config.pooled_batch(tokens, texts, SentenceLengths::up_to(self.length));
            let mut graph = Graph::inference(device, weights);
            let results = transformer.head_output(&mut graph, &batch, None);
            graph.keep(&results);
            ([graph.plan(&batch)], batch)
        };
        let tokens = texts * self.length;
        let ([executable], batch) =
            block_on(Plan::fit(device, "encoding", tokens..=tokens, record))?;
        let texts = self.pairs(texts).into_iter().map(|pair| pair.target).collect();
        Ok(Encoding { network, texts, batch, executable })
    }
}
