//! The `wgformer` command, run as a user runs it.

mod bad_input;
mod corpus;
mod lab;
mod pretrained;
mod training;
mod translating;
mod workspace;
