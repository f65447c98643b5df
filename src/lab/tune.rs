//! Finds the fastest variant at each of a model's shapes, and caches it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::subject::{LENGTH, Subject};
use super::timing::Timing;
use super::workload::Workload;
use super::{ModelOptions, Status};
use crate::error::{Result, require};
use crate::gpu::Stopwatch;
use crate::infer::BATCH_TOKENS;
use crate::kernels::{Choice, Device, OPERATIONS, Variant, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::{Generation, Network};
use crate::text::batching::Lengths;
use crate::train::Updater;

/// A variant whose first sample takes this many times the best so far gets no more.
const HOPELESS: f64 = 3.0;
/// The default stays unless another takes at most this share of its time, so that noise changes nothing.
const CLEAR_WIN: f64 = 0.95;

/// What [`tune`] chose.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TuneReport {
    /// The file that holds the winners, if there was anything to choose.
    pub cache: Option<PathBuf>,
    /// One for each operation and shape that was timed.
    pub choices: Vec<Tuned>,
}

/// The winner at one shape.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tuned {
    /// The operation.
    pub operation: &'static str,
    /// The sizes.
    pub shape: String,
    /// Whether it is the choice for mixed precision.
    pub half: bool,
    /// The variant that models use from now on.
    pub variant: &'static str,
    /// Its median time.
    pub milliseconds: f64,
    /// The variant that is used without tuning.
    pub default: &'static str,
    /// Its median time, unless it was left out.
    pub default_milliseconds: Option<f64>,
}

/// Tunes training at the options' batch size and precision, and translating at its defaults.
///
/// Each winner is cached as it is found. Operations whose variant is forced are passed over.
pub fn tune(device: &Device, options: &ModelOptions, status: Status) -> Result<TuneReport> {
    require!(!device.gpu().is_mock, "a mock device cannot be tuned; unset WGFORMER_MOCK_DEVICE");
    let subject = Subject::new(options)?;
    status("planning training and decoding");
    let mut contests = contests(device, &device.with_precision(options.precision), &subject)?;
    contests.retain(|contest| contest.variants.len() > 1);
    let mut report = TuneReport::default();
    for (contest, number) in contests.iter().zip(1..) {
        status(&format!("tuning {number} of {}: {}", contests.len(), contest.workload));
        if let Some((tuned, file)) = contest.run()? {
            report.choices.push(tuned);
            report.cache = Some(file);
        }
    }
    Ok(report)
}

struct Contest {
    device: Device,
    workload: Workload,
    /// The default first.
    variants: Vec<&'static Variant>,
}

/// One for each distinct choice that can be timed. The model's memory is free again afterwards.
fn contests(decoding: &Device, training: &Device, subject: &Subject) -> Result<Vec<Contest>> {
    let zeros = |device| {
        Network::new(device, Transformer::new(subject.recipe.model.clone()), WeightFormat::F32)
    };
    let trained = {
        let updater =
            Updater::new(&zeros(training)?, &subject.recipe, Lengths::of(&subject.batch()))?;
        [&updater.add_gradients, &updater.apply_gradients].map(|program| program.choices.clone())
    };
    let sentences = BATCH_TOKENS / LENGTH;
    let (decoder, _) = subject.decoding(&zeros(decoding)?, sentences, &Generation::default())?;
    let decoded: Vec<_> = decoder.programs().map(|program| program.choices.clone()).collect();

    let mut distinct = BTreeMap::new();
    for (device, choices) in [(training, trained.concat()), (decoding, decoded.concat())] {
        for choice in choices.iter().filter(|each| !device.forced.contains_key(each.operation.name))
        {
            // In the table's order, so that an operation is timed on the winners that it builds on.
            let order = OPERATIONS.iter().position(|each| each.name == choice.operation.name);
            distinct.insert((order, choice.shape, device.target.half), (device, *choice));
        }
    }
    Ok(distinct.into_values().filter_map(|(device, choice)| Contest::new(device, choice)).collect())
}

impl Contest {
    fn new(device: &Device, Choice { operation, shape, .. }: Choice) -> Option<Self> {
        let workload = Workload::new(device, operation, &shape.to_string());
        let workload = workload.inspect_err(|error| log::info!("not tuned: {error}")).ok()?;
        let mut variants: Vec<_> = operation.variants.iter().rev().collect();
        variants.retain(|variant| device.allows(operation, variant) && (variant.takes)(&shape));
        // Unfused attention's cost follows a model's longest sentence, which a shape does not tell.
        variants.retain(|variant| variant.constant("UNFUSED").is_none());
        let preferred = (operation.preferred)(&shape, device.target);
        variants.sort_by_key(|variant| {
            preferred.iter().position(|name| *name == variant.name).unwrap_or(preferred.len())
        });
        Some(Self { device: device.clone(), workload, variants })
    }

    /// Caches the winner, and gives it with the cache's file. There is none if no variant ran.
    fn run(&self) -> Result<Option<(Tuned, PathBuf)>> {
        let Self { device, workload, variants } = self;
        let (case, mut stopwatch) = (workload.case(), Stopwatch::new(device.gpu())?);
        let mut times = Vec::new();
        for &variant in variants {
            let Some(verified) = workload.admit(device, &case, variant)? else { continue };
            let best = times.iter().map(|&(_, seconds)| seconds).fold(f64::INFINITY, f64::min);
            let sample = |repeats| verified.program.time(&mut stopwatch, repeats);
            times.push((variant, Timing::unless_slower_than(HOPELESS * best, sample)?.seconds));
        }
        let Some((variant, seconds)) = winner(&times) else { return Ok(None) };

        let (Workload { operation, shape, .. }, half) = (*workload, device.target.half);
        let file = device.cache.set_tuned(Choice { operation, variant, shape }, half)?;
        let default = variants[0].name;
        let tuned = Tuned {
            operation: operation.name,
            shape: shape.to_string(),
            half,
            variant: variant.name,
            milliseconds: 1e3 * seconds,
            default,
            default_milliseconds: (times[0].0.name == default).then(|| 1e3 * times[0].1),
        };
        Ok(Some((tuned, file)))
    }
}

/// The first, unless the fastest clearly beats it.
fn winner<T: Copy>(times: &[(T, f64)]) -> Option<(T, f64)> {
    let (first, fastest) = (times.first()?, times.iter().min_by(|a, b| a.1.total_cmp(&b.1))?);
    Some(if fastest.1 <= CLEAR_WIN * first.1 { *fastest } else { *first })
}

#[cfg(test)]
mod tests {
    use super::winner;

    #[test]
    fn the_default_stays_unless_it_is_clearly_beaten() {
        assert_eq!(
            winner(&[("default", 1.0), ("close", 0.96), ("slow", 2.0)]),
            Some(("default", 1.0))
        );
        assert_eq!(winner(&[("default", 1.0), ("good", 0.9), ("best", 0.8)]), Some(("best", 0.8)));
        assert_eq!(winner::<()>(&[]), None);
    }
}
