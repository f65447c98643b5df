//! Tests that span several modules of training.

mod batch_splitting;
mod fine_tuning;
mod fixture;
mod in_memory;
mod mixed_precision;
mod objectives;
mod planning;
mod runs;
mod steps;
mod tuning;
