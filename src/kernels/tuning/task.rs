//! Finds the fastest variant of one operation at one shape.
//!
//! Each variant is timed briefly. The fastest and the default are then timed alternately, so that
//! neither a lucky sample nor a GPU's changing clock decides. Only the winner is compared with the
//! reference at this shape, since that takes longer than all the timing.

use super::budget::Stage;
use super::timing::repeats_to_fill;
use super::{Timing, TuningBudget, Workload};
use crate::error::Result;
use crate::gpu::{Stopwatch, block_on};
use crate::kernels::{Case, Choice, Device, Executable, Variant};

/// Short work is repeated for this long in each sample.
const SAMPLE_SECONDS: f64 = 0.01;
/// A variant whose first sample is this many times slower than the best so far is not timed again.
const TOO_SLOW_FACTOR: f64 = 3.0;
/// The default stays unless another takes at most this share of its time.
const WINNING_TIME_RATIO: f64 = 0.95;

pub(crate) struct TuningTask {
    device: Device,
    pub workload: Workload,
    /// The default first, and then at least one other.
    variants: Vec<&'static Variant>,
}

pub(crate) struct TuningResult {
    pub winner: Choice,
    /// Whether it is the winner in mixed precision.
    pub half: bool,
    pub seconds: f64,
    pub default: &'static Variant,
    /// `None` if the default was left out.
    pub default_seconds: Option<f64>,
}

#[derive(Clone, Copy)]
struct Timed {
    variant: &'static Variant,
    seconds: f64,
}

impl TuningTask {
    /// Gives `None` where there is nothing to choose, or the shape cannot be timed.
    pub fn new(device: &Device, Choice { operation, shape, .. }: Choice) -> Option<Self> {
        let mut variants: Vec<_> = operation.variants.iter().rev().collect();
        variants.retain(|variant| device.allows(operation, variant) && (variant.takes)(&shape));
        // Unfused attention's cost follows a model's longest sentence, which is not part of a
        // shape.
        variants.retain(|variant| variant.constant("UNFUSED").is_none());
        if variants.len() < 2 || device.forced.contains_key(operation.name) {
            return None;
        }
        variants.sort_by_key(|variant| {
            let mut defaults = device.defaults(operation, &shape);
            defaults.position(|each| each.name == variant.name).unwrap_or(usize::MAX)
        });
        let workload = Workload::new(device, operation, &shape.to_string());
        let workload = workload.inspect_err(|error| log::info!("not tuned: {error}")).ok()?;
        Some(Self { device: device.clone(), workload, variants })
    }

    /// Leaves out `naive`, unless it is the default. On a GPU it costs the most time to try.
    pub fn without_baseline(mut self) -> Option<Self> {
        let default = self.variants[0].name;
        self.variants.retain(|variant| variant.name != "naive" || default == "naive");
        (self.variants.len() > 1).then_some(self)
    }

    /// Gives `None` if no variant ran, or if the budget had no time to compare two. If time runs
    /// out halfway, the fastest of those timed so far wins.
    pub fn run(&self, budget: &mut TuningBudget) -> Result<Option<TuningResult>> {
        let Self { device, workload, .. } = self;
        let Some(case) = budget.case(workload.case_seconds(), || workload.case()) else {
            return Ok(None);
        };
        let mut stopwatch = Stopwatch::new(device.gpu())?;
        let mut candidates = self.time_each(&case, &mut stopwatch, budget)?;
        while !candidates.is_empty() && budget.allows(0.0, 0) {
            let (winner, verified) = budget.stage(Stage::Final, || -> Result<_> {
                let winner = self.winner(&case, &mut stopwatch, &mut candidates)?;
                Ok((winner, block_on(workload.prepare_verified(device, &case, winner.variant))?))
            })?;
            if verified.is_some() {
                let Workload { operation, shape, .. } = *workload;
                let default = self.variants[0];
                return Ok(Some(TuningResult {
                    winner: Choice { operation, variant: winner.variant, shape },
                    half: device.traits.half,
                    seconds: winner.seconds,
                    default,
                    default_seconds: (candidates[0].variant.name == default.name)
                        .then_some(candidates[0].seconds),
                }));
            }
            candidates.retain(|each| each.variant.name != winner.variant.name);
        }
        Ok(None)
    }

    fn program(&self, case: &Case, variant: &'static Variant) -> Result<Option<Executable>> {
        let prepared = block_on(self.workload.prepare_unverified(&self.device, case, variant))?;
        Ok(prepared.map(|each| each.program))
    }

    /// A rough time for each variant that runs, in their order.
    fn time_each(
        &self,
        case: &Case,
        stopwatch: &mut Stopwatch,
        budget: &mut TuningBudget,
    ) -> Result<Vec<Timed>> {
        let mut candidates = Vec::<Timed>::new();
        for &variant in &self.variants {
            if !budget.allows(0.0, 1) {
                break;
            }
            let best = candidates.iter().map(|each| each.seconds).fold(f64::INFINITY, f64::min);
            let seconds =
                budget.stage(Stage::Variant, || match self.program(case, variant)? {
                    Some(program) => rough_seconds(TOO_SLOW_FACTOR * best, |repeats| {
                        block_on(program.time(stopwatch, repeats))
                    })
                    .map(Some),
                    None => Ok(None),
                })?;
            match seconds {
                // A poor variant may take ten times as long, and a driver resets a GPU that hangs.
                Some(seconds) if candidates.is_empty() && seconds > budget.longest_run => break,
                Some(seconds) => candidates.push(Timed { variant, seconds }),
                // Another variant must not win only because the default did not fit the memory.
                None if candidates.is_empty()
                    && self.device.allows(self.workload.operation, variant) =>
                {
                    break;
                }
                None => {}
            }
        }
        Ok(candidates)
    }

