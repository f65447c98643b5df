//! `wgformer export`

use std::path::PathBuf;

use wgformer::ExportOptions;

use crate::Outcome;
use crate::terminal::{log_note, print, print_json};

#[derive(clap::Args)]
#[command(after_help = "Example: wgformer export --model my-model --out my-model-hf")]
pub struct Arguments {
    /// A folder that `train` wrote
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// The folder to write
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace a model that --out already holds
    #[arg(long)]
    overwrite: bool,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut options = ExportOptions::default();
    options.overwrite = arguments.overwrite;
    let summary = wgformer::export(&arguments.model, &arguments.out, &options)?;
    if let Some(prefix) = &summary.prefix {
        log_note!(
            "put {prefix:?} before each source: config.json has it as \"prefix\", but transformers does not add it"
        );
    }
    if json {
        Ok(print_json(&summary)?)
    } else {
        Ok(print(format!("Wrote a {} model to {}", summary.model_type, arguments.out.display()))?)
    }
}
