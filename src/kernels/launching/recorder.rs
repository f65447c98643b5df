//! Collects the launches of one program.

use crate::gpu::Buffer;
use crate::kernels::{
    Choice, Count, Device, Form, Launch, Matrix, Operation, Pass, Shape, WeightFormat,
};

pub(crate) struct Recorder {
    pub device: Device,
    pub launches: Vec<Launch>,
    /// Buffers whose contents matter only from their first use to their last, within one run.
    pub scratch: Vec<Buffer>,
    /// For gradient checkpointing: scratch buffers that are computed again from the launch at this
    /// index on. Until then, other buffers can use their memory.
    pub recomputed: Vec<(Buffer, usize)>,
    /// Buffers whose contents are known now, and written once when the program is built.
    pub constants: Vec<(Buffer, Vec<u32>)>,
    pub choices: Vec<Choice>,
    /// Whether a run may use far fewer rows than the capacity, as decoding steps do.
    pub may_have_few_rows: bool,
}

impl Recorder {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            launches: Vec::new(),
            scratch: Vec::new(),
            recomputed: Vec::new(),
            constants: Vec::new(),
            choices: Vec::new(),
            may_have_few_rows: false,
        }
    }

    pub fn choose(&mut self, operation: &'static Operation, shape: Shape) -> Choice {
        let choice = self.device.choose(operation, shape);
        self.choices.push(choice);
        choice
    }

    /// [`choose`](Self::choose), where the shape is one matrix's.
    pub fn choose_for(&mut self, operation: &'static Operation, matrix: &Matrix) -> Choice {
        self.choose(operation, Shape::new(&[matrix.rows.capacity(), matrix.columns], Form::Plain))
    }

    /// Appends everything that `later` recorded.
    pub fn append(&mut self, mut later: Self) {
        let first = self.launches.len();
        self.recomputed
            .extend(later.recomputed.into_iter().map(|(buffer, at)| (buffer, first + at)));
        self.launches.append(&mut later.launches);
        self.scratch.append(&mut later.scratch);
        self.constants.append(&mut later.constants);
        self.choices.append(&mut later.choices);
    }

    /// A matrix that may share its memory with others, and starts out uninitialised.
    pub fn scratch(&mut self, rows: impl Into<Count>, columns: usize) -> Matrix {
        self.scratch_as(WeightFormat::F32, rows, columns)
    }

    pub fn scratch_as(
        &mut self,
        format: WeightFormat,
        rows: impl Into<Count>,
        columns: usize,
    ) -> Matrix {
        let matrix = Matrix::declare_as(format, rows, columns);
        self.scratch.push(matrix.buffer.clone());
        matrix
    }

    /// A constant matrix. Each row in `words` must be padded to a multiple of four.
    pub fn constant(&mut self, columns: usize, words: Vec<u32>) -> Matrix {
        let matrix = Matrix::declare(words.len() / Matrix::padded(columns), columns);
        self.constants.push((matrix.buffer.clone(), words));
        matrix
    }

    /// Marks the launches that `record` adds as belonging to `pass`.
    pub fn in_pass(&mut self, pass: Pass, record: impl FnOnce(&mut Self)) {
        let first = self.launches.len();
        record(self);
        self.launches[first..].iter_mut().for_each(|launch| launch.pass = pass);
    }

    pub fn push(&mut self, launch: Launch) {
        self.launches.push(launch);
    }
}
