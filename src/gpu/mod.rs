//! Adapters, buffers, pipelines and submission. Nothing here knows of machine learning, and
//! nothing outside this folder names a wgpu type.

mod adapter;
mod buffer;
mod context;
mod pipeline;
mod replay;

pub use adapter::{Adapter, AdapterKind, adapters};
pub(crate) use buffer::{Buffer, Reader, mebibytes};
pub(crate) use context::Gpu;
pub(crate) use pipeline::Access;
pub(crate) use replay::{Arguments, Dispatch, MAX_PARAMETER_WORDS, Replay};
