//! The operations that shaders compute. Each module has the operation's launches, its variants,
//! its CPU reference and its test cases. Its shaders are in the folder of that name in `shaders/`.

pub(crate) mod activation;
pub(crate) mod add_norm;
pub(crate) mod attention;
pub(crate) mod blend;
pub(crate) mod cache;
pub(crate) mod column_sums;
pub(crate) mod contrastive;
pub(crate) mod cross_entropy;
pub(crate) mod embed;
pub(crate) mod feed_forward;
pub(crate) mod log_mel;
pub(crate) mod matmul;
pub(crate) mod muon;
pub(crate) mod norm_linear;
pub(crate) mod optimizer;
pub(crate) mod peak;
pub(crate) mod pooling;
pub(crate) mod softmax;
pub(crate) mod top_k;

use super::Operation;

/// Every operation. Each is listed after those that it builds on.
pub(crate) const OPERATIONS: &[&Operation] = &[
    &matmul::OPERATION,
    &activation::OPERATION,
    &feed_forward::OPERATION,
    &column_sums::OPERATION,
    &softmax::OPERATION,
    &attention::OPERATION,
    &add_norm::OPERATION,
    &cross_entropy::OPERATION,
    &contrastive::OPERATION,
    &embed::OPERATION,
    &optimizer::OPERATION,
    &blend::OPERATION,
    &muon::OPERATION,
    &top_k::OPERATION,
    &top_k::SAMPLE,
    &pooling::OPERATION,
    &log_mel::OPERATION,
    &cache::OPERATION,
    &norm_linear::OPERATION,
    &peak::BANDWIDTH,
    &peak::ARITHMETIC,
];
