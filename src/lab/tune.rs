//! Finds the fastest variant at each of a model's shapes, and caches it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::model_workload::{LENGTH, ModelWorkload, Task};
use super::{ModelOptions, Status};
use crate::error::{Result, require};
use crate::gpu::block_on;
use crate::infer::BATCH_TOKENS;
use crate::kernels::tuning::{TuningBudget, TuningResult, TuningTask};
use crate::kernels::{Device, OPERATIONS, TunedBy, WeightFormat};
use crate::model::Transformer;
use crate::pretrained::Network;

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
    /// That variant's time.
    pub milliseconds: f64,
    /// The variant that is used without tuning.
    pub default: &'static str,
    /// The default variant's time, unless it could not run.
    pub default_milliseconds: Option<f64>,
}

/// Tunes training at the options' batch size and precision, and inference at its defaults.
///
/// Each winner is cached as it is found. Operations whose variant is forced are skipped.
pub fn tune(device: &Device, options: &ModelOptions, status: Status) -> Result<TuneReport> {
    require!(!device.gpu().is_mock, "a mock device cannot be tuned; unset WGFORMER_MOCK_DEVICE");
    let model_workload = ModelWorkload::new(device, options)?;
    status("planning training and inference");
    let tuning_tasks =
        tuning_tasks(device, &device.with_precision(options.precision), &model_workload)?;
    let mut never_stop = |_| ControlFlow::Continue(());
    let mut unlimited =
        TuningBudget::new(Instant::now(), Duration::MAX, Duration::MAX, &mut never_stop);
    let mut report = TuneReport::default();
    for (task, number) in tuning_tasks.iter().zip(1..) {
        status(&format!("tuning {number} of {}: {}", tuning_tasks.len(), task.workload));
        if let Some(result) = task.run(&mut unlimited)? {
            report.cache =
                Some(device.cache.set_tuned(result.winner, result.half, TunedBy::Command)?);
            report.choices.push(Tuned::of(&result));
        }
    }
    Ok(report)
}

/// One task for each distinct operation and shape that can be timed. The model's memory is free
/// again afterwards.
fn tuning_tasks(
    inference: &Device,
    training: &Device,
    model_workload: &ModelWorkload,
) -> Result<Vec<TuningTask>> {
    let zeros = |device| {
        Network::new(
            device,
            Transformer::new(model_workload.recipe.model.clone()),
            WeightFormat::F32,
        )
    };
    let trained = match model_workload.task {
        Task::EncodeAudio => Vec::new(),
        _ => model_workload.training_step(&zeros(training)?, &model_workload.batch())?.choices(),
    };
    let inferred = if model_workload.task == Task::Generate {
        let (engine, _) = model_workload.decoding(zeros(inference)?, BATCH_TOKENS / LENGTH)?;
        block_on(
            engine
                .with_executables(|all| all.iter().flat_map(|each| each.choices.clone()).collect()),
        )
    } else {
        let texts =
            if model_workload.task == Task::EncodeAudio { 1 } else { BATCH_TOKENS / LENGTH };
        model_workload.encoding(zeros(inference)?, texts)?.executable.choices
    };

    let mut distinct = BTreeMap::new();
    for (device, choices) in [(training, trained), (inference, inferred)] {
        for choice in choices {
            // In the table's order, so that an operation is timed on the winners that it builds on.
            let order = OPERATIONS.iter().position(|each| each.name == choice.operation.name);
            distinct.insert((order, choice.shape, device.traits.half), (device, choice));
        }
    }
    Ok(distinct
        .into_values()
        .filter_map(|(device, choice)| TuningTask::new(device, choice))
        .collect())
}

impl Tuned {
    fn of(result: &TuningResult) -> Self {
        Self {
            operation: result.winner.operation.name,
            shape: result.winner.shape.to_string(),
            half: result.half,
            variant: result.winner.variant.name,
            milliseconds: 1e3 * result.seconds,
            default: result.default.name,
            default_milliseconds: result.default_seconds.map(|seconds| 1e3 * seconds),
        }
    }
}
