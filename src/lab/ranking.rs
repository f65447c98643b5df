//! Ranks the variants of operations, and a user's shaders among them.

use std::path::PathBuf;

use super::user_shader::UserShader;
use super::{Measurement, Status, named_or_all, variants_to_run};
use crate::error::{Error, Result};
use crate::gpu::{Stopwatch, block_on};
use crate::kernels::tuning::{Timing, Workload};
use crate::kernels::{CaseRun, Device, Operation, Precision, Variant};

/// What to rank.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RankingOptions {
    /// By default, the operations of `shaders`, or else all.
    pub operation: Option<String>,
    /// The shapes to time. Each is used for the operations that can parse it. By default, shapes
    /// that suit the adapter.
    pub shapes: Vec<String>,
    /// WGSL files to rank beside our variants.
    pub shaders: Vec<PathBuf>,
    /// The variant that `shaders` are modified copies of. By default, the one most similar to each.
    pub like: Option<String>,
    /// The precision for which a variant is marked as chosen.
    pub precision: Precision,
}

/// Operations and shapes that are ready to be timed.
pub struct Ranking {
    device: Device,
    workloads: Vec<Workload>,
    shaders: Vec<UserShader>,
}

impl Ranking {
    /// Reads the shapes and the shaders, and runs nothing.
    pub fn new(device: &Device, options: &RankingOptions) -> Result<Self> {
        let device = device.with_precision(options.precision);
        let mut operations = named_or_all(options.operation.as_deref())?;
        let mut shaders = Vec::new();
        for path in &options.shaders {
            let like = options.like.as_deref();
            shaders.push(UserShader::read(&device, path, &operations, like, &shaders)?);
        }
        if !shaders.is_empty() {
            operations.retain(|each| shaders.iter().any(|shader| shader.serves(each)));
        }
        let workloads = workloads(&device, &operations, &options.shapes)?;
        Ok(Self { device, workloads, shaders })
    }

    /// For each of the user's shaders, a note that says which of our shaders it replaces.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.shaders.iter().map(|shader| &*shader.note)
    }

    /// Checks the user's shaders, and then gives a table for each operation and shape, the fastest
    /// variant first. Each is timed when it is asked for.
    pub fn tables<'a>(
        &'a self,
        status: Status<'a>,
    ) -> Result<impl Iterator<Item = Result<Vec<Measurement>>>> {
        for shader in &self.shaders {
            status(&format!("checking {}", shader.variant.name));
            block_on(shader.check(&self.device))?;
        }
        Ok(self.workloads.iter().map(move |workload| block_on(self.rank(workload, status))))
    }

    async fn rank(&self, workload: &Workload, status: Status<'_>) -> Result<Vec<Measurement>> {
        let (device, Workload { operation, shape, .. }) = (&self.device, *workload);
        status(&format!("preparing {workload}"));
        let (case, mut stopwatch) = (workload.case(), Stopwatch::new(device.gpu())?);
        let mut table = Vec::new();
        let mut time = async |variant, verified: Option<CaseRun>| -> Result<()> {
            if let Some(verified) = verified {
                let sample = async |repeats| verified.program.time(&mut stopwatch, repeats).await;
                let timing = Timing::of(sample).await?;
                table.push(measurement(workload, variant, &verified, timing));
            }
            Ok(())
        };
        for shader in self.shaders.iter().filter(|shader| shader.serves(operation)) {
            status(&format!("timing {workload}: {}", shader.variant.name));
            time(shader.variant, shader.prepare(device, &case).await?).await?;
        }
        for variant in variants_to_run(device, operation) {
            if variant.unmet_need(device.adapter()).is_none() {
                status(&format!("timing {workload}: {}", variant.name));
                time(variant, workload.prepare_verified(device, &case, variant).await?).await?;
            }
        }
        if table.is_empty() {
            let problem = format!("no variant could run {workload}");
            let is_taken =
                variants_to_run(device, operation).iter().any(|variant| (variant.takes)(&shape));
            return Err(if is_taken { Error::Device(problem) } else { Error::Setting(problem) });
        }

        let chosen = device.choose(operation, shape).variant.name;
        let naive =
            table.iter().find(|row| row.variant == "naive").and_then(|row| row.milliseconds);
        for row in &mut table {
            row.chosen = row.variant == chosen;
            row.speedup = naive.zip(row.milliseconds).map(|(naive, own)| naive / own);
        }
        table.sort_by(|a, b| {
            a.milliseconds.partial_cmp(&b.milliseconds).expect("times are numbers")
        });
        Ok(table)
    }
}

fn workloads(
    device: &Device,
    operations: &[&'static Operation],
    shapes: &[String],
) -> Result<Vec<Workload>> {
    for shape in shapes {
        if operations.iter().all(|operation| operation.shape(shape).is_err()) {
            operations[0].shape(shape)?;
        }
    }
    let mut workloads = Vec::new();
    for &operation in operations {
        let defaults =
            if shapes.is_empty() { Workload::default_shapes(device, operation) } else { &[] };
        let given = shapes.iter().map(String::as_str).filter(|each| operation.shape(each).is_ok());
        for shape in given.chain(defaults.iter().copied()) {
            workloads.push(Workload::new(device, operation, shape)?);
        }
    }
    Ok(workloads)
}

fn measurement(
    workload: &Workload,
    variant: &Variant,
    verified: &CaseRun,
    timing: Timing,
) -> Measurement {
    let (flops, bytes) = (workload.cost.flops, workload.bytes());
    let computes = flops > 0.0;
    Measurement {
        operation: workload.operation.name,
        variant: variant.name,
        shape: workload.shape.to_string(),
        gflops: computes.then(|| 1e-9 * flops / timing.seconds),
        gbps: (!computes).then(|| 1e-9 * bytes / timing.seconds),
        flops_per_byte: computes.then(|| flops / bytes),
        error: Some(verified.error).filter(|error| !error.is_nan()),
        half: verified.program.choices.iter().any(|choice| choice.variant.is_half()),
        device_bytes: verified.device_bytes,
        ..Measurement::default()
    }
    .timed(timing)
}
