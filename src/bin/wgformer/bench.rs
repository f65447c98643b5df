//! `wgformer bench`

use std::path::PathBuf;

use wgformer::lab::{
    Baseline, HtmlReport, Measurement, ModelBench, ModelOptions, ModelSource, Ranking,
    RankingOptions,
};
use wgformer::{Device, Precision};

use crate::Outcome;
use crate::arguments::{DeviceArguments, choice, model_source, operation};
use crate::bench_tables::describe;
use crate::output_file::Format;
use crate::status::Status;
use crate::terminal::{note, one_line, print, print_json};

const BATCH_TOKENS: usize = 1024;

const PAGE: Format = Format {
    name: "an HTML page",
    extensions: &["html", "htm", ""],
    is_ours: |start| start.contains("<title>wgformer bench"),
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  wgformer bench matmul --shape 512 --shape 1024x256x128:nt
  wgformer bench --shader my.wgsl
  wgformer bench --model tiny --precision mixed --html report.html
  wgformer bench attention --json > old.json
  wgformer bench attention --compare old.json

--variant narrows an operation's table to that variant and naive.")]
pub struct Arguments {
    /// The operation whose variants to rank [default: all, unless --model or --shader is given]
    #[arg(value_parser = operation())]
    operation: Option<String>,
    /// Sizes such as 512x256x128:nt, or one number for all of them; may be repeated [default:
    /// shapes that suit the adapter]
    #[arg(long)]
    shape: Vec<String>,
    /// Check this WGSL file, and rank it beside our variants; may be repeated
    #[arg(long, value_name = "FILE")]
    shader: Vec<PathBuf>,
    /// The variant whose constants and grid --shader inherits [default: the most similar one]
    #[arg(long, value_name = "VARIANT", requires = "shader")]
    like: Option<String>,
    /// The precision that variants are chosen for, and that --model runs in
    #[arg(long, value_name = "f32|mixed", default_value = "f32", value_parser = choice::<Precision>)]
    precision: Precision,

    /// Time a training step and decoding, on sentences of 16 tokens
    #[arg(long, help_heading = "Model", value_name = "PRESET|FOLDER", value_parser = model_source)]
    model: Option<ModelSource>,
    /// The target tokens in a training step
    #[arg(long, help_heading = "Model", value_name = "TOKENS", default_value_t = BATCH_TOKENS, requires = "model")]
    batch_tokens: usize,
    /// A vocabulary size to use instead of the model's
    #[arg(long, help_heading = "Model", value_name = "N", requires = "model")]
    vocab_size: Option<usize>,
    /// Only build the training step, and report its memory, dispatches and host time
    #[arg(long, help_heading = "Model", requires = "model")]
    dry_run: bool,

    /// Also write a page with bar charts and a roofline
    #[arg(long, help_heading = "Reports", value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show each time's change since these results of `bench --json`
    #[arg(long, help_heading = "Reports", value_name = "OLD.json")]
    compare: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArguments,
}

impl Arguments {
    fn ranking(&self, device: &Device) -> Outcome<Option<Ranking>> {
        let is_asked =
            self.operation.is_some() || !self.shape.is_empty() || !self.shader.is_empty();
        let mut options = RankingOptions::default();
        options.operation.clone_from(&self.operation);
        options.shapes.clone_from(&self.shape);
        options.shaders.clone_from(&self.shader);
        options.like.clone_from(&self.like);
        options.precision = self.precision;
        if !is_asked && self.model.is_some() {
            return Ok(None);
        }
        Ok(Some(Ranking::new(device, &options)?))
    }

    fn model(&self, device: &Device) -> Outcome<Option<ModelBench>> {
        let Some(source) = &self.model else { return Ok(None) };
        let mut options = ModelOptions::new(source.clone());
        options.batch_tokens = Some(self.batch_tokens);
        options.vocab_size = self.vocab_size;
        options.precision = self.precision;
        Ok(Some(ModelBench::new(device, &options)?))
    }
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    // Every input is read before anything is timed.
    let baseline = arguments.compare.as_deref().map(Baseline::read).transpose()?;
    if let Some(path) = &arguments.html {
        let inputs = arguments.shader.iter().chain(&arguments.compare).map(PathBuf::as_path);
        PAGE.claim(path, &Vec::from_iter(inputs))?;
    }
    let page = arguments.html.as_deref().map(HtmlReport::new).transpose()?;
    let device = arguments.device.open()?;
    let (ranking, model) = (arguments.ranking(&device)?, arguments.model(&device)?);
    ranking.iter().flat_map(Ranking::notes).map(one_line).for_each(note);

    let (status, mut tables) = (Status::new(), Vec::new());
    let show = |work: &str| status.show_on_terminal(work);
    let mut report = |mut rows: Vec<Measurement>| -> Outcome {
        if let Some(baseline) = &baseline {
            rows.iter_mut().for_each(|row| baseline.compare(row));
        }
        if !json {
            status.aside(|| print(describe(&rows)))?;
        }
        tables.push(rows);
        Ok(())
    };
    if let Some(ranking) = &ranking {
        ranking.tables(&show)?.try_for_each(|rows| report(rows?))?;
    }
    match &model {
        None => {}
        Some(model) if arguments.dry_run => {
            show("building a training step");
            report(vec![model.dry_run()?])?;
        }
        Some(model) => {
            show("timing a training step");
            report(vec![model.training_step()?])?;
            show("timing decoding");
            report(vec![model.decoding()?])?;
        }
    }

    let rows = tables.concat();
    if baseline.is_some() && rows.iter().all(|row| row.change.is_none()) {
        status.aside(|| {
            log::warn!("--compare found no earlier time with the same operation, variant and shape")
        });
    }
    if json {
        status.aside(|| print_json(&rows))?;
    }
    Ok(page.map_or(Ok(()), |page| page.write(&device, &tables, &show))?)
}
