//! A checkpoint: all that a run needs to resume, in one safetensors file. `docs/formats.md`
//! describes the format, which later releases must keep reading.

mod checksum;
mod read;
mod state;
mod write;

pub(super) use read::Checkpoint;
pub(super) use state::{BaseModel, RunState};
pub(super) use write::NewCheckpoint;
