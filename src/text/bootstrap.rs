//! Paired bootstrap resampling (Koehn, 2004): whether two systems' scores differ by more than chance.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::ngrams::Overlap;
use super::{BleuTokenizer, bleu, chrf};

const RESAMPLES: usize = 1_000;

/// One metric of two systems on the same test set, over 1,000 resamples of its pairs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PairedTest {
    /// The 95% confidence interval of the system's score.
    pub interval: [f64; 2],
    /// That of the baseline's.
    pub baseline_interval: [f64; 2],
    /// That of the system's score minus the baseline's.
    pub difference_interval: [f64; 2],
    /// How likely so large a difference, in either direction, is between equally good systems.
    pub p_value: f64,
}

impl PairedTest {
    /// `outputs` are the system's and the baseline's.
    pub(crate) fn of_bleu(
        outputs: [&[&str]; 2],
        references: &[&str],
        tokenizer: BleuTokenizer,
    ) -> Self {
        let counts = |output, reference| bleu::counts(output, reference, tokenizer);
        Self::of_ngrams(outputs, references, counts, bleu::score)
    }

    pub(crate) fn of_chrf(outputs: [&[&str]; 2], references: &[&str]) -> Self {
        Self::of_ngrams(outputs, references, chrf::counts, chrf::score)
    }

    fn of_ngrams<'a, const N: usize>(
        outputs: [&[&'a str]; 2],
        references: &[&'a str],
        counts: impl Fn(&'a str, &'a str) -> [Overlap; N],
        score: fn(&[Overlap; N]) -> f64,
    ) -> Self {
        let counts = outputs.map(|outputs| {
            Vec::from_iter(outputs.iter().zip(references).map(|(a, b)| counts(a, b)))
        });
        Self::new(counts.each_ref().map(Vec::as_slice), |sample| {
            score(&Overlap::totals(sample.copied()))
        })
    }

    pub(crate) fn of_accuracy(are_right: [&[bool]; 2]) -> Self {
        let count = are_right[0].len() as f64;
        Self::new(are_right, |sample| {
            100.0 * sample.filter(|&&is_right| is_right).count() as f64 / count
        })
    }

    /// `results` has what each system got for each pair. The seed is fixed, so the test repeats itself.
    fn new<T: PartialEq>(
        results: [&[T]; 2],
        score: impl Fn(&mut dyn Iterator<Item = &T>) -> f64,
    ) -> Self {
        let count = results[0].len();
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut resample = |_| {
            let sample = Vec::from_iter((0..count).map(|_| random.random_range(0..count)));
            results.map(|results| score(&mut sample.iter().map(|&index| &results[index])))
        };
        let scores = Vec::from_iter((0..RESAMPLES).map(&mut resample));
        let interval = |value: fn(&[f64; 2]) -> f64| {
            let mut values = Vec::from_iter(scores.iter().map(value));
            values.sort_by(f64::total_cmp);
            [values[RESAMPLES / 40], values[RESAMPLES - 1 - RESAMPLES / 40]]
        };

        // Moved to a mean of zero, the resampled differences are those that chance gives.
        let [observed, observed_baseline] = results.map(|results| score(&mut results.iter()));
        let differences = scores.iter().map(|[system, baseline]| system - baseline);
        let mean = differences.clone().sum::<f64>() / RESAMPLES as f64;
        let as_large =
            differences.filter(|each| (each - mean).abs() >= (observed - observed_baseline).abs());
        let p_value = (as_large.count() + 1) as f64 / (RESAMPLES + 1) as f64;
        // Resampling a handful of pairs shows too little spread. Coin flips set a floor.
        let differing = results[0].iter().zip(results[1]).filter(|(a, b)| a != b).count();
        Self {
            interval: interval(|[system, _]| *system),
            baseline_interval: interval(|[_, baseline]| *baseline),
            difference_interval: interval(|[system, baseline]| system - baseline),
            p_value: p_value.max(2.0 * 0.5_f64.powf(differing as f64)).min(1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test(only_system: usize, only_baseline: usize, both: usize, neither: usize) -> PairedTest {
        let runs = [
            (true, false, only_system),
            (false, true, only_baseline),
            (true, true, both),
            (false, false, neither),
        ];
        let pairs = runs.into_iter().flat_map(|(a, b, count)| std::iter::repeat_n((a, b), count));
        let (system, baseline): (Vec<_>, Vec<_>) = pairs.unzip();
        PairedTest::of_accuracy([&system, &baseline])
    }

    #[test]
    fn it_agrees_with_the_normal_approximation() {
        // 50% of 1,000 has a standard error of 1.58. McNemar's test gives 0.046 for 60 against 40.
        let found = test(60, 40, 440, 460);
        assert!(
            (found.interval[0] - 46.9).abs() < 0.4 && (found.interval[1] - 53.1).abs() < 0.4,
            "{found:?}"
        );
        assert!((found.p_value - 0.046).abs() < 0.02, "{found:?}");
        assert!((found.difference_interval[1] - 3.96).abs() < 0.3, "{found:?}");
    }

    #[test]
    fn equal_systems_and_tiny_test_sets_show_no_difference() {
        assert_eq!(test(0, 0, 30, 30).p_value, 1.0);
        assert_eq!(test(1, 0, 0, 0).p_value, 1.0);
        assert_eq!(test(3, 0, 0, 0).p_value, 0.25);
        assert!(test(30, 0, 0, 0).p_value < 0.002);
    }
}
