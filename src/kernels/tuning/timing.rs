//! Turns noisy samples into a median and a spread.

use crate::error::Result;
#[cfg(not(target_family = "wasm"))]
use crate::{gpu::block_on, kernels::Device};

/// Short work is repeated for this long in each sample, so that the cost of a submission is
/// negligible.
const SAMPLE_SECONDS: f64 = 0.05;
const MAX_REPEATS: f64 = 2_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Timing {
    /// The median.
    pub seconds: f64,
    /// The range of the samples, divided by the median. A lone sample has none.
    pub spread: Option<f64>,
}

impl Timing {
    /// Times work that has run once already. `sample` repeats it, and gives the mean seconds.
    pub async fn of(mut sample: impl AsyncFnMut(usize) -> Result<f64>) -> Result<Self> {
        let mut first = sample(1).await?;
        let mut samples = Vec::new();
        match repeats_to_fill(SAMPLE_SECONDS, first) {
            1 => samples.push(first),
            // This sample is a warm-up, which lets the GPU raise its clock.
            repeats => first = sample(repeats).await?,
        }
        let count = match first {
            ..0.5 => 7,
            0.5..2.0 => 5,
            2.0..10.0 => 3,
            _ => 1,
        };
        while samples.len() < count {
            samples.push(sample(repeats_to_fill(SAMPLE_SECONDS, first)).await?);
        }
        Ok(Self::of_samples(samples))
    }

    pub fn of_samples(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let count = samples.len();
        let seconds = samples[count / 2];
        Self { seconds, spread: (count > 1).then(|| (samples[count - 1] - samples[0]) / seconds) }
    }

    /// The seconds between the fastest sample and the slowest. With only one sample it is infinite.
    pub(super) fn noise(&self) -> f64 {
        self.spread.map_or(f64::INFINITY, |spread| spread * self.seconds)
    }
}

/// How often to repeat work of `seconds` in a sample of `sample_seconds`.
pub(crate) fn repeats_to_fill(sample_seconds: f64, seconds: f64) -> usize {
    (sample_seconds / seconds).clamp(1.0, MAX_REPEATS) as usize
}

/// The mean seconds by the host's clock, from queueing the work until the device has done it.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn wall_seconds(
    device: &Device,
    repeats: usize,
    mut queue: impl FnMut() -> Result<()>,
) -> Result<f64> {
    block_on(device.gpu().finish())?;
    let started = std::time::Instant::now();
    (0..repeats).try_for_each(|_| queue())?;
    block_on(device.gpu().finish())?;
    Ok(started.elapsed().as_secs_f64() / repeats as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The timing of these samples, and the repeats that each was asked for.
    fn timing(samples: &[f64]) -> (Timing, Vec<usize>) {
        let mut asked = Vec::new();
        let timing = Timing::of(async |repeats| {
            asked.push(repeats);
            Ok(samples[asked.len() - 1])
        });
        (block_on(timing).unwrap(), asked)
    }

    #[test]
    fn short_work_is_repeated_after_a_warm_up() {
        let (found, asked) =
            timing(&[0.02, 0.004, 0.004, 0.006, 0.005, 0.005, 0.005, 0.004, 0.009]);
        assert_eq!(asked, [1, 2, 12, 12, 12, 12, 12, 12, 12]);
        assert_eq!(found.seconds, 0.005);
        assert!((found.spread.unwrap() - 1.0).abs() < 1e-9);
    }

    #[test]
    fn slow_work_gets_fewer_samples() {
        let median = Timing { seconds: 4.0, spread: Some(0.5) };
        assert_eq!(timing(&[5.0, 3.0, 4.0]), (median, vec![1; 3]));
        assert_eq!(timing(&[50.0]), (Timing { seconds: 50.0, spread: None }, vec![1]));
    }
}
