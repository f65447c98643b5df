//! One forward pass with teacher forcing, which gives the cross-entropy of each target token.

use super::program_cache::RowRange;
use crate::error::Result;
use crate::gpu::Reader;
use crate::graph::{Batch, Graph, Plan};
use crate::kernels::{Executable, Matrix, Step};
use crate::pretrained::Network;
use crate::text::batching::{self, Example};

pub(super) struct ScoringProgram {
    pub built_for: RowRange,
    executable: Executable,
    batch: Batch,
    /// `[target rows, 1]`: each token's negative log-probability.
    losses: Matrix,
    reader: Reader,
}

impl ScoringProgram {
    pub async fn new(network: &Network, wanted: &RowRange) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let record = |rows| {
            let mut graph = Graph::inference(device, weights);
            let batch = Batch::declare([rows; 2], [wanted.longest_input(); 2]);
            let losses = transformer.losses(&mut graph, &batch, 0.0);
            let losses = graph.keep(&losses).slice_columns(0, 1);
            ([graph.plan(&batch)], (batch, losses))
        };
        let ([executable], (batch, losses)) =
            Plan::fit(device, "scoring", wanted.0.clone(), record).await?;
        let reader = Reader::new(device.gpu(), losses.buffer.words())?;
        Ok(Self { built_for: wanted.clone(), executable, batch, losses, reader })
    }

    /// The negative log-probability of each token of each target, given its source.
    pub async fn losses(
        &mut self,
        network: &Network,
        examples: &[Example],
    ) -> Result<Vec<Vec<f32>>> {
        let Self { executable, batch, losses, reader, .. } = self;
        let examples = Vec::from_iter(examples);
        let mut all = Vec::new();
        for pass in Vec::from_iter(batching::passes(&examples, batch.capacity())) {
            let packed =
                network.transformer.config.pack(pass.iter().map(|example| example.sides()));
            let rows = packed.rows()[1];
            let run =
                batch.run_and_read(executable, &packed, Step::default(), losses, rows, reader);
            let mut values = run.await?.read().await?.into_iter();
            for example in pass {
                all.push(values.by_ref().take(example.target.len()).collect());
            }
        }
        Ok(all)
    }
}