    /// Returns the first of `candidates`, unless the fastest clearly beats it. It also updates the
    /// first one's time.
    fn winner(
        &self,
        case: &Case,
        stopwatch: &mut Stopwatch,
        candidates: &mut [Timed],
    ) -> Result<Timed> {
        let first = candidates[0];
        let fastest = candidates.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let fastest = *fastest.expect("there is a candidate");
        if fastest.variant.name == first.variant.name {
            return Ok(first);
        }
        let programs = self.program(case, first.variant)?.zip(self.program(case, fastest.variant)?);
        let Some(programs) = programs.map(<[Executable; 2]>::from) else { return Ok(first) };
        let [default, challenger] =
            time_in_turns([first.seconds, fastest.seconds], |index, repeats| {
                block_on(programs[index].time(stopwatch, repeats))
            })?;
        candidates[0].seconds = default.seconds;
        Ok(if clearly_beats(challenger, default) {
            Timed { seconds: challenger.seconds, ..fastest }
        } else {
            candidates[0]
        })
    }
}

/// The best of up to three samples. A first one of over `limit` seconds is the only one.
fn rough_seconds(limit: f64, mut sample: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    let first = sample(1)?;
    if first > limit {
        return Ok(first);
    }
    let repeats = repeats_to_fill(SAMPLE_SECONDS, first);
    Ok(sample(repeats)?.min(sample(repeats)?))
}

/// Samples two programs of about these seconds alternately, after a round that warms the device.
fn time_in_turns(
    rough_seconds: [f64; 2],
    mut sample: impl FnMut(usize, usize) -> Result<f64>,
) -> Result<[Timing; 2]> {
    let rounds = if rough_seconds[0] < 0.1 { 7 } else { 3 };
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..=rounds {
        for (index, samples) in samples.iter_mut().enumerate() {
            let seconds = sample(index, repeats_to_fill(SAMPLE_SECONDS, rough_seconds[index]))?;
            if round > 0 {
                samples.push(seconds);
            }
        }
    }
    Ok(samples.map(Timing::of_samples))
}

/// Whether the challenger is faster by 5%, and by more than the noise of both.
fn clearly_beats(challenger: Timing, default: Timing) -> bool {
    challenger.seconds <= WINNING_TIME_RATIO * default.seconds
        && default.seconds - challenger.seconds > default.noise() + challenger.noise()
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;
    use std::time::{Duration, Instant};

    use super::*;
    use crate::kernels::{Operation, ShaderFile, blend};

    fn beats(challenger: &[f64], default: &[f64]) -> bool {
        clearly_beats(Timing::of_samples(challenger.into()), Timing::of_samples(default.into()))
    }

    #[test]
    fn a_winner_wins_by_five_percent_and_by_more_than_the_noise_of_both() {
        let steady = [1.0; 3];
        assert!(beats(&[0.94; 3], &steady) && !beats(&[0.96; 3], &steady));
        let noisy_challenger = [0.74, 0.8, 0.86];
        let noisy_default = [0.94, 1.0, 1.06];
        assert!(beats(&noisy_challenger, &steady) && beats(&[0.8; 3], &noisy_default));
        assert!(!beats(&noisy_challenger, &noisy_default));
        assert!(!beats(&[0.1], &steady));
    }

    #[test]
    fn a_clock_that_speeds_up_makes_no_winner() {
        let mut seconds = 0.02;
        let equal_programs = |_, _| {
            seconds *= 0.9;
            Ok(seconds)
        };
        let [default, challenger] = time_in_turns([0.02, 0.01], equal_programs).unwrap();
        assert!(challenger.seconds < WINNING_TIME_RATIO * default.seconds);
        assert!(!clearly_beats(challenger, default));
    }

    #[test]
    fn a_very_slow_variant_gets_one_sample() {
        for (limit, expected) in [(0.001, &[1][..]), (1.0, &[1, 2, 2])] {
            let mut asked = Vec::new();
            let sample = |repeats| {
                asked.push(repeats);
                Ok(0.004)
            };
            assert_eq!(rough_seconds(limit, sample).unwrap(), 0.004);
            assert_eq!(asked, expected);
        }
    }

    #[test]
    fn a_variant_that_is_wrong_at_the_shape_never_wins() {
        const RIGHT: Variant = blend::OPERATION.variants[0];
        /// It has blend's bindings, and leaves its result unwritten.
        const IDLE: ShaderFile =
            ShaderFile { path: "idle.wgsl", text: "@compute @workgroup_size(1) fn main() {}" };
        static FLAWED: Operation = Operation {
            variants: &[RIGHT, Variant { name: "idle", shaders: &[IDLE], ..RIGHT }],
            preferred: |_, _| &["idle"],
            ..blend::OPERATION
        };
        let device = Device::for_tests();
        let task =
            TuningTask::new(&device, device.choose(&FLAWED, FLAWED.shape("64").unwrap())).unwrap();
        let mut never_stop = |_| ControlFlow::Continue(());
        let result = task.run(&mut TuningBudget::new(
            Instant::now(),
            Duration::MAX,
            Duration::MAX,
            &mut never_stop,
        ));
        assert_eq!(result.unwrap().unwrap().winner.variant.name, "naive");
    }
}
