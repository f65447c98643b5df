//! The operations that a model is made of. Each records its forward kernels at once, and leaves on
//! the tape how to record its backward ones.

mod add_norm;
mod attention;
mod audio;
mod elementwise;
mod embed;
mod linear;
mod output;
mod sentences;

pub(crate) use add_norm::NormWeights;
pub(crate) use attention::{Heads, KvCache};
pub(crate) use embed::TokenEmbedding;
