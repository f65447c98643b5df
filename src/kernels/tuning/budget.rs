//! The time that tuning may take.
//!
//! Compiling a shader, building a case and running a dispatch cannot be cut short. So each is
//! started only if it is expected to end in time.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// No case may take more than this share of the time. That bounds the host's memory too.
const MAX_SHARE_PER_CASE: f64 = 0.2;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// Compiling one variant, checking it once for this driver, and timing it briefly.
    Variant,
    /// The last stage: timing the fastest against the default, and checking the winner against the
    /// reference.
    Final,
}

pub(crate) struct TuningBudget<'a> {
    started: Instant,
    seconds: f64,
    /// The longest that a shape's default variant may run, if others are to be tried there.
    pub(super) longest_run: f64,
    /// The longest that each [`Stage`] has taken so far, which the next is expected to take too.
    longest: [f64; 2],
    /// The largest ratio so far between the time that building a case took and its estimate.
    host_slowness: f64,
    /// Called before each stage with the fraction of the time that is used. It can stop the tuning.
    on_progress: &'a mut dyn FnMut(f64) -> ControlFlow<()>,
    was_stopped: bool,
}

impl<'a> TuningBudget<'a> {
    /// The time counts from `started`.
    pub fn new(
        started: Instant,
        time: Duration,
        longest_run: Duration,
        on_progress: &'a mut dyn FnMut(f64) -> ControlFlow<()>,
    ) -> Self {
        Self {
            started,
            seconds: time.as_secs_f64(),
            longest_run: longest_run.as_secs_f64(),
            longest: [0.0; 2],
            host_slowness: 1.0,
            on_progress,
            was_stopped: false,
        }
    }

    pub fn was_stopped(&self) -> bool {
        self.was_stopped
    }

    /// Whether there is time for this many seconds, then this many variants, and then the last
    /// stage.
    pub(super) fn allows(&mut self, seconds: f64, variants: u32) -> bool {
        let used = self.started.elapsed().as_secs_f64();
        self.was_stopped =
            self.was_stopped || (self.on_progress)((used / self.seconds).min(1.0)).is_break();
        let stages = f64::from(variants) * self.longest[Stage::Variant as usize]
            + self.longest[Stage::Final as usize];
        !self.was_stopped && used + seconds + stages < self.seconds
    }

    pub(super) fn stage<T>(&mut self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        let longest = &mut self.longest[stage as usize];
        *longest = longest.max(started.elapsed().as_secs_f64());
        result
    }

    /// Builds a case of about `estimate` seconds, if that leaves time to compare two variants.
    pub(super) fn case<T>(&mut self, estimate: f64, build: impl FnOnce() -> T) -> Option<T> {
        /// A shorter time says more about the scheduler than about the host's speed.
        const MIN_MEASURED_SECONDS: f64 = 0.1;
        let expected = estimate * self.host_slowness;
        if expected > MAX_SHARE_PER_CASE * self.seconds || !self.allows(2.0 * expected, 2) {
            return None;
        }
        let started = Instant::now();
        // The last stage reads back and compares all that a case holds, so it takes about as long.
        let case = self.stage(Stage::Final, build);
        let slowness = started.elapsed().as_secs_f64() / estimate.max(MIN_MEASURED_SECONDS);
        self.host_slowness = self.host_slowness.max(slowness);
        Some(case)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: f64 = 3_600.0;

    #[test]
    fn work_is_begun_only_if_it_is_expected_to_end_in_time() {
        let mut never_stop = |_| ControlFlow::Continue(());
        let time = Duration::from_secs_f64(10.0 * HOUR);
        let mut budget = TuningBudget::new(Instant::now(), time, Duration::MAX, &mut never_stop);
        assert!(budget.allows(9.0 * HOUR, 100) && !budget.allows(10.0 * HOUR, 0));
        assert_eq!(
            [HOUR, 3.0 * HOUR].map(|estimate| budget.case(estimate, || ())),
            [Some(()), None]
        );
        budget.host_slowness = 3.0;
        assert_eq!(
            [0.5 * HOUR, HOUR].map(|estimate| budget.case(estimate, || ())),
            [Some(()), None]
        );

        budget.longest = [2.0 * HOUR, 3.0 * HOUR];
        assert!(budget.allows(0.0, 3) && !budget.allows(HOUR, 3));
        assert_eq!(budget.case(0.6 * HOUR, || ()), None);
    }

    #[test]
    fn a_request_to_stop_is_remembered() {
        let mut answers = [ControlFlow::Continue(()), ControlFlow::Break(())].into_iter();
        let mut answer = |_| answers.next().expect("it is not asked again");
        let mut budget =
            TuningBudget::new(Instant::now(), Duration::MAX, Duration::MAX, &mut answer);
        assert_eq!([(); 3].map(|()| budget.allows(0.0, 0)), [true, false, false]);
        assert!(budget.was_stopped());
    }
}
