//! One table: checks the variants of an operation at one shape, times them, and ranks them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::interleaving::{Pacing, interleave};
use super::ties::{Samples, ranks};
use crate::error::{Error, Result};
use crate::gpu::Stopwatch;
use crate::kernels::tuning::{Timing, Workload};
use crate::kernels::{CaseRun, Device, Executable, Pass, Variant};
use crate::lab::custom::CustomVariant;
use crate::lab::{Measurement, Provenance, Status, variants_to_run};

/// Short work is repeated for this long in each sample, which is 150 ticks of Chrome's timestamps.
const SAMPLE_SECONDS: f64 = 0.015;
/// The same by the host's clock, which also counts the wait for the device.
const HOST_SAMPLE_SECONDS: f64 = 0.05;

/// The variants of one operation at one shape.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RankedTable {
    /// The fastest first. There is at least one.
    pub rows: Vec<Measurement>,
    /// The variants and the combinations of a sweep that could not be timed.
    pub left_out: Vec<LeftOut>,
}

/// A variant that is wrong, or cannot run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The operation.
    pub operation: &'static str,
    /// The variant.
    pub variant: String,
    /// Why, on one line.
    pub reason: String,
}

impl LeftOut {
    pub(in crate::lab) fn new(operation: &'static str, variant: &str, reason: &str) -> Self {
        let reason = Vec::from_iter(reason.split_whitespace()).join(" ");
        Self { operation, variant: variant.into(), reason }
    }
}

#[derive(Clone, Copy)]
enum Candidate<'a> {
    Ours(&'static Variant),
    Custom(&'a CustomVariant),
}

impl Candidate<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::Ours(variant) => variant.name,
            Self::Custom(custom) => custom.name(),
        }
    }
}

pub(super) struct TableRun<'a> {
    device: &'a Device,
    workload: Workload,
    status: Status<'a>,
    stopwatch: Stopwatch,
    /// The variants that have passed and wait to be timed. They share their operands, and each has
    /// its own scratch.
    waiting: Vec<(Candidate<'a>, CaseRun)>,
    timed: Vec<(Measurement, Samples)>,
    left_out: Vec<LeftOut>,
}

impl<'a> TableRun<'a> {
    pub fn new(device: &'a Device, workload: Workload, status: Status<'a>) -> Result<Self> {
        Ok(Self {
            device,
            workload,
            status,
            stopwatch: Stopwatch::new(device.gpu())?,
            waiting: Vec::new(),
            timed: Vec::new(),
            left_out: Vec::new(),
        })
    }

    /// Ranks our variants, and those of `custom` that are for this operation.
    pub async fn rank(mut self, custom: &'a [CustomVariant]) -> Result<RankedTable> {
        let Self { device, workload, status, .. } = self;
        let operation = workload.operation;
        status(&format!("preparing {workload}"));
        let case = workload.case();
        let custom = custom.iter().filter(|each| each.is_ranked_as(operation));
        let ours = variants_to_run(device, operation).into_iter();
        let ours = ours.filter(|variant| variant.unmet_need(device.adapter()).is_none());
        for candidate in custom.map(Candidate::Custom).chain(ours.map(Candidate::Ours)) {
            status(&format!("checking {workload}: {}", candidate.name()));
            let verify = async || match candidate {
                Candidate::Ours(variant) => workload.verify(device, &case, variant).await,
                Candidate::Custom(custom) => custom.verify(device, &case).await.map(Some),
            };
            let mut verified = verify().await;
            if matches!(verified, Err(Error::OutOfMemory(_))) && !self.waiting.is_empty() {
                self.time_waiting().await?;
                verified = verify().await;
            }
            match verified {
                Ok(run) => self.waiting.extend(run.map(|run| (candidate, run))),
                Err(Error::Device(reason) | Error::OutOfMemory(reason)) => {
                    // If the device itself has failed, this returns that error.
                    device.gpu().finish().await?;
                    self.left_out.push(LeftOut::new(operation.name, candidate.name(), &reason));
                }
                Err(other) => return Err(other),
            }
        }
        self.time_waiting().await?;
        self.finish()
    }

