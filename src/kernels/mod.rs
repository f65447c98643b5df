//! The operations that shaders compute. Each has a folder here, with how it is launched, its
//! variants, its CPU reference and its test cases, and a folder of the same name in `shaders/`.

pub(crate) mod activation;
pub(crate) mod add_norm;
pub(crate) mod attention;
pub(crate) mod best_token;
pub(crate) mod cache;
pub(crate) mod column_sums;
pub(crate) mod cross_entropy;
pub(crate) mod embed;
pub(crate) mod matmul;
pub(crate) mod optimizer;

mod array;
mod case;
mod device;
mod dropout;
mod executable;
mod launch;
mod matrix;
mod recorder;
mod shader;
mod step;
#[cfg(test)]
mod tests;
mod variant;

pub(crate) use case::Case;
pub use device::{Device, DeviceOptions};
pub(crate) use dropout::Dropout;
pub(crate) use executable::Executable;
pub(crate) use launch::Launch;
pub(crate) use matrix::Matrix;
pub(crate) use recorder::Recorder;
pub(crate) use step::{Count, Side, Step};
pub(crate) use variant::{Operation, Variant};

pub(crate) const OPERATIONS: &[&Operation] = &[
    &matmul::OPERATION,
    &attention::OPERATION,
    &add_norm::OPERATION,
    &cross_entropy::OPERATION,
    &embed::OPERATION,
    &activation::OPERATION,
    &column_sums::OPERATION,
    &optimizer::OPERATION,
    &best_token::OPERATION,
    &cache::OPERATION,
];

/// The most rows in one pass, and the longest loop in any shader. lavapipe 22 silently ends a
/// thread's loops after 65,535 trips in all.
pub(crate) const MAX_TRIPS: usize = 16_384;
