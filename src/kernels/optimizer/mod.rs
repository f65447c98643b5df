//! Gradient clipping and Adam, in two dispatches a slab and one more, however many tensors there are.

mod cases;

use super::launch::Word;
use super::shader::shader;
use super::{Launch, Matrix, Operation, Recorder, Variant};

pub(crate) const OPERATION: Operation = Operation::by_row(
    "optimizer",
    &Variant::by_row(&[
        shader!("optimizer/squares.wgsl"),
        shader!("optimizer/prepare.wgsl"),
        shader!("optimizer/adam.wgsl"),
    ]),
    cases::all,
);

/// The optimiser sees a slab of parameters as rows of this many.
pub(crate) const SLAB_COLUMNS: usize = 1024;

/// The threads of a workgroup, where the variant does not decide.
const THREADS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Adam {
    pub betas: [f32; 2],
    pub epsilon: f32,
    /// Gradients are scaled down to this norm. Zero means no limit.
    pub max_norm: f32,
}

/// Four matrices of one shape and layout.
pub(crate) struct Slab {
    pub weights: Matrix,
    pub gradients: Matrix,
    pub means: Matrix,
    pub variances: Matrix,
}

/// `State` in `shaders/optimizer/state.wgsl`.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct State {
    corrections: [f32; 2],
    gradient_scale: f32,
    pub gradient_norm: f32,
    pub skipped_in_a_row: f32,
    pub skipped: f32,
}

impl State {
    pub const WORDS: usize = size_of::<Self>() / 4;
}

impl Adam {
    /// Records one update, which leaves the gradients zero. `state` holds a [`State`].
    pub fn record(&self, recorder: &mut Recorder, slabs: &[Slab], state: &Matrix) {
        let variant = recorder.device.variant(&OPERATION, SLAB_COLUMNS);
        let rows: usize = slabs.iter().map(|slab| slab.weights.rows.capacity()).sum();
        let squares = recorder.scratch(rows, 1);
        let mut first = 0;
        for Slab { gradients, .. } in slabs {
            let launch =
                Launch::new(variant, 0).reads(gradients).writes(&squares.slice_rows(first, rows));
            recorder.push(
                launch.word(gradients.rows).word(gradients.columns).lanes_per_row(gradients.rows),
            );
            first += gradients.rows.capacity();
        }

        let one_workgroup =
            Launch::new(variant, 1).constant("THREADS", THREADS).constant("LANES", THREADS);
        let launch =
            one_workgroup.reads(&squares).writes(state).word(self.betas[0]).word(self.betas[1]);
        recorder.push(launch.word(rows).word(self.max_norm));

        for slab in slabs {
            let launch = Launch::new(variant, 2)
                .constant("THREADS", THREADS)
                .writes(&slab.weights)
                .writes(&slab.gradients)
                .writes(&slab.means)
                .writes(&slab.variances)
                .reads(state)
                .word(self.betas[0])
                .word(self.betas[1])
                .word(slab.weights.rows)
                .word(slab.weights.columns)
                .word(self.epsilon)
                .word(Word::LearningRate);
            recorder.push(launch.thread_per_quad(&slab.weights));
        }
    }
}
