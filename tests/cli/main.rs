//! The `wgformer` command, run as a user runs it.

mod bad_input;
mod corpus;
mod devices;
mod documents;
mod drivers;
mod export;
mod faults;
mod fine_tuning;
mod format_1;
mod format_2;
mod heads;
mod help;
mod lab;
mod lab_results;
mod lab_shaders;
mod mock_device;
mod output_files;
mod pretrained;
#[cfg(feature = "mpi")]
mod ranks;
mod releases;
mod serving;
mod shaders;
mod tasks;
mod training;
mod transcribing;
mod translating;
mod unknown_text;
mod workspace;
