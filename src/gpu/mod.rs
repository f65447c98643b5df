//! Adapters, buffers, pipelines and submission. Nothing here knows of machine learning, and
//! outside this folder only `Device::from_wgpu` names a wgpu type.

mod adapter;
mod buffer;
mod completion;
mod context;
mod pace;
mod pending_read;
mod pipeline;
mod reader;
mod replay;
mod stopwatch;
#[cfg(test)]
mod tests;
mod video_memory;
mod wait;

pub use adapter::{Adapter, AdapterKind, adapters};
pub(crate) use buffer::{Buffer, mebibytes};
pub(crate) use context::Gpu;
pub(crate) use pace::{MAX_DISPATCH_FLOPS, Pace};
pub(crate) use pending_read::{PendingRead, RowLayout};
pub(crate) use pipeline::{Access, diagnose};
pub(crate) use reader::{QueuedRead, ReadRequest, Reader};
pub(crate) use replay::{Arguments, Dispatch, MAX_PARAMETER_WORDS, Replay};
pub(crate) use stopwatch::Stopwatch;
#[cfg(not(target_family = "wasm"))]
pub(crate) use wait::block_on;
