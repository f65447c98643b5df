//! `wgformer bench`

use wgformer::Preset;
use wgformer::lab::{Measurement, bench_matmul, bench_step};

use crate::Outcome;
use crate::arguments::{DeviceArguments, choice};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
#[command(after_help = "Example: wgformer bench matmul --shape 512 --model micro")]
pub struct Arguments {
    /// The operation whose variants to rank [default: matmul, unless --model is given]
    #[arg(value_parser = ["matmul"])]
    operation: Option<String>,
    /// MxNxK, or N for a cube; :nt or :tn after it transposes an operand. May be repeated
    #[arg(long, default_value = "512")]
    shape: Vec<String>,
    /// Time a whole training step of this preset
    #[arg(long, value_name = "PRESET", value_parser = choice::<Preset>)]
    model: Option<Preset>,
    #[command(flatten)]
    device: DeviceArguments,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let device = arguments.device.open()?;
    let mut measurements = Vec::new();
    if arguments.operation.is_some() || arguments.model.is_none() {
        for shape in &arguments.shape {
            measurements.extend(bench_matmul(&device, shape)?);
        }
    }
    if let Some(preset) = arguments.model {
        measurements.push(bench_step(&device, preset)?);
    }
    if json {
        return Ok(print_json(&measurements)?);
    }
    print(format!(
        "{:14} {:22} {:16} {:>10} {:>9} {:>8}",
        "operation", "shape", "variant", "ms", "GFLOP/s", "error"
    ))?;
    for Measurement { operation, shape, variant, milliseconds, gflops, error, chosen, .. } in
        measurements
    {
        let (error, mark) = (
            error.map_or("-".into(), |error| format!("{error:.1e}")),
            if chosen { "  chosen" } else { "" },
        );
        print(format!(
            "{operation:14} {shape:22} {variant:16} {milliseconds:10.3} {gflops:9.2} {error:>8}{mark}"
        ))?;
    }
    Ok(())
}
