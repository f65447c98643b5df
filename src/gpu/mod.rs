//! Adapters, buffers, pipelines and submission. Nothing here knows of machine learning, and
//! outside this folder only `Device::from_wgpu` names a wgpu type.

mod adapter;
mod buffer;
mod context;
mod pace;
mod pipeline;
mod replay;
mod stopwatch;
mod video_memory;

pub use adapter::{Adapter, AdapterKind, adapters};
pub(crate) use buffer::{Buffer, Reader, mebibytes};
pub(crate) use context::Gpu;
pub(crate) use pace::Pace;
pub(crate) use pipeline::{Access, diagnose};
pub(crate) use replay::{Arguments, Dispatch, MAX_PARAMETER_WORDS, Replay};
pub(crate) use stopwatch::Stopwatch;
