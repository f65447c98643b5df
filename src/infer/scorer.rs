//! The probability that a model gives to known targets, from one full forward pass.

use super::reusable::Rows;
use crate::error::Result;
use crate::gpu::{Reader, block_on};
use crate::graph::{Batch, Graph, Plan};
use crate::kernels::{Executable, Matrix, Step};
use crate::pretrained::Network;
use crate::text::batching::{self, Example};

pub(super) struct Scorer {
    pub built_for: Rows,
    program: Executable,
    batch: Batch,
    /// `[target rows, 1]`: each token's negative log-probability.
    losses: Matrix,
    reader: Reader,
}

impl Scorer {
    pub fn new(network: &Network, wanted: &Rows) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let ([program], (batch, losses)) =
            block_on(Plan::fit(device, "scoring", wanted.0.clone(), |rows| {
                let (mut graph, batch) = (
                    Graph::inference(device, weights),
                    Batch::declare([rows; 2], [wanted.longest(); 2]),
                );
                let losses = transformer.losses(&mut graph, &batch, 0.0);
                let losses = graph.keep(&losses).slice_columns(0, 1);
                ([graph.plan(&batch)], (batch, losses))
            }))?;
        let reader = Reader::new(device.gpu(), losses.buffer.words())?;
        Ok(Self { built_for: wanted.clone(), program, batch, losses, reader })
    }

    /// The negative log-probability of each token of each target, given its source.
    pub fn losses(&mut self, network: &Network, examples: &[Example]) -> Result<Vec<Vec<f32>>> {
        let (examples, mut all): (Vec<_>, _) = (examples.iter().collect(), Vec::new());
        for pass in batching::passes(&examples, self.batch.capacity()) {
            let packed = network.transformer.pack(pass.iter().map(|example| example.sides()));
            block_on(self.batch.run(&mut self.program, &packed, Step::default()))?;
            let mut losses = block_on(self.losses.read_with(
                &mut self.reader,
                network.device.gpu(),
                packed.rows()[1],
            ))?
            .into_iter();
            all.extend(
                pass.iter().map(|example| losses.by_ref().take(example.target.len()).collect()),
            );
        }
        Ok(all)
    }
}
