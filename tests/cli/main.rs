//! The `wgformer` command, run as a user runs it.

mod bad_input;
mod export;
mod lab;
mod pretrained;
mod training;
mod translating;
mod workspace;
