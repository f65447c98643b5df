//! One operation at one shape, on which variants are checked and then timed.

use crate::error::{Error, Result, require};
use crate::kernels::{
    Case, CaseRun, Choice, Cost, Device, Operation, Shape, Variant, WeightFormat, feed_forward,
    matmul,
};

/// The host keeps several copies of each operand, for the reference. A browser gives it 4 GiB in all.
const MAX_BYTES: f64 = (if cfg!(target_family = "wasm") { 1u64 << 29 } else { 2 << 30 }) as f64;
/// With more work than this, one run of `naive` would take minutes.
const MAX_GFLOP: f64 = 4_000.0;
const MAX_GFLOP_IN_SOFTWARE: f64 = 200.0;
/// The time that a slow CPU takes to generate, copy and transpose an operand, and to compute a
/// reference.
const HOST_SECONDS_PER_FLOAT: f64 = 30e-9;
const HOST_SECONDS_PER_FLOP: f64 = 1e-9;

#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub operation: &'static Operation,
    pub shape: Shape,
    pub cost: Cost,
    build_case: fn(&Shape) -> Case,
}

impl Workload {
    /// Refuses a shape that is too large to time, before anything is allocated.
    pub fn new(device: &Device, operation: &'static Operation, shape: &str) -> Result<Self> {
        let shape = operation.shape(shape)?;
        let benchmark = &operation.benchmark;
        let is_mixed = device.activation_format == WeightFormat::F16;
        let build_case = benchmark.mixed_case.filter(|_| is_mixed).unwrap_or(benchmark.case);
        let workload = Self { operation, shape, cost: (benchmark.cost)(&shape), build_case };
        let (gflop, bytes) = (1e-9 * workload.cost.flops, workload.bytes());
        let max_gflop = if device.traits.software { MAX_GFLOP_IN_SOFTWARE } else { MAX_GFLOP };
        require!(
            gflop <= max_gflop,
            "{workload} is {gflop:.0} GFLOP, and the limit on this adapter is {max_gflop}; choose a smaller shape"
        );
        require!(
            bytes <= MAX_BYTES,
            "{workload} moves {:.1} GiB, and the limit is {} GiB; choose a smaller shape",
            bytes / f64::from(1 << 30),
            MAX_BYTES / f64::from(1 << 30)
        );
        require!(
            device.gpu().require_memory("it", bytes as u64).is_ok(),
            "{workload} needs about {:.1} MiB of device memory; raise `max_memory`, or choose a smaller shape",
            bytes / f64::from(1 << 20)
        );
        Ok(workload)
    }

    pub fn default_shapes(device: &Device, operation: &Operation) -> &'static [&'static str] {
        let benchmark = &operation.benchmark;
        if device.traits.software { benchmark.software_shapes } else { benchmark.hardware_shapes }
    }

    /// The minimum memory traffic, in bytes.
    pub fn bytes(&self) -> f64 {
        4.0 * self.cost.floats_moved
    }

    /// Random inputs, and the results that they must give.
    pub fn case(&self) -> Case {
        (self.build_case)(&self.shape).without_gradient_checks()
    }

    /// About the seconds that [`case`](Self::case) takes on the host.
    pub(super) fn case_seconds(&self) -> f64 {
        // A product's reference is computed later, and only at the cells that are compared.
        let is_product =
            [matmul::OPERATION.name, feed_forward::OPERATION.name].contains(&self.operation.name);
        let reference_flops = if is_product { 0.0 } else { self.cost.flops };
        self.cost.floats_moved * HOST_SECONDS_PER_FLOAT + reference_flops * HOST_SECONDS_PER_FLOP
    }

    /// Builds and checks one of our variants, so that it can be timed on `case`. Gives `None` if it
    /// does not take the shape, and also, with a warning, if it is wrong or does not fit.
    pub async fn prepare_verified(
        &self,
        device: &Device,
        case: &Case,
        variant: &'static Variant,
    ) -> Result<Option<CaseRun>> {
        let prepared = self.verify(device, case, variant).await;
        self.warn_of_failure(device, variant, prepared).await
    }

    /// The same, but a variant that is wrong or does not fit is an error.
    pub async fn verify(
        &self,
        device: &Device,
        case: &Case,
        variant: &'static Variant,
    ) -> Result<Option<CaseRun>> {
        if device.gpu().is_mock {
            let run = case.run_unchecked(device, self.operation, variant);
            return self.after_self_check(device, case, variant, run).await;
        }
        self.after_self_check(device, case, variant, case.verify(device, self.operation, variant))
            .await
    }

    /// [`prepare_verified`](Self::prepare_verified), but the results at this shape are not compared,
    /// which saves most of the time.
    pub(super) async fn prepare_unverified(
        &self,
        device: &Device,
        case: &Case,
        variant: &'static Variant,
    ) -> Result<Option<CaseRun>> {
        let run = case.run_unchecked(device, self.operation, variant);
        let prepared = self.after_self_check(device, case, variant, run).await;
        self.warn_of_failure(device, variant, prepared).await
    }

    async fn warn_of_failure(
        &self,
        device: &Device,
        variant: &Variant,
        prepared: Result<Option<CaseRun>>,
    ) -> Result<Option<CaseRun>> {
        match prepared {
            Err(Error::Device(problem) | Error::OutOfMemory(problem)) => {
                log::warn!("leaving out {}={}: {problem}", self.operation.name, variant.name);
                // If the device itself has failed, this returns that error.
                device.gpu().finish().await.map(|()| None)
            }
            other => other,
        }
    }

    async fn after_self_check(
        &self,
        device: &Device,
        case: &Case,
        variant: &'static Variant,
        run: impl Future<Output = Result<Option<CaseRun>>>,
    ) -> Result<Option<CaseRun>> {
        let choice = Choice { operation: self.operation, variant, shape: self.shape };
        if !(variant.takes)(&self.shape) {
            return Ok(None);
        }
        let is_forced = device.forced.contains_key(self.operation.name);
        if device.cache.has_crashed(self.operation, variant) && !is_forced {
            log::warn!("leaving out {}, which crashed the driver in an earlier run", choice.name());
            return Ok(None);
        }
        // After a failure, another operation that the case builds on gets another variant.
        while let Some(recorder) = case.record(device, self.operation, variant) {
            if device.self_check(recorder.launches.iter().collect()).await? {
                return run.await;
            }
        }
        Ok(None)
    }
}

impl std::fmt::Display for Workload {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.operation.name, self.shape)
    }
}
