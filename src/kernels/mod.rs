//! The host's side of the shaders: the operations, and the machinery that selects, launches, checks
//! and tunes their variants.

mod checking;
mod device;
mod launching;
mod operations;
mod selection;
pub(crate) mod tuning;

pub(crate) use checking::{Case, CaseRun, Trial, distinct_launches};
pub use device::{Device, DeviceOptions, Precision};
pub use launching::WeightFormat;
pub(crate) use launching::{
    ChoosingRows, Constant, Count, Dropout, Executable, Launch, Matrix, Member, Pass, Recorder,
    ShaderFault, ShaderFile, Side, Step, Word,
};
pub use operations::pooling::Pooling;
pub(crate) use operations::*;
#[cfg(not(target_family = "wasm"))]
pub use selection::prepare_for_exit;
pub(crate) use selection::{
    Benchmark, Choice, Cost, DriverCache, Form, Need, Operation, PinnedVariants, Shape, TunedBy,
    Variant,
};

/// The most rows in one pass, and the longest loop in any shader. lavapipe 22 silently ends a
/// thread's loops after 65,535 iterations in total.
pub(crate) const MAX_LOOP_ITERATIONS: usize = 16_384;
