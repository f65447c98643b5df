//! Reads audio files as one channel of samples at a given rate. `symphonia` decodes them, and
//! `rubato` resamples them.

mod decoder;
mod resampler;
mod samples;
mod source;
#[cfg(test)]
mod tests;

pub use source::Audio;
