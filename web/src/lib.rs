//! wgformer's public API, as classes for JavaScript. The TypeScript in `../lib/` wraps them.
//!
//! Options and results cross as JSON, in the shapes that the library's types have.

#![cfg(target_family = "wasm")]

mod calls;
mod device;
mod files;
mod lab;
mod messages;
mod models;
mod training;
