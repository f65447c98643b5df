//! The self-check: before a model uses a variant, it is compared with the CPU reference, once for
//! each driver.

use crate::error::{Error, Result};
use crate::kernels::{Choice, Device, OPERATIONS, WeightFormat};

impl Device {
    /// Runs one test case of each variant that has no cached verdict. Returns false if a variant
    /// fails, and then the caller must choose its variants again.
    pub(crate) async fn self_check(&self, choices: &[Choice]) -> Result<bool> {
        if !self.runs_self_check {
            return Ok(true);
        }
        let formats: Vec<_> = self.operand_formats().collect();
        // In the table's order, so that an operation is not blamed for one that it builds on.
        for operation in OPERATIONS {
            for choice in choices {
                if choice.operation.name != operation.name {
                    continue;
                }
                for &format in &formats {
                    match self.cache.verdict(operation, choice.variant, format) {
                        Some(true) => {}
                        None if self.check_variant(choice, format).await? => {}
                        None => return Ok(false),
                        Some(false) => {
                            return Err(Error::Device(format!(
                                "{} computes wrong results with this driver; update the driver, or run `wgformer check` for a report",
                                choice.name()
                            )));
                        }
                    }
                }
            }
        }
        Ok(true)
    }

    async fn check_variant(&self, choice: &Choice, format: WeightFormat) -> Result<bool> {
        let Choice { operation, variant, .. } = *choice;
        log::info!("checking {}, once for this driver", choice.name());
        let mut cases = (operation.cases)();
        cases.retain(|case| case.stores_f16 == (format == WeightFormat::F16));
        let mut passed = true;
        for case in cases {
            match case.verify(self, operation, variant).await {
                Ok(None) => continue,
                Ok(Some(_)) => {}
                Err(Error::Device(problem)) => {
                    let name = choice.name();
                    log::warn!("not using {name}, which fails on this device: {problem}");
                    passed = false;
                }
                Err(other) => return Err(other),
            }
            break;
        }
        self.cache.set_verdict(operation, variant, format, passed);
        Ok(passed)
    }
}
