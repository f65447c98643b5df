//! The `wgformer` command, run as a user runs it.

mod bad_input;
mod devices;
mod help;
mod corpus;
mod export;
mod lab;
mod pretrained;
mod training;
mod translating;
mod workspace;
