//! The learning-rate schedule: a linear warm-up, and then a decay.

use serde::{Deserialize, Serialize};

/// The learning-rate schedule: how the rate decays after its linear warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LrSchedule {
    /// Linearly, to reach zero just after the last step.
    Linear,
    /// With the inverse square root of the step, as in section 5.3 of the paper.
    InverseSqrt,
}

impl LrSchedule {
    /// The fraction of the peak learning rate at `step`, which counts from 1.
    pub(super) fn factor(self, step: usize, warmup: usize, max_steps: usize) -> f32 {
        let [step, warmup, max_steps] = [step, warmup.max(1), max_steps].map(|count| count as f64);
        let factor = match self {
            _ if step <= warmup => step / warmup,
            Self::Linear => (max_steps + 1.0 - step) / (max_steps + 1.0 - warmup),
            Self::InverseSqrt => (warmup / step).sqrt(),
        };
        factor as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::{Preset, Recipe};

    #[test]
    fn the_linear_schedule_warms_up_and_decays() {
        let factors = [1, 2, 4, 6, 8, 11].map(|step| LrSchedule::Linear.factor(step, 4, 11));
        assert_eq!(factors, [0.25, 0.5, 1.0, 0.75, 0.5, 0.125]);
        assert_eq!(LrSchedule::Linear.factor(1, 0, 1), 1.0);
        assert_eq!(LrSchedule::Linear.factor(5, 100, 5), 0.05);
    }

    #[test]
    fn base_follows_equation_3_of_the_paper() {
        for step in [1, 100, 4_000, 4_001, 100_000] {
            let paper =
                512f32.powf(-0.5) * (step as f32).powf(-0.5).min(step as f32 * 4000f32.powf(-1.5));
            assert!((Recipe::of(Preset::Base).learning_rate_at(step) / paper - 1.0).abs() < 1e-5);
        }
    }
}
