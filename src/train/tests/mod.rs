//! Tests that span several modules of training.

mod fine_tuning;
mod in_memory;
mod runs;
mod steps;
mod tuning;
