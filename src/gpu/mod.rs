//! Adapters, buffers, pipelines and submission. This layer has no machine learning in it, and
//! outside this folder only `Device::from_wgpu` names a wgpu type.

mod adapter;
#[cfg(target_family = "wasm")]
mod browser;
mod buffer;
mod completion;
mod context;
mod matrix_units;
mod pace;
mod pending_read;
mod pipeline;
mod reader;
mod replay;
mod stopwatch;
#[cfg(test)]
mod tests;
#[cfg(not(target_family = "wasm"))]
mod video_memory;
mod wait;

#[cfg(not(target_family = "wasm"))]
pub use adapter::adapters;
pub use adapter::{Adapter, AdapterKind};
pub(crate) use buffer::{Buffer, mebibytes};
pub(crate) use context::{Gpu, lock};
pub(crate) use pace::{MAX_DISPATCH_FLOPS, Pace};
pub(crate) use pending_read::{PendingRead, RowLayout};
pub(crate) use pipeline::Access;
#[cfg(not(target_family = "wasm"))]
pub(crate) use pipeline::diagnose;
pub(crate) use reader::{QueuedRead, ReadRequest, Reader};
pub(crate) use replay::{Arguments, Dispatch, MAX_PARAMETER_WORDS, Replay};
pub(crate) use stopwatch::Stopwatch;
#[cfg(not(target_family = "wasm"))]
pub(crate) use wait::block_on;
