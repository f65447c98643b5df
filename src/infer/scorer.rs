//! The probability that a model gives to known targets, from one full forward pass.

use std::ops::RangeInclusive;

use crate::error::Result;
use crate::gpu::Reader;
use crate::graph::{Batch, Graph, Packed, Plan};
use crate::kernels::{Device, Executable, Matrix, Step};
use crate::pretrained::Network;
use crate::text::batching::{self, Example};

pub(super) struct Scorer {
    device: Device,
    program: Executable,
    batch: Batch,
    /// `[target rows, 1]`: each token's negative log-probability.
    losses: Matrix,
    reader: Reader,
}

impl Scorer {
    pub fn new(network: &Network, rows: RangeInclusive<usize>) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let ([program], (batch, losses)) = Plan::fit(device, "scoring", rows, |rows| {
            let (mut graph, batch) = (Graph::inference(device, weights), Batch::declare([rows; 2]));
            let losses = transformer.losses(&mut graph, &batch, 0.0);
            let losses = graph.keep(&losses).slice_columns(0, 1);
            ([graph.plan(&batch)], (batch, losses))
        })?;
        let reader = Reader::new(device.gpu(), losses.buffer.words())?;
        Ok(Self { device: device.clone(), program, batch, losses, reader })
    }

    pub fn rows(&self) -> usize {
        self.batch.capacity()[0]
    }

    /// The log-probability of each target, given its source.
    pub fn score(&mut self, examples: &[Example]) -> Result<Vec<f64>> {
        let (examples, mut scores): (Vec<_>, _) = (examples.iter().collect(), Vec::new());
        for pass in batching::passes(&examples, self.batch.capacity()) {
            let packed = Packed::pairs(pass.iter().map(|example| example.sides()));
            self.batch.run(&mut self.program, &packed, Step::default())?;
            let losses =
                self.losses.read_with(&mut self.reader, self.device.gpu(), packed.rows()[1])?;
            let mut losses = losses.into_iter().map(f64::from);
            scores.extend(
                pass.iter().map(|example| -losses.by_ref().take(example.target.len()).sum::<f64>()),
            );
        }
        Ok(scores)
    }
}
