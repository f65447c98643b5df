//! Gradient clipping and fused Adam. It takes two dispatches for each slab of packed parameters and
//! one more, however many tensors there are.

mod cases;

use serde::{Deserialize, Serialize};

use crate::kernels::launching::Word;
use crate::kernels::launching::shader;
use crate::kernels::selection::by_row;
use crate::kernels::{Benchmark, Cost, Form, Launch, Matrix, Operation, Recorder, Shape, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "optimizer",
    variants: &Variant::by_row(&[
        shader!("optimizer/squares.wgsl"),
        shader!("optimizer/prepare.wgsl"),
        shader!("optimizer/adam.wgsl"),
    ]),
    constants: &[],
    preferred: by_row,
    cases: cases::all,
    case_for_launch: None,
    benchmark: Benchmark {
        dimensions: &[("PARAMETERS", 1 << 30)],
        forms: &[],
        hardware_shapes: &["16777216"],
        software_shapes: &["2097152"],
        case: cases::timed,
        mixed_case: None,
        // The norm reads the gradients, and the update reads and writes all four stores.
        cost: |shape| Cost { flops: 0.0, floats_moved: 9.0 * shape.sizes[0] as f64 },
    },
};

/// The optimiser treats a slab (a large buffer of packed parameters) as rows of this many floats.
pub(crate) const SLAB_COLUMNS: usize = 1024;

/// The threads of a workgroup, where the variant does not decide.
const THREADS: usize = 256;

/// The loss scale doubles after this many updates without an overflow.
const GROWTH_INTERVAL: f32 = 1_000.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Adam {
    pub betas: [f32; 2],
    pub epsilon: f32,
    /// Gradients are scaled down to this norm. Zero means no limit.
    pub max_norm: f32,
}

/// One slab's weights, gradients and Adam moments, all with the same shape and layout.
pub(crate) struct Slab {
    pub weights: Matrix,
    pub gradients: Matrix,
    pub means: Matrix,
    /// Absent where Muon updates the weights. Their gradients then only count towards the norm.
    pub variances: Option<Matrix>,
    pub weight_decay: f32,
}

/// `State` in `shaders/optimizer/state.wgsl`.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct State {
    pub loss_scale: f32,
    steady_updates: f32,
    corrections: [f32; 2],
    gradient_scale: f32,
    pub gradient_norm: f32,
    pub skipped_in_a_row: f32,
    pub skipped: f32,
}

impl State {
    pub const WORDS: usize = size_of::<Self>() / 4;

    /// Before the first update.
    pub fn first(loss_scaling: bool) -> Self {
        Self {
            loss_scale: if loss_scaling { 65_536.0 } else { 1.0 },
            ..bytemuck::Zeroable::zeroed()
        }
    }

    /// Where the loss scale lies in a matrix that holds a state.
    pub fn loss_scale_in(state: &Matrix) -> Matrix {
        state.slice_columns(0, 1)
    }
}

impl Adam {
    /// Records one update, which leaves the gradients zero. `state` holds a [`State`].
    pub fn record(
        &self,
        recorder: &mut Recorder,
        slabs: &[Slab],
        state: &Matrix,
        loss_scaling: bool,
    ) {
        let rows: usize = slabs.iter().map(|slab| slab.weights.rows.capacity()).sum();
        let choice = recorder.choose(&OPERATION, Shape::new(&[rows * SLAB_COLUMNS], Form::Plain));
        let squares = recorder.scratch(rows, 1);
        let mut first = 0;
        for Slab { gradients, .. } in slabs {
            let launch = Launch::new(choice, 0)
                .reads("gradients", gradients)
                .writes("squares", &squares.slice_rows(first, rows));
            recorder.push(
                launch
                    .set("rows", gradients.rows)
                    .set("columns", gradients.columns)
                    .lanes_per_row(gradients),
            );
            first += gradients.rows.capacity();
        }

        let one_workgroup =
            Launch::new(choice, 1).constant("THREADS", THREADS).constant("LANES", THREADS);
        let launch = one_workgroup
            .reads("squares", &squares)
            .writes("state", state)
            .set_pair("betas", self.betas);
        recorder.push(
            launch
                .set("rows", rows)
                .set("max_norm", self.max_norm)
                .set("growth_interval", GROWTH_INTERVAL)
                .switch("LOSS_SCALING", loss_scaling),
        );

        for slab in slabs.iter().filter(|slab| slab.variances.is_some()) {
            let launch = Launch::new(choice, 2)
                .constant("THREADS", THREADS)
                .writes("weights", &slab.weights)
                .writes("gradients", &slab.gradients)
                .writes("means", &slab.means)
                .writes("variances", &slab.variances)
                .reads("state", state)
                .set_pair("betas", self.betas)
                .set("rows", slab.weights.rows)
                .set("columns", slab.weights.columns)
                .set("epsilon", self.epsilon)
                .set("weight_decay", slab.weight_decay)
                .set("learning_rate", Word::LearningRate);
            recorder.push(launch.thread_per_quad(&slab.weights));
        }
    }
}
