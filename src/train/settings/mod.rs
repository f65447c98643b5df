//! What a run is told to do: the caller's options, and the full recipe that they resolve to.

mod choices;
mod declare;
mod lr_schedule;
mod presets;
mod recipe;
mod resume;
mod table;

pub use choices::{Optimizer, Preset, TrainTask};
pub use lr_schedule::LrSchedule;
pub(super) use recipe::Workload;
pub(super) use resume::cannot_resume;
pub(super) use table::MAX_STEPS;
pub(crate) use table::Recipe;
pub use table::TrainOptions;
