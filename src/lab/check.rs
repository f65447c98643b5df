//! Runs all test cases on every variant that the adapter supports.

use serde::Serialize;

use super::{Status, named_or_all, variants_to_run};
use crate::error::{Error, Result};
use crate::gpu::Adapter;
use crate::kernels::{Case, Device, Operation, Trial, Variant, WeightFormat};

/// The results of [`check_async`], with the details that a bug report needs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// The version of wgformer.
    pub version: &'static str,
    /// The operating system.
    pub os: &'static str,
    /// The processor's architecture.
    pub arch: &'static str,
    /// The adapter, with its driver, features and limits.
    pub adapter: Adapter,
    /// How many variants got every case right.
    pub passed: usize,
    /// How many variants failed a case.
    pub failed: usize,
    /// False if the device was lost during the last variant, so that later ones were not tried.
    pub complete: bool,
    /// Whether `WGFORMER_MOCK_DEVICE` is set, so that no verdict was kept.
    pub mock_device: bool,
    /// The variants that were checked.
    pub variants: Vec<CheckedVariant>,
    /// The variants that the adapter cannot run.
    pub left_out: Vec<UnusableVariant>,
}

/// One variant's result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckedVariant {
    /// The operation.
    pub operation: &'static str,
    /// The variant.
    pub variant: &'static str,
    /// The cases that it got right. Checking stops at the first wrong one.
    pub cases: usize,
    /// The largest relative distance from the f64 reference in those cases.
    pub error: f64,
    /// Why it failed, if it did.
    pub failure: Option<String>,
}

/// A variant that needs something that the adapter lacks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnusableVariant {
    /// The operation.
    pub operation: &'static str,
    /// The variant.
    pub variant: &'static str,
    /// The feature or limit that the adapter lacks.
    pub needs: String,
}

/// Checks one operation's variants, or all, and caches the verdicts: models avoid a variant that
/// fails, until it passes a later check. Under `WGFORMER_MOCK_DEVICE` no verdict is kept.
#[cfg(not(target_family = "wasm"))]
pub fn check(device: &Device, operation: Option<&str>, status: Status) -> Result<CheckReport> {
    crate::gpu::block_on(check_async(device, operation, status))
}

/// `check` as a future.
pub async fn check_async(
    device: &Device,
    operation: Option<&str>,
    status: Status<'_>,
) -> Result<CheckReport> {
    let (mut variants, mut left_out, mut complete) = (Vec::new(), Vec::new(), true);
    'operations: for operation in named_or_all(operation)? {
        let cases = (operation.cases)();
        for variant in variants_to_run(device, operation) {
            if let Some(need) = variant.unmet_need(device.adapter()) {
                let (operation, variant) = (operation.name, variant.name);
                left_out.push(UnusableVariant { operation, variant, needs: need.to_string() });
                continue;
            }
            status(&format!("checking {}={}", operation.name, variant.name));
            let is_forced = device.forced.contains_key(operation.name);
            if device.cache.has_crashed(operation, variant) && !is_forced {
                let failure = "it crashed the driver in an earlier run; force it to try it again";
                variants.push(CheckedVariant {
                    failure: Some(failure.into()),
                    ..CheckedVariant::new(operation, variant)
                });
                continue;
            }
            let (checked, last_trial) = check_variant(device, operation, variant, &cases).await?;
            variants.push(checked);
            let passed = match last_trial {
                // A lost device would fail every later variant too.
                None => {
                    complete = false;
                    break 'operations;
                }
                Some(Trial::Refused(_)) => continue,
                Some(Trial::WrongResult(_)) => false,
                Some(Trial::Passed { .. } | Trial::Skipped) => true,
            };
            #[cfg(not(target_family = "wasm"))]
            device.cache.forget_crashes_of(operation, variant);
            for format in [WeightFormat::F32, WeightFormat::F16] {
                device.cache.set_verdict(operation, variant, format, passed);
            }
        }
    }
    let failed = variants.iter().filter(|each| each.failure.is_some()).count();
    Ok(CheckReport {
        version: env!("CARGO_PKG_VERSION"),
        os: std::env::consts::OS,
        arch: std::env::consts::ARCH,
        adapter: device.adapter().clone(),
        passed: variants.len() - failed,
        failed,
        complete,
        mock_device: device.gpu().is_mock,
        variants,
        left_out,
    })
}

impl CheckedVariant {
    fn new(operation: &Operation, variant: &Variant) -> Self {
        Self {
            operation: operation.name,
            variant: variant.name,
            cases: 0,
            error: 0.0,
            failure: None,
        }
    }
}

/// Runs the cases until one fails. Also returns the last trial, or `None` if the device was lost.
async fn check_variant(
    device: &Device,
    operation: &Operation,
    variant: &'static Variant,
    cases: &[Case],
) -> Result<(CheckedVariant, Option<Trial>)> {
    let name = format!("{}={}", operation.name, variant.name);
    let mut checked = CheckedVariant::new(operation, variant);
    for case in cases {
        let trial = match device.run_trial(case, operation, variant, &name).await {
            Err(lost @ Error::DeviceLost(_)) => {
                return Ok((CheckedVariant { failure: Some(lost.to_string()), ..checked }, None));
            }
            other => other?,
        };
        match &trial {
            Trial::Skipped => {}
            Trial::Passed { error } => {
                checked.cases += 1;
                // Rounding a result to f16 would hide the variant's own error.
                if !case.stores_f16 {
                    checked.error = checked.error.max(*error);
                }
            }
            Trial::WrongResult(problem) | Trial::Refused(problem) => {
                checked.failure = Some(problem.clone());
                return Ok((checked, Some(trial)));
            }
        }
    }
    let error = checked.error;
    Ok((checked, Some(Trial::Passed { error })))
}
