//! What a caller asks to be trained.

use crate::kernels::Device;
use crate::text::Corpus;
use crate::train::settings::TrainOptions;

#[derive(Clone, Copy)]
pub(in crate::train) struct Request<'a> {
    pub device: &'a Device,
    pub corpus: &'a Corpus,
    pub valid: Option<&'a Corpus>,
    /// They have been validated.
    pub options: &'a TrainOptions,
    #[cfg(not(target_family = "wasm"))]
    pub tuning: super::tuning::TuningLimits,
}
