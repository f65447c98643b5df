//! `wgformer tune`

use wgformer::Precision;
use wgformer::lab::{ModelOptions, ModelSource, tune};

use crate::Outcome;
use crate::arguments::{DeviceArguments, choice, model_source};
use crate::status::Status;
use crate::table::Table;
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  wgformer tune --model tiny
  wgformer tune --model sentence-transformers/all-MiniLM-L6-v2
  wgformer tune --model my-model --batch-tokens 4096 --precision mixed")]
pub struct Arguments {
    /// The preset, model folder or Hugging Face id whose shapes to tune for
    #[arg(long, value_name = "PRESET|MODEL", value_parser = model_source)]
    model: ModelSource,
    /// The target tokens in a training step [default: the preset's, or 1024 for an encoder]
    #[arg(long, value_name = "TOKENS")]
    batch_tokens: Option<usize>,
    /// A vocabulary size to use instead of the model's
    #[arg(long, value_name = "N")]
    vocab_size: Option<usize>,
    /// The precision that training will have
    #[arg(long, value_name = "f32|mixed", default_value = "f32", value_parser = choice::<Precision>)]
    precision: Precision,
    #[command(flatten)]
    device: DeviceArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let mut options = ModelOptions::new(arguments.model.clone());
    options.batch_tokens = arguments.batch_tokens;
    options.vocab_size = arguments.vocab_size;
    options.precision = arguments.precision;
    let (device, status) = (arguments.device.open()?, Status::new());
    let report = tune(&device, &options, &|work| status.show(work))?;
    drop(status);
    if json {
        return Ok(print_json(&report)?);
    }
    let Some(cache) = report.cache else {
        return Ok(print("There was nothing to choose between.")?);
    };
    let rows = report.choices.iter().map(|each| {
        let remark = match each.default_milliseconds {
            _ if each.variant == each.default => "the default".into(),
            Some(default) => {
                format!("{:.2}x as fast as {}", default / each.milliseconds, each.default)
            }
            None => format!("in place of {}", each.default),
        };
        [
            each.operation.into(),
            each.shape.clone(),
            if each.half { "mixed".into() } else { String::new() },
            each.variant.into(),
            format!("{:.3}", each.milliseconds),
            remark,
        ]
    });
    print(Table::new(4, ["operation", "shape", "precision", "winner", "ms", ""], rows))?;
    Ok(print(format!("Saved in {}", cache.display()))?)
}
