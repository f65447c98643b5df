//! `wgformer bench`

use std::collections::BTreeSet;
use std::path::PathBuf;

use wgformer::lab::{
    HtmlReport, Measurement, ModelBench, ModelOptions, ModelSource, Ranking, RankingOptions,
    SavedResults, ShaderSource, Sweep,
};
use wgformer::{Device, Precision};

use crate::Outcome;
use crate::arguments::{DeviceArguments, choice, model_source, operation};
use crate::bench_saved;
use crate::bench_tables::describe;
use crate::messages::reword;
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
  wgformer shaders softmax --starter > my.wgsl
  wgformer bench --shader my.wgsl
  wgformer bench matmul --sweep TILE_ROWS=32,64,128 --sweep DEPTH=8,16,32
  wgformer bench --model tiny --precision mixed --html report.html
  wgformer bench attention --json > old.json
  wgformer bench attention --compare old.json
  wgformer bench --show laptop.json desktop.json --html both.html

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
    /// Rank every combination of these values, in --shader or else in one of our variants; may be
    /// repeated, up to 64 combinations
    #[arg(long, value_name = "CONSTANT=A,B,…")]
    sweep: Vec<Sweep>,
    /// The variant whose constants and grid --shader inherits, or that --sweep varies [default: the
    /// one that the file names or is most like, or one that has the constants]
    #[arg(long, value_name = "VARIANT")]
    like: Option<String>,
    /// The precision that variants are chosen for, and that --model runs in
    #[arg(long, value_name = "f32|mixed", default_value = "f32", value_parser = choice::<Precision>)]
    precision: Precision,

    /// Time a training step and inference of a preset, a folder or a Hugging Face id, on sentences
    /// of 16 tokens
    #[arg(long, help_heading = "Model", value_name = "PRESET|MODEL", value_parser = model_source)]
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
    #[arg(long, help_heading = "Reports", value_name = "OLD.json", alias = "baseline")]
    compare: Option<PathBuf>,
    /// Run nothing, and show these results of `bench --json` side by side
    #[arg(long, help_heading = "Reports", value_name = "FILE", num_args = 1..,
        conflicts_with_all = ["shape", "shader", "sweep", "like", "precision", "model", "compare", "variant"])]
    show: Vec<PathBuf>,
    #[command(flatten)]
    device: DeviceArguments,
}

impl Arguments {
    fn ranking(&self, device: &Device) -> Outcome<Option<Ranking>> {
        let is_asked = self.operation.is_some()
            || self.like.is_some()
            || !(self.shape.is_empty() && self.shader.is_empty() && self.sweep.is_empty());
        let mut options = RankingOptions::default();
        options.operation.clone_from(&self.operation);
        options.shapes.clone_from(&self.shape);
        for path in &self.shader {
            options.shaders.push(ShaderSource::read(path)?);
        }
        options.sweep.clone_from(&self.sweep);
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
    let baseline = arguments.compare.as_deref().map(SavedResults::read).transpose()?;
    if let Some(path) = &arguments.html {
        let inputs = arguments.shader.iter().chain(&arguments.compare).chain(&arguments.show);
        PAGE.claim(path, &Vec::from_iter(inputs.map(PathBuf::as_path)))?;
    }
    let page = arguments.html.as_deref().map(HtmlReport::new).transpose()?;
    if !arguments.show.is_empty() {
        return bench_saved::show(&arguments.show, arguments.operation.as_deref(), page, json);
    }
    let device = arguments.device.open()?;
    let (mut ranking, model) = (arguments.ranking(&device)?, arguments.model(&device)?);
    ranking.iter().flat_map(Ranking::notes).for_each(|each| note(one_line(&reword(each))));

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
    while let Some(ranking) = &mut ranking
        && let Some(table) = ranking.next_table(&show)?
    {
        for each in &table.left_out {
            let problem = format!("{}={}: {}", each.operation, each.variant, each.reason);
            status.aside(|| log::warn!("leaving out {}", one_line(&problem)));
        }
        report(table.rows)?;
    }
    match &model {
        None => {}
        Some(model) if arguments.dry_run => {
            show("building a training step");
            report(vec![model.dry_run()?])?;
        }
        Some(model) => {
            if model.trains() {
                show("timing a training step");
                report(vec![model.training_step()?])?;
            }
            show("timing inference");
            report(vec![model.inference()?])?;
        }
    }

    let rows = tables.concat();
    if baseline.is_some() && rows.iter().all(|row| row.change.is_none()) {
        status.aside(|| {
            log::warn!("--compare found no earlier time with the same operation, variant and shape")
        });
    }
    if json {
        for note in BTreeSet::from_iter(rows.iter().flat_map(|row| &row.change_note)) {
            status.aside(|| log::warn!("{}", one_line(note)));
        }
        status.aside(|| print_json(&rows))?;
    }
    Ok(page.map_or(Ok(()), |page| page.write(&device, &tables, &show))?)
}