    /// Times the waiting variants together, and frees their memory.
    async fn time_waiting(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let group = self.timed.last().map_or(0, |(_, samples)| samples.group + 1);
        if group == 1 && !waiting.is_empty() {
            log::warn!(
                "the variants of {} do not fit the memory together, so not all are timed in the \
                 same rounds; raise `max_memory` for a closer comparison",
                self.workload
            );
        }
        (self.status)(&format!("timing {}", self.workload));
        let has_timestamps = self.device.adapter().has("timestamps");
        let sample_seconds = if has_timestamps { SAMPLE_SECONDS } else { HOST_SAMPLE_SECONDS };
        let stopwatch = &mut self.stopwatch;
        let sample =
            async |index: usize, repeats| waiting[index].1.program.time(stopwatch, repeats).await;
        let timed = interleave(waiting.len(), sample_seconds, sample).await?;
        for ((candidate, run), (samples, pacing)) in waiting.iter().zip(timed) {
            let mut row = self.measurement(*candidate, run, samples.timing());
            if let Some(share) = forward_share(&run.program, &mut self.stopwatch, pacing).await? {
                row.forward_milliseconds = row.milliseconds.map(|all| share * all);
                row.backward_milliseconds = row.milliseconds.map(|all| (1.0 - share) * all);
            }
            self.timed.push((row, Samples { group, ..samples }));
        }
        Ok(())
    }

    fn measurement(&self, candidate: Candidate, run: &CaseRun, timing: Timing) -> Measurement {
        let workload = &self.workload;
        let (flops, bytes) = (workload.cost.flops, workload.bytes());
        let computes = flops > 0.0;
        Measurement {
            operation: workload.operation.name,
            variant: candidate.name(),
            constants: match candidate {
                Candidate::Ours(_) => BTreeMap::new(),
                Candidate::Custom(custom) => custom.swept.iter().copied().collect(),
            },
            shape: workload.shape.to_string(),
            includes_backward: run.program.launches().iter().any(|each| each.pass != Pass::Forward),
            gflops: computes.then(|| 1e-9 * flops / timing.seconds),
            gbps: (!computes).then(|| 1e-9 * bytes / timing.seconds),
            flops_per_byte: computes.then(|| flops / bytes),
            error: Some(run.error).filter(|error| !error.is_nan()),
            half: run.program.choices.iter().any(|choice| choice.variant.is_half()),
            device_bytes: run.device_bytes,
            provenance: Provenance::of(self.device),
            ..Measurement::default()
        }
        .timed(timing)
    }

    fn finish(mut self) -> Result<RankedTable> {
        let Workload { operation, shape, .. } = self.workload;
        if self.timed.is_empty() {
            let mut problem = format!("no variant could run {}", self.workload);
            for LeftOut { variant, reason, .. } in &self.left_out {
                problem += &format!("\n  {variant}: {reason}");
            }
            let ours = variants_to_run(self.device, operation);
            let is_taken = ours.iter().any(|variant| (variant.takes)(&shape));
            return Err(if is_taken { Error::Device(problem) } else { Error::Setting(problem) });
        }
        self.timed.sort_by(|(_, a), (_, b)| a.timing().seconds.total_cmp(&b.timing().seconds));
        let (mut rows, samples): (Vec<_>, Vec<_>) = self.timed.into_iter().unzip();
        let ranks = ranks(&Vec::from_iter(&samples));
        let chosen = self.device.choose(operation, shape).variant.name;
        let naive = rows.iter().find(|row| row.variant == "naive").and_then(|row| row.milliseconds);
        for (row, &rank) in rows.iter_mut().zip(&ranks) {
            row.rank = Some(rank);
            row.tied = ranks.iter().filter(|&&other| other == rank).count() > 1;
            row.chosen = row.variant == chosen;
            row.speedup = naive.zip(row.milliseconds).map(|(naive, own)| naive / own);
        }
        Ok(RankedTable { rows, left_out: self.left_out })
    }
}

/// The forward pass's share of the time, if the program has a separate backward pass.
async fn forward_share(
    program: &Executable,
    stopwatch: &mut Stopwatch,
    pacing: Pacing,
) -> Result<Option<f64>> {
    if program.launches().iter().all(|launch| launch.pass != Pass::Backward) {
        return Ok(None);
    }
    let mut shares = Vec::new();
    for _ in 0..if pacing.seconds < 0.5 { 5 } else { 1 } {
        let forward = program.time_pass(stopwatch, pacing.repeats, Pass::Forward).await?;
        let backward = program.time_pass(stopwatch, pacing.repeats, Pass::Backward).await?;
        shares.push(forward / (forward + backward));
    }
    shares.sort_by(f64::total_cmp);
    Ok(Some(shares[shares.len() / 2]))
}
