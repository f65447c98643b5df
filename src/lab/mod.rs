//! Measures shader variants on the adapter at hand.
//!
//! This module needs the `unstable-lab` feature, and is free to change between releases.

mod matmul;
mod step;
mod timing;

pub use matmul::bench_matmul;
pub use step::bench_step;
pub use timing::Measurement;
