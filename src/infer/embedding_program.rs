//! The encoder and the pooling as one program, which gives a vector for each input.

use super::limits::finite;
use super::program_cache::RowRange;
use crate::error::Result;
use crate::gpu::Reader;
use crate::graph::{Batch, Graph, Packed, Plan};
use crate::kernels::{Executable, Matrix, Pooling, Step};
use crate::pretrained::Network;
use crate::text::Segments;

/// The staging buffer for reading vectors holds at most 1 MiB.
const MAX_READER_WORDS: usize = 1 << 18;

/// What a call needs from the program.
#[derive(Clone)]
pub(super) struct Requirements {
    pub rows: RowRange,
    pub pooling: Pooling,
    pub normalize: bool,
    /// The leading dimensions that are pooled and normalised.
    pub pooled_width: usize,
    /// The leading dimensions of those that are returned.
    pub dimensions: usize,
}

pub(super) struct EmbeddingProgram {
    built_for: Requirements,
    executable: Executable,
    /// It has a source row for each token, and a target row for each input.
    batch: Batch,
    /// `[inputs, dimensions]`
    vectors: Matrix,
    reader: Reader,
}

impl EmbeddingProgram {
    pub async fn new(network: &Network, wanted: &Requirements) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let record = |rows: usize| {
            let batch = Batch::declare([rows, rows.div_ceil(4)], [wanted.rows.longest_input(), 1]);
            let mut graph = Graph::inference(device, weights);
            let hidden = transformer.encode(&mut graph, &batch).expect("it was loaded to embed");
            let mut vectors = graph.pool(
                &hidden.first_columns(wanted.pooled_width),
                &batch.target,
                wanted.pooling,
            );
            if wanted.normalize {
                vectors = graph.unit_length(&vectors);
            }
            let vectors = graph.keep(&vectors).slice_columns(0, wanted.dimensions);
            ([graph.plan(&batch)], (batch, vectors))
        };
        let ([executable], (batch, vectors)) =
            Plan::fit(device, "embedding", wanted.rows.0.clone(), record).await?;
        let reader = Reader::new(device.gpu(), vectors.buffer.words().min(MAX_READER_WORDS))?;
        Ok(Self { built_for: wanted.clone(), executable, batch, vectors, reader })
    }

    pub fn meets(&self, wanted: &Requirements) -> bool {
        let Requirements { rows, pooling, normalize, pooled_width, .. } = &self.built_for;
        rows.covers(&wanted.rows)
            && *pooling == wanted.pooling
            && *normalize == wanted.normalize
            && *pooled_width == wanted.pooled_width
    }

    /// All the vectors, end to end.
    pub async fn run(&mut self, network: &Network, mut inputs: &[Segments]) -> Result<Vec<f32>> {
        let [max_tokens, max_inputs] = self.batch.capacity();
        let mut numbers = Vec::new();
        while !inputs.is_empty() {
            let mut packed = Packed::default();
            while let [input, rest @ ..] = inputs
                && packed.rows()[0] + input.ids.len() <= max_tokens
                && packed.rows()[1] < max_inputs
            {
                packed.push_pooled(&input.ids, &input.segment_ids);
                inputs = rest;
            }
            self.batch.run(&mut self.executable, &packed, Step::default()).await?;
            let gpu = network.device.gpu();
            numbers.extend(self.vectors.read_with(&mut self.reader, gpu, packed.rows()[1]).await?);
        }
        finite(numbers)
    }
}
