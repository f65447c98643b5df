//! A model and its head as one program, which gives a vector or scores for each input.

use futures_util::lock::MappedMutexGuard;

use super::BATCH_TOKENS;
use super::encoder_input::EncoderInput;
use super::limits::finite;
use super::program_cache::{ProgramCache, RowRange};
use crate::error::Result;
use crate::gpu::Reader;
use crate::graph::{Activation, Batch, Graph, Plan, Pooling, SentenceLengths, Tensor};
use crate::kernels::{Executable, Matrix, Step};
use crate::pretrained::Network;

/// The staging buffer for reading results holds at most 1 MiB.
const MAX_READER_WORDS: usize = 1 << 18;

/// What is made of the head's output.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Vectors {
        /// Replaces the head's pooling.
        pooling: Option<Pooling>,
        /// If present, this many leading dimensions are scaled to a length of 1.
        normalized_width: Option<usize>,
        /// The leading dimensions that are returned.
        dimensions: usize,
    },
    /// The softmax of the logits.
    Softmax,
    /// An activation of each logit.
    Activated(Activation),
}

impl Output {
    fn record(self, graph: &mut Graph, network: &Network, batch: &Batch) -> Tensor {
        let pooling = if let Self::Vectors { pooling, .. } = self { pooling } else { None };
        let output = network.transformer.head_output(graph, batch, pooling);
        match self {
            Self::Vectors { normalized_width: Some(width), dimensions, .. } => {
                graph.unit_length(&output.first_columns(width)).first_columns(dimensions)
            }
            Self::Vectors { dimensions, .. } => output.first_columns(dimensions),
            Self::Softmax => graph.softmax(&output),
            Self::Activated(activation) => graph.activate(&output, activation),
        }
    }
}

pub(super) struct HeadProgram {
    rows: RowRange,
    output: Output,
    executable: Executable,
    batch: Batch,
    /// A row for each input.
    results: Matrix,
    reader: Reader,
}

impl ProgramCache<HeadProgram> {
    /// The result for each input, from the cached program or from a new one.
    pub async fn run(
        &self,
        network: &Network,
        inputs: &[EncoderInput],
        output: Output,
        batch_tokens: Option<usize>,
    ) -> Result<Vec<Vec<f32>>> {
        let lengths = inputs.iter().map(|input| input.tokens.ids.len());
        let longest = lengths.clone().max().unwrap_or(1);
        let mut program =
            self.fitting(network, [longest, lengths.sum()], output, batch_tokens).await?;
        let numbers = program.run(network, inputs).await?;
        Ok(numbers.chunks(program.results.columns).map(Vec::from).collect())
    }

    /// A program for inputs of up to `longest` tokens, and `total` in all.
    pub async fn fitting(
        &self,
        network: &Network,
        [longest, total]: [usize; 2],
        output: Output,
        batch_tokens: Option<usize>,
    ) -> Result<MappedMutexGuard<'_, Option<HeadProgram>, HeadProgram>> {
        let rows = RowRange::new(longest, total, batch_tokens.unwrap_or(BATCH_TOKENS))?;
        let suits = |program: &HeadProgram| program.rows.covers(&rows) && program.output == output;
        self.lock(suits, HeadProgram::new(network, rows.clone(), output)).await
    }
}

impl HeadProgram {
    async fn new(network: &Network, rows: RowRange, output: Output) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let record = |tokens: usize| {
            let lengths = SentenceLengths::up_to(rows.longest_input());
            let batch = transformer.config.pooled_batch(tokens, tokens.div_ceil(4), lengths);
            let mut graph = Graph::inference(device, weights);
            let results = output.record(&mut graph, network, &batch);
            let results = graph.keep(&results);
            ([graph.plan(&batch)], (batch, results))
        };
        let task = if matches!(output, Output::Vectors { .. }) { "embedding" } else { "scoring" };
        let ([executable], (batch, results)) =
            Plan::fit(device, task, rows.0.clone(), record).await?;
        let reader = Reader::new(device.gpu(), results.buffer.words().min(MAX_READER_WORDS))?;
        Ok(Self { rows, output, executable, batch, results, reader })
    }

    /// All the results, end to end.
    async fn run(&mut self, network: &Network, mut inputs: &[EncoderInput]) -> Result<Vec<f32>> {
        let [max_tokens, _] = self.batch.capacity();
        let max_inputs = self.results.rows.capacity();
        let mut numbers = Vec::new();
        while !inputs.is_empty() {
            let mut tokens = 0;
            let fitting = inputs.iter().take(max_inputs).take_while(|input| {
                tokens += input.tokens.ids.len();
                tokens <= max_tokens
            });
            let (now, later) = inputs.split_at(fitting.count());
            let packed =
                network.transformer.config.pack_pooled(now.iter().map(EncoderInput::pooled));
            self.batch.run(&mut self.executable, &packed, Step::default()).await?;
            let gpu = network.device.gpu();
            numbers.extend(self.results.read_with(&mut self.reader, gpu, now.len()).await?);
            inputs = later;
        }
        finite(numbers)
    }
}
