//! The operations that shaders compute. Each has a module here, with how it is launched, its
//! variants, its CPU reference and its test cases, and a folder of the same name in `shaders/`.

pub(crate) mod activation;
pub(crate) mod add_norm;
pub(crate) mod attention;
pub(crate) mod blend;
pub(crate) mod cache;
pub(crate) mod column_sums;
pub(crate) mod cross_entropy;
pub(crate) mod embed;
pub(crate) mod feed_forward;
pub(crate) mod matmul;
pub(crate) mod muon;
pub(crate) mod norm_linear;
pub(crate) mod optimizer;
pub(crate) mod peak;
pub(crate) mod pooling;
pub(crate) mod softmax;
pub(crate) mod top_k;

pub(crate) mod tuning;

mod array;
mod case;
mod choice;
mod device;
mod driver_cache;
mod dropout;
mod executable;
mod launch;
mod matrix;
mod operation;
mod recorder;
mod shader;
mod shape;
mod specializations;
mod step;
#[cfg(test)]
mod tests;
mod variant;
mod verify;
mod weight_format;

pub(crate) use case::Case;
pub(crate) use choice::{Choice, Pins};
pub use device::{Device, DeviceOptions, Precision};
pub(crate) use driver_cache::TunedBy;
pub(crate) use dropout::Dropout;
pub(crate) use executable::Executable;
pub(crate) use launch::Launch;
#[cfg(test)]
pub(crate) use launch::Word;
pub(crate) use matrix::Matrix;
pub(crate) use operation::{Benchmark, Cost, Operation};
pub use pooling::Pooling;
pub(crate) use recorder::Recorder;
pub(crate) use shader::ShaderFile;
pub(crate) use shape::{Form, Shape};
pub(crate) use specializations::distinct_launches;
pub(crate) use step::{Count, Side, Step};
pub(crate) use variant::{Need, Variant};
pub(crate) use verify::Verified;
pub use weight_format::WeightFormat;

/// Each comes after those that it builds on.
pub(crate) const OPERATIONS: &[&Operation] = &[
    &matmul::OPERATION,
    &activation::OPERATION,
    &feed_forward::OPERATION,
    &column_sums::OPERATION,
    &softmax::OPERATION,
    &attention::OPERATION,
    &add_norm::OPERATION,
    &cross_entropy::OPERATION,
    &embed::OPERATION,
    &optimizer::OPERATION,
    &blend::OPERATION,
    &muon::OPERATION,
    &top_k::OPERATION,
    &top_k::SAMPLE,
    &pooling::OPERATION,
    &cache::OPERATION,
    &norm_linear::OPERATION,
    &peak::BANDWIDTH,
    &peak::ARITHMETIC,
];

/// The most rows in one pass, and the longest loop in any shader. lavapipe 22 silently ends a
/// thread's loops after 65,535 trips in all.
pub(crate) const MAX_TRIPS: usize = 16_384;
