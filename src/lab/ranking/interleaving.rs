//! Samples several programs in rounds, so that a changing clock, heat or another process affects
//! them alike.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::ties::{MIN_TESTED_ROUNDS, Samples};
use crate::error::Result;
use crate::kernels::tuning::repeats_to_fill;

/// The rounds of each stage. A program that is still undecided against another takes part in the
/// next stage too.
const STAGE_ROUNDS: usize = 21;
const STAGES: usize = 3;
/// A program whose samples have taken this long begins no further stage.
const MAX_SECONDS: f64 = 5.0;
/// The most samples that are taken to find a program's repeats.
const MAX_CALIBRATIONS: usize = 6;

/// How a program is sampled.
#[derive(Clone, Copy)]
pub(super) struct Pacing {
    /// The runs in one sample.
    pub repeats: usize,
    /// About the seconds of one sample.
    pub seconds: f64,
}

impl Pacing {
    /// Slow programs take part in only the first rounds of a stage.
    fn rounds(self) -> usize {
        match self.seconds {
            ..0.1 => STAGE_ROUNDS,
            0.1..0.5 => MIN_TESTED_ROUNDS,
            0.5..2.0 => 5,
            2.0..10.0 => 3,
            _ => 1,
        }
    }
}

/// Finds the repeats that fill a sample, which also warms the device. One run is no guide: it may be
/// shorter than a tick of the clock, and is then timed with the whole wait for the device.
async fn calibrate(
    sample_seconds: f64,
    mut sample: impl AsyncFnMut(usize) -> Result<f64>,
) -> Result<Pacing> {
    let mut pacing = Pacing { repeats: 1, seconds: 0.0 };
    for _ in 0..MAX_CALIBRATIONS {
        let seconds = sample(pacing.repeats).await?;
        let repeats = repeats_to_fill(sample_seconds, seconds);
        let is_settled = repeats < 2 * pacing.repeats;
        pacing = Pacing { repeats, seconds: repeats as f64 * seconds };
        if is_settled {
            break;
        }
    }
    Ok(pacing)
}

/// Samples each of `programs` once a round, in a new order each time. `sample` repeats the program
/// with the given index, and gives its mean seconds.
pub(super) async fn interleave(
    programs: usize,
    sample_seconds: f64,
    mut sample: impl AsyncFnMut(usize, usize) -> Result<f64>,
) -> Result<Vec<(Samples, Pacing)>> {
    let mut pacings = Vec::new();
    for index in 0..programs {
        pacings
            .push(calibrate(sample_seconds, async |repeats| sample(index, repeats).await).await?);
    }
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut samples = vec![Samples::default(); programs];
    let mut entered: Vec<_> = (0..programs).collect();
    for stage in 0..STAGES {
        for round in 0..STAGE_ROUNDS {
            entered.shuffle(&mut random);
            for &index in entered.iter().filter(|&&index| round < pacings[index].rounds()) {
                let seconds = sample(index, pacings[index].repeats).await?;
                samples[index].seconds_by_round.insert(stage * STAGE_ROUNDS + round, seconds);
            }
        }
        entered.retain(|&index| {
            samples[index].seconds_by_round.len() as f64 * pacings[index].seconds < MAX_SECONDS
        });
        let rivals = entered.clone();
        entered.retain(|&index| {
            rivals.iter().any(|&rival| samples[index].is_undecided_against(&samples[rival]))
        });
    }
    Ok(samples.into_iter().zip(pacings).collect())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::super::ties::ranks;
    use super::*;
    use crate::gpu::block_on;

    const SAMPLE_SECONDS: f64 = 0.015;
    const TABLES: u64 = 400;

    /// The ranks of programs of these true times on a busy machine. Its speed drifts, each sample
    /// is off by about 12%, and one in ten is interrupted and takes up to three times as long.
    fn noisy_ranks(true_seconds: &[f64], seed: u64) -> Vec<usize> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut drift = 0.0;
        let sample = async |index: usize, _| {
            let [step, jitter]: [f64; 2] = [(); 2].map(|()| random.sample(StandardNormal));
            drift += 0.03 * step;
            let stall = if random.random_bool(0.1) { random.random_range(1.0..3.0) } else { 1.0 };
            Ok(true_seconds[index] * (drift + 0.12 * jitter).exp() * stall)
        };
        let timed = block_on(interleave(true_seconds.len(), SAMPLE_SECONDS, sample)).unwrap();
        let mut order: Vec<_> = (0..timed.len()).collect();
        let median = |index: usize| timed[index].0.timing().seconds;
        order.sort_by(|&a, &b| median(a).total_cmp(&median(b)));
        let sorted = ranks(&Vec::from_iter(order.iter().map(|&index| &timed[index].0)));
        let rank_of = |index| sorted[order.iter().position(|&each| each == index).unwrap()];
        (0..timed.len()).map(rank_of).collect()
    }

    fn share_of_tables(true_seconds: &[f64], holds: impl Fn(&[usize]) -> bool) -> f64 {
        let tables = (0..TABLES).filter(|&seed| holds(&noisy_ranks(true_seconds, seed)));
        tables.count() as f64 / TABLES as f64
    }

    #[test]
    fn a_program_ties_with_its_copy() {
        for times in [&[1e-3, 1e-3][..], &[0.8, 0.8], &[1e-3, 1e-3, 5e-4, 3e-3]] {
            let share = share_of_tables(times, |ranks| ranks[0] == ranks[1]);
            assert!(share >= 0.99, "{times:?}: {share}");
        }
    }

    #[test]
    fn a_real_difference_is_ranked() {
        let share = share_of_tables(&[1.3e-3, 1e-3], |ranks| ranks == [2, 1]);
        assert!(share >= 0.97, "{share}");
    }

    #[test]
    fn each_round_has_every_program_and_slow_ones_leave_early() {
        let mut order = Vec::new();
        let sample = async |index: usize, _| {
            order.push(index);
            Ok([0.02, 0.04, 3.0][index])
        };
        let timed = block_on(interleave(3, SAMPLE_SECONDS, sample)).unwrap();
        let counts = Vec::from_iter(timed.iter().map(|each| each.0.seconds_by_round.len()));
        assert_eq!(counts, [21, 21, 3]);
        // The calibration and three rounds have all three.
        let (with_slow, without) = order.split_at(12);
        assert!(with_slow.chunks(3).all(|round| (0..3).all(|index| round.contains(&index))));
        assert!(without.chunks(2).all(|round| round == [0, 1] || round == [1, 0]));
        assert!(without.chunks(2).any(|round| round != &without[..2]));
    }

    #[test]
    fn work_shorter_than_a_browsers_tick_still_fills_its_samples() {
        // Timestamps count in 100 µs. Where they are equal, the host's wait of 4 ms is used.
        let sample = async |repeats: usize| {
            let ticks = (repeats as f64 * 1e-5 / 1e-4).floor();
            Ok(if ticks == 0.0 { 4e-3 } else { ticks * 1e-4 } / repeats as f64)
        };
        let pacing = block_on(calibrate(SAMPLE_SECONDS, sample)).unwrap();
        assert!((1_400..1_700).contains(&pacing.repeats), "{}", pacing.repeats);
    }
}
