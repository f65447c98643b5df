//! Reads tensors from safetensors and PyTorch files, whole or sharded, and writes safetensors files.
//! No code in a file is ever executed.

mod index;
mod parameters;
#[cfg(not(target_family = "wasm"))]
mod pytorch;
mod reader;
mod safetensors;
mod shard;
#[cfg(test)]
mod tests;
mod writer;

pub(super) use index::shard_names;
pub(crate) use reader::WeightFile;
pub(super) use writer::write_header;
#[cfg(not(target_family = "wasm"))]
pub(crate) use writer::{LazyTensor, stage_tensors};
