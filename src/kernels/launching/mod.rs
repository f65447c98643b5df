//! Turns an operation into dispatches: operands, uniforms, shader templates, and the recording and
//! replay of a program.

mod dropout;
mod executable;
mod launch;
mod matrix;
mod recorder;
mod shader_file;
#[cfg(test)]
mod split_tests;
mod step;
mod weight_format;

pub(crate) use dropout::Dropout;
pub(super) use dropout::scramble;
pub(crate) use executable::Executable;
pub(crate) use launch::{Launch, Member, Pass, Word};
pub(crate) use matrix::Matrix;
pub(crate) use recorder::Recorder;
pub(crate) use shader_file::{Constant, ShaderFault, ShaderFile, shader};
pub(super) use shader_file::{Constants, FRAGMENTS};
pub(crate) use step::{ChoosingRows, Count, Side, Step};
pub use weight_format::WeightFormat;
