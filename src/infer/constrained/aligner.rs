//! Runs pairs through the model with teacher forcing, and reads back their cross-attention.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::{BoxFuture, FutureExt, WeakShared};

use crate::error::{Error, Result};
use crate::graph::{Batch, Graph, Packed, Plan};
use crate::infer::program_cache::{ProgramCache, RowRange};
use crate::kernels::{Executable, Matrix, Step};
use crate::pretrained::{Model, Network};
use crate::text::batching::{self, Example, Lengths};

/// Every head's weights are kept for each of these rows, so the batch is smaller than decoding's.
const BATCH_TOKENS: usize = 512;

/// `[target tokens][source tokens]`: the attention with which each token was chosen, summed over the
/// heads of the upper half of the decoder. The lower layers attend to the previous token's source.
pub(super) type Attention = Vec<Vec<f32>>;

type Run = BoxFuture<'static, Arc<Result<Vec<Attention>>>>;

#[derive(Default)]
pub(in crate::infer) struct Aligner {
    program: Arc<ProgramCache<AttentionProgram>>,
    /// A caller drives the run before its own, so one that stops polling holds up nobody.
    latest: Mutex<Option<WeakShared<Run>>>,
}

impl Aligner {
    pub(super) async fn attention(
        &self,
        model: &Arc<Model>,
        start_token: u32,
        pairs: Vec<Example>,
    ) -> Result<Vec<Attention>> {
        let run = {
            let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
            let previous = latest.as_ref().and_then(WeakShared::upgrade);
            let (model, cache) = (model.clone(), self.program.clone());
            let run = async move {
                if let Some(previous) = previous {
                    previous.await;
                }
                Arc::new(run(&cache, &model.network, start_token, &pairs).await)
            };
            let run = run.boxed().shared();
            *latest = run.downgrade();
            run
        };
        (*run.await).as_ref().cloned().map_err(Error::duplicate)
    }
}

async fn run(
    cache: &ProgramCache<AttentionProgram>,
    network: &Network,
    start_token: u32,
    pairs: &[Example],
) -> Result<Vec<Attention>> {
    let Lengths { total, longest, .. } = Lengths::of(pairs);
    let rows = RowRange::new(longest[0].max(longest[1]), total[0].max(total[1]), BATCH_TOKENS)?;
    let build = AttentionProgram::new(network, &rows);
    let mut program = cache.lock(|program| program.built_for.covers(&rows), build).await?;
    let pairs = Vec::from_iter(pairs);
    let mut all = Vec::new();
    for pass in Vec::from_iter(batching::passes(&pairs, program.batch.capacity())) {
        all.extend(program.run(network, start_token, pass).await?);
    }
    Ok(all)
}

struct AttentionProgram {
    built_for: RowRange,
    executable: Executable,
    batch: Batch,
    /// `[target tokens · heads, longest source]`, for each of the upper layers.
    layers: Vec<Matrix>,
}

impl AttentionProgram {
    async fn new(network: &Network, wanted: &RowRange) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let record = |rows| {
            let mut graph = Graph::inference(device, weights);
            let batch = Batch::declare([rows; 2], [wanted.longest_input(); 2]);
            let mut layers = transformer.cross_attention_weights(&mut graph, &batch);
            let upper_layers = layers.split_off(layers.len() / 2);
            ([graph.plan(&batch)], (batch, upper_layers))
        };
        let ([executable], (batch, layers)) =
            Plan::fit(device, "word alignment", wanted.0.clone(), record).await?;
        Ok(Self { built_for: wanted.clone(), executable, batch, layers })
    }

    async fn run(
        &mut self,
        network: &Network,
        start_token: u32,
        pairs: &[&Example],
    ) -> Result<Vec<Attention>> {
        let packed = Packed::pairs(pairs.iter().map(|pair| pair.sides()), |_, _| start_token);
        self.batch.run(&mut self.executable, &packed, Step::default()).await?;
        let heads = network.transformer.config.decoder.map_or(0, |decoder| decoder.heads);
        let zeros = |pair: &&Example| vec![vec![0.0; pair.source.len()]; pair.target.len()];
        let mut sums = Vec::from_iter(pairs.iter().map(zeros));
        for layer in &self.layers {
            let weights = layer.read(network.device.gpu(), packed.rows()[1] * heads).await?;
            for (sum, token) in sums.iter_mut().flatten().zip(weights.chunks(heads * layer.columns))
            {
                for head in token.chunks(layer.columns) {
                    sum.iter_mut().zip(head).for_each(|(sum, weight)| *sum += weight);
                }
            }
        }
        Ok(sums)
    }
}
