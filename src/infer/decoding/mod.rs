//! Autoregressive decoding with continuous batching, on token ids.
//!
//! The [`Scheduler`](scheduler::Scheduler) keeps the requests and decides which of them share a step. The
//! [`ModelRunner`](runner::ModelRunner) runs that step on the device. [`EngineCore`] lets any number
//! of threads and tasks share the two.

mod beam_search;
mod capacity;
mod engine_core;
mod kv_cache;
mod logits_processors;
mod programs;
mod request;
mod runner;
mod scheduler;
#[cfg(test)]
mod tests;
mod token_rules;

pub(crate) use engine_core::EngineCore;
pub(crate) use request::{Output, Progress, Request, SequenceId, Source};
pub(crate) use token_rules::{TimestampRules, TokenRules};
