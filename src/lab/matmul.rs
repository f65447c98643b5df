//! Ranks an operation's variants.

use super::Measurement;
use crate::error::Result;
use crate::gpu::Stopwatch;
use crate::kernels::{Device, Operation, Verified};

/// Times every usable variant on random data, the fastest first.
pub fn bench_matmul(device: &Device, shape: &str) -> Result<Vec<Measurement>> {
    let operation = Operation::named("matmul")?;
    let shape = operation.shape(shape)?;
    let (case, cost) =
        ((operation.benchmark.case)(&shape).without_slopes(), (operation.benchmark.cost)(&shape));
    let (mut measurements, mut stopwatch) = (Vec::new(), Stopwatch::new(device.gpu())?);
    for variant in
        operation.variants.iter().filter(|each| each.unmet_need(device.adapter()).is_none())
    {
        let Some(Verified { error, program, .. }) = case.verify(device, operation, variant)? else {
            continue;
        };
        let seconds = program.time(&mut stopwatch, 2)?;
        measurements.push(Measurement {
            operation: operation.name.into(),
            variant: variant.name.into(),
            shape: shape.to_string(),
            milliseconds: 1e3 * seconds,
            gflops: 1e-9 * cost.flops / seconds,
            error: Some(error),
            chosen: variant.name == device.choose(operation, shape).variant.name,
        });
    }
    measurements.sort_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds));
    Ok(measurements)
}
