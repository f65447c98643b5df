//! Limits the work in one queue submission. A gentle pace also idles between submissions, so that
//! the desktop stays responsive.

use std::time::Duration;

use super::Gpu;
use super::wait::Submission;
use crate::error::Result;

/// About a tenth of a second on a weak integrated GPU. Windows resets a device after two.
const MAX_SUBMISSION_FLOPS: u64 = 20_000_000_000;
/// The most work in one dispatch, and in one submission: 0.8 s at 50 GFLOP/s.
pub(crate) const MAX_DISPATCH_FLOPS: u64 = 2 * MAX_SUBMISSION_FLOPS;
const MIN_SUBMISSION_FLOPS: u64 = MAX_SUBMISSION_FLOPS / 1_000;
/// A gentle submission lasts half a frame at 60 Hz, and the pause after it is a quarter as long.
const GENTLE_WORK: Duration = Duration::from_millis(8);
const WORK_PER_REST: u32 = 4;

#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// A submission ends with the dispatch that reaches this.
    flops: u64,
    gentle: bool,
}

impl Pace {
    pub fn new(gentle: bool) -> Self {
        let gentle = gentle && cfg!(not(target_family = "wasm"));
        Self { flops: if gentle { MIN_SUBMISSION_FLOPS } else { MAX_SUBMISSION_FLOPS }, gentle }
    }

    /// Whether a submission that holds `flops` must end before a dispatch of `next_flops`.
    pub(super) fn is_full(&self, flops: u64, next_flops: u64) -> bool {
        flops >= self.flops || (flops > 0 && flops + next_flops > MAX_DISPATCH_FLOPS)
    }

    /// Called after each submission, with its estimated cost. A gentle pace waits for the
    /// submission, sizes later ones by the time that it took, and then leaves the device idle.
    #[cfg(not(target_family = "wasm"))]
    pub(super) async fn rest(
        &mut self,
        gpu: &Gpu,
        submission: Submission,
        flops: u64,
    ) -> Result<()> {
        if self.gentle {
            let started = std::time::Instant::now();
            gpu.wait_for(submission).await?;
            let worked = started.elapsed();
            self.learn(flops, worked);
            // The cap is for a machine that was suspended during the wait.
            let rest = (worked / WORK_PER_REST).min(Duration::from_secs(1));
            gpu.poller.run(move || std::thread::sleep(rest)).await?;
        }
        Ok(())
    }

    /// On the web the browser schedules the GPU, so there is no gentle pace.
    #[cfg(target_family = "wasm")]
    pub(super) async fn rest(&mut self, _: &Gpu, _: Submission, _: u64) -> Result<()> {
        Ok(())
    }

    fn learn(&mut self, flops: u64, worked: Duration) {
        let fitting = (flops as f64 * GENTLE_WORK.div_duration_f64(worked)) as u64;
        // A run's last submission may be too small to measure the speed by, unless it took too
        // long.
        if flops >= self.flops || worked > GENTLE_WORK {
            self.flops =
                fitting.min(2 * self.flops).clamp(MIN_SUBMISSION_FLOPS, MAX_SUBMISSION_FLOPS);
        }
    }
}

#[test]
fn a_gentle_pace_settles_on_short_submissions_at_any_speed() {
    for flops_per_second in [2e10, 1e12] {
        let mut pace = Pace::new(true);
        let time = |pace: &Pace| Duration::from_secs_f64(pace.flops as f64 / flops_per_second);
        (0..20).for_each(|_| pace.learn(pace.flops, time(&pace)));
        assert!(time(&pace).abs_diff(GENTLE_WORK) < Duration::from_micros(100));
    }
}
