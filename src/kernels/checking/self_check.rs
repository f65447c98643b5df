//! The self-check. Before a model first runs a shader on a driver, that shader is compared with the
//! CPU reference, with exactly the constants that the model compiles it with.

use crate::error::{Error, Result};
use crate::kernels::{Case, Choice, Device, Launch, OPERATIONS, Operation, Variant, WeightFormat};

/// How a test case ended, on a device that still works afterwards.
pub(crate) enum Trial {
    /// The variant does not take the case.
    Skipped,
    Passed {
        error: f64,
    },
    WrongResult(String),
    /// The driver would not compile or bind it.
    Refused(String),
}

impl Device {
    /// Checks each of these shaders that has not passed on this driver yet. Returns false if one
    /// fails. Its variant is avoided from then on, so the caller must record its program again.
    ///
    /// # Errors
    /// [`Error::Device`] if a variant that has failed is chosen again, because it is forced or
    /// nothing can replace it.
    pub(crate) async fn self_check(&self, mut launches: Vec<&Launch>) -> Result<bool> {
        if !self.runs_self_check {
            #[cfg(test)]
            super::self_check_tests::assert_each_has_a_case(self, &launches);
            return Ok(true);
        }
        launches.sort_by_key(|launch| {
            OPERATIONS.iter().position(|each| each.name == launch.choice.operation.name)
        });
        for launch in launches {
            let Choice { operation, variant, .. } = launch.choice;
            if let Some(failure) = self.known_failure(operation, variant) {
                return Err(Error::Device(format!("{} {failure}", launch.choice.name())));
            }
            let key = launch.shader_key(self);
            if !self.cache.has_passed(&key) && !self.check_shader(launch, key).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn check_shader(&self, launch: &Launch, key: String) -> Result<bool> {
        let Choice { operation, variant, .. } = launch.choice;
        let name = launch.choice.name();
        let (case, recorded) = self.case_for(launch);
        let (own, others): (Vec<_>, Vec<_>) =
            recorded.iter().partition(|each| each.choice.operation.name == operation.name);
        // A case may build on other operations, whose faults must not count against this one.
        if !Box::pin(self.self_check(others)).await? {
            return Ok(false);
        }

        log::info!("checking {name} ({}), once for this driver", launch.shader.path);
        let trial = match self.run_trial(&case, operation, variant, &key).await {
            // Only matrix units have cases that are large enough to matter to the budget.
            Err(Error::OutOfMemory(problem)) if variant.uses_matrix_units() => {
                Trial::Refused(problem)
            }
            other => other?,
        };
        let format = if case.stores_f16 { self.activation_format } else { WeightFormat::F32 };
        match trial {
            Trial::Passed { .. } => {
                let mut keys: Vec<_> = own.iter().map(|each| each.shader_key(self)).collect();
                keys.push(key);
                self.cache.set_passed(&keys);
                return Ok(true);
            }
            Trial::WrongResult(problem) => {
                log::warn!("not using {name}, which is wrong on this device: {problem}");
                self.cache.set_verdict(operation, variant, format, false);
            }
            Trial::Refused(problem) => {
                log::warn!("not using {name} in this run, since it cannot be built: {problem}");
                self.cache.set_refusal(operation, variant, format, problem);
            }
            Trial::Skipped => return Err(Error::Device(format!("{name} has no test case"))),
        }
        Ok(false)
    }

    /// A test case that runs the same shader as `launch`, and all the launches of that case.
    pub(super) fn case_for(&self, launch: &Launch) -> (Case, Vec<Launch>) {
        let Choice { operation, variant, .. } = launch.choice;
        let cases = match operation.case_for_launch {
            Some(build) => vec![build(launch)],
            None => (operation.cases)(),
        };
        let recorded = cases.into_iter().map(|case| {
            let recorder = case.record(self, operation, variant);
            (
                case.without_gradient_checks(),
                recorder.map_or(Vec::new(), |recorder| recorder.launches),
            )
        });
        // A test requires an exact match for every model. Failing that, the first case that runs.
        let best = recorded.min_by_key(|(_, launches)| {
            (!launches.iter().any(|each| each.has_same_shader(launch)), launches.is_empty())
        });
        best.expect("every operation has a case")
    }

    /// Runs a case under a crash mark with the name `trial`. A failure of the device itself is an
    /// error, and says nothing about the variant's results.
    pub(crate) async fn run_trial(
        &self,
        case: &Case,
        operation: &Operation,
        variant: &'static Variant,
        trial: &str,
    ) -> Result<Trial> {
        // Work that is already queued may fail too, and must not count against this variant.
        self.gpu().finish().await?;
        #[cfg(not(target_family = "wasm"))]
        let mark = self.cache.mark_trial(trial);
        let outcome = match case.run_unchecked(self, operation, variant).await {
            Ok(Some(mut run)) => case.compare(self, &mut run.program).await.map(|compared| {
                compared.map_or_else(Trial::WrongResult, |error| Trial::Passed { error })
            }),
            Ok(None) => Ok(Trial::Skipped),
            Err(Error::Device(problem)) => Ok(Trial::Refused(problem)),
            Err(other) => Err(other),
        };
        match self.gpu().finish().await.and(outcome) {
            // A shader that hangs ends like this, once the driver's watchdog has reset the device.
            Err(Error::DeviceLost(reason)) => {
                #[cfg(not(target_family = "wasm"))]
                if let Some(mark) = mark {
                    mark.keep();
                }
                Err(Error::DeviceLost(format!("{reason}, while {trial} was being checked")))
            }
            other => other,
        }
    }
}
