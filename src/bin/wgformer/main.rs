//! The `wgformer` command: arguments, progress and printing.

mod arguments;
mod attention_page;
mod bench;
mod bench_saved;
mod bench_tables;
mod check;
mod classify;
mod comparison;
mod completions;
mod corpus;
mod devices;
mod embed;
mod evaluate;
mod export;
mod input;
mod interrupt;
mod line_results;
mod messages;
mod model_arguments;
mod output_file;
mod prefix_hint;
mod ranks;
mod rerank;
mod score;
mod serve;
mod shader_folder;
mod shaders;
mod starters;
mod status;
mod table;
mod terminal;
mod test_set;
mod train;
mod train_display;
mod train_settings;
mod transcribe;
mod transcript_files;
mod translate;
mod translate_document;
mod translation_warnings;
mod tune;
mod unknown_text;
mod vector_file;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Train and run Transformers on any GPU.
#[derive(Parser)]
#[command(
    version,
    after_help = "RUST_LOG=info shows the choices of adapter, shaders and memory plan."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON value, and nothing else, on standard output
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the GPUs that wgformer can use
    #[command(after_help = devices::EXAMPLES)]
    Devices,
    /// Train a model on pairs of text, from scratch or from another model
    Train(Box<train::Arguments>),
    /// Translate lines of text, or a PO, XLIFF, SRT or WebVTT document
    #[command(visible_alias = "generate")]
    Translate(translate::Arguments),
    /// Turn recordings of speech into text or subtitles
    Transcribe(transcribe::Arguments),
    /// Score a translator, a classifier or an embedder on a test set
    Evaluate(evaluate::Arguments),
    /// Print the log-probability of each target, given its source
    Score(score::Arguments),
    /// Turn each line into a vector
    Embed(embed::Arguments),
    /// Give each line a label
    Classify(classify::Arguments),
    /// Score each line against a query, and print the best first
    Rerank(rerank::Arguments),
    /// Serve models over HTTP, with the APIs of LibreTranslate, OpenAI and Cohere
    Serve(serve::Arguments),
    /// Report what training would read from a corpus, and what it would drop
    Corpus(corpus::Arguments),
    /// Write a trained model as a folder that transformers loads
    Export(export::Arguments),
    /// Compare every shader variant that this GPU runs with the CPU reference
    Check(check::Arguments),
    /// Rank the shader variants on this GPU, or time a whole model
    Bench(bench::Arguments),
    /// Find the fastest variants for a model on this GPU, and use them from now on
    Tune(tune::Arguments),
    /// Print the expanded shaders of every variant, as WGSL, HLSL, MSL or SPIR-V
    Shaders(shaders::Arguments),
    /// Print a script that lets a shell complete commands and flags
    Completions(completions::Arguments),
}

/// Why a command ended early.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{}", messages::reword_error(.0))]
    Library(#[from] wgformer::Error),
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    Check(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error(
        "{}\nThe checkpoint of step {step} is intact, and --resume goes on from there.",
        messages::reword_error(.error)
    )]
    Resumable { error: wgformer::Error, step: usize },
    #[error("interrupted at step {step}; the same command with --resume goes on from there")]
    Interrupted { step: usize },
}

type Outcome<T = ()> = Result<T, Failure>;

fn main() -> ExitCode {
    let mut definition = Arguments::command();
    let matches = definition.get_matches_mut();
    if let Some(name) = matches.subcommand_name()
        && let Some(subcommand) = definition.find_subcommand(name)
    {
        messages::initialize(subcommand);
    }
    let Arguments { command, json } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    terminal::start_logging();
    interrupt::install_handler();
    let outcome = match command {
        Command::Devices => devices::run(json),
        Command::Train(arguments) => train::run(&arguments, &matches, json),
        Command::Translate(arguments) => translate::run(&arguments, json),
        Command::Transcribe(arguments) => transcribe::run(&arguments, json),
        Command::Evaluate(arguments) => evaluate::run(&arguments, json),
        Command::Score(arguments) => score::run(&arguments, json),
        Command::Embed(arguments) => embed::run(&arguments, json),
        Command::Classify(arguments) => classify::run(&arguments, json),
        Command::Rerank(arguments) => rerank::run(&arguments, json),
        Command::Serve(arguments) => serve::run(&arguments, json),
        Command::Corpus(arguments) => corpus::run(&arguments, json),
        Command::Export(arguments) => export::run(&arguments, json),
        Command::Check(arguments) => check::run(&arguments, json),
        Command::Bench(arguments) => bench::run(&arguments, json),
        Command::Tune(arguments) => tune::run(&arguments, json),
        Command::Shaders(arguments) => shaders::run(&arguments, json),
        Command::Completions(arguments) => completions::run(&arguments, json),
    };
    let failure = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(interruption @ Failure::Interrupted { .. }) => {
            terminal::note(interruption);
            return ExitCode::from(interrupt::EXIT_CODE);
        }
        Err(failure) => failure,
    };
    terminal::note(format!("error: {failure}"));
    match failure {
        Failure::BadInput(_) => ExitCode::from(2),
        Failure::Library(error) if error.is_bad_input() => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    }
}
