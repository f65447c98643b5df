//! Whole training steps: against PyTorch, against themselves, and what they cost the device.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;

use super::{Preset, Recipe, Updater};
use crate::graph::Store;
use crate::infer::tests::{assert_close, full_logits};
use crate::kernels::optimizer::{Adam, State};
use crate::kernels::{Device, OPERATIONS, Precision, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::pretrained::{Model, Network, Purpose, WeightsFile};
use crate::text::batching::{Example, Lengths};

/// What `scripts/fixtures/pytorch_model.py` wrote.
#[derive(Deserialize)]
struct Settings {
    architecture: ModelConfig,
    batches: Vec<Vec<(Vec<u32>, Vec<u32>)>>,
    label_smoothing: f32,
    learning_rate: f32,
    adam_epsilon: f32,
    clip_norm: f32,
}

struct Fixture {
    network: Network,
    recipe: Recipe,
    batches: Vec<Vec<Example>>,
    expected: WeightsFile,
}

impl Fixture {
    fn load(device: &Device, name: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/pytorch").join(name);
        let settings: Settings =
            serde_json::from_slice(&std::fs::read(path.with_extension("json")).unwrap()).unwrap();
        let expected = WeightsFile::open(&path.with_extension("safetensors")).unwrap();
        let network =
            Network::new(device, Transformer::new(settings.architecture), WeightFormat::F32)
                .unwrap();
        expected.upload(device.gpu(), &network.transformer.parameters, &network.weights).unwrap();
        let recipe = Recipe {
            label_smoothing: settings.label_smoothing,
            learning_rate: settings.learning_rate,
            adam: Adam {
                betas: [0.9, 0.98],
                epsilon: settings.adam_epsilon,
                max_norm: settings.clip_norm,
            },
            ..Recipe::of(Preset::Nano)
        };
        let examples = |pairs: Vec<_>| {
            pairs.into_iter().map(|(source, target)| Example { source, target }).collect()
        };
        Self {
            network,
            recipe,
            batches: settings.batches.into_iter().map(examples).collect(),
            expected,
        }
    }

    fn updater(&self) -> Updater {
        Updater::new(&self.network, &self.recipe, Lengths::of(self.batches.iter().flatten()))
            .unwrap()
    }

    fn batch(&self, index: usize) -> Vec<&Example> {
        self.batches[index].iter().collect()
    }

    fn read(&self, store: &Store) -> Vec<(String, Vec<f32>)> {
        let parameters = self.network.transformer.parameters.iter();
        parameters
            .map(|(parameter, each)| {
                (each.name.clone(), store.read(self.network.device.gpu(), parameter).unwrap())
            })
            .collect()
    }

    fn first_gradients(&self) -> Vec<(String, Vec<f32>)> {
        let mut updater = self.updater();
        updater.add_gradients(&self.batch(0), 99).unwrap();
        self.read(&updater.gradients)
    }

    fn assert_matches_pytorch(&self) {
        let check = |name: &str, found: &[f32]| {
            assert_close(name, found, &self.expected.tensor(name).unwrap())
        };
        check("logits", &full_logits(&self.network, &self.batches[0]));
        for (name, gradient) in self.first_gradients() {
            check(&format!("gradient.{name}"), &gradient);
        }
        let (mut updater, mut losses) = (self.updater(), Vec::new());
        assert_eq!(self.batches.len(), 10);
        for index in 0..self.batches.len() {
            updater.step(&self.batch(index), 0, self.recipe.learning_rate).unwrap();
            losses.push(updater.report().unwrap().loss as f32);
        }
        check("losses", &losses);
        for (name, weights) in self.read(&self.network.weights) {
            check(&format!("trained.{name}"), &weights);
        }
    }
}

#[test]
fn pre_norm_matches_pytorch() {
    Fixture::load(&Device::for_tests(), "pre_norm").assert_matches_pytorch();
}

#[test]
fn post_norm_matches_pytorch() {
    Fixture::load(&Device::for_tests(), "post_norm").assert_matches_pytorch();
}

#[test]
fn the_variants_that_gpus_get_match_pytorch() {
    Fixture::load(&Device::for_tests().as_hardware(), "pre_norm").assert_matches_pytorch();
}

#[test]
fn the_naive_variants_match_pytorch() {
    let device = OPERATIONS.iter().fold(Device::for_tests(), |device, operation| {
        device.with_variant(operation, &operation.variants[0])
    });
    Fixture::load(&device, "post_norm").assert_matches_pytorch();
}

#[test]
fn mixed_precision_follows_pytorch_closely_or_falls_back_to_f32() {
    let without_f16 = Device::pretending(|gpu| gpu.adapter.features.clear());
    for device in [Device::for_tests(), without_f16] {
        let mut fixture = Fixture::load(&device, "pre_norm");
        fixture.recipe.precision = Precision::Mixed;
        let (mut updater, has_f16) = (fixture.updater(), device.adapter().has("f16"));
        assert_eq!(
            updater.add_gradients.choices.iter().any(|choice| choice.variant.is_half()),
            has_f16
        );
        for (index, expected) in fixture.expected.tensor("losses").unwrap().into_iter().enumerate()
        {
            updater.step(&fixture.batch(index), 0, fixture.recipe.learning_rate).unwrap();
            let report = updater.report().unwrap();
            assert!(
                (report.loss / f64::from(expected) - 1.0).abs() < 2e-3,
                "{} against {expected}",
                report.loss
            );
            assert_eq!(report.optimizer.loss_scale > 1.0, has_f16);
        }
    }
}

#[test]
fn an_overflow_skips_the_update_and_lowers_the_loss_scale_until_one_fits() {
    let mut fixture = Fixture::load(&Device::for_tests(), "pre_norm");
    fixture.recipe.precision = Precision::Mixed;
    let (mut updater, start) = (fixture.updater(), fixture.read(&fixture.network.weights));
    // One token carries the whole loss, so its gradient times this scale is past f16's range.
    let (gpu, has_f16) =
        (fixture.network.device.gpu(), fixture.network.device.adapter().has("f16"));
    gpu.write(&State::loss_scale_in(&updater.optimizer_state).buffer, 0, &[262_144f32]).unwrap();
    let example = Example { source: vec![1], target: vec![2] };
    let mut step = || {
        updater.step(&[&example], 0, 1e-3).unwrap();
        updater.report().unwrap().optimizer
    };
    let first = step();
    if !has_f16 {
        return assert_eq!(first.skipped, 0.0, "f32 holds it");
    }
    assert_eq!((first.loss_scale, first.skipped), (131_072.0, 1.0));
    assert_eq!(fixture.read(&fixture.network.weights), start);
    assert!((0..8).any(|_| step().skipped_in_a_row == 0.0));
    assert_ne!(fixture.read(&fixture.network.weights), start);
}

#[test]
fn sharded_weights_and_a_chunked_loss_match_pytorch() {
    // The embedding is 301 × 24, Q, K and V are 72 × 24, and a pass has 11 × 301 logits.
    let mut fixture =
        Fixture::load(&Device::pretending(|gpu| gpu.max_buffer_words = 1_536), "post_norm");
    assert!(fixture.network.weights.slabs().len() > 8);
    fixture.recipe.batch_tokens = 30;
    for (name, gradient) in fixture.first_gradients() {
        assert_close(
            &name,
            &gradient,
            &fixture.expected.tensor(&format!("gradient.{name}")).unwrap(),
        );
    }
    let mut updater = fixture.updater();
    (0..10).for_each(|index| {
        updater.step(&fixture.batch(index), 0, fixture.recipe.learning_rate).unwrap()
    });
    for (name, weights) in fixture.read(&fixture.network.weights) {
        assert_close(
            &name,
            &weights,
            &fixture.expected.tensor(&format!("trained.{name}")).unwrap(),
        );
    }
}

#[test]
fn splitting_a_batch_into_passes_changes_no_gradient_even_with_dropout() {
    let mut fixture = Fixture::load(&Device::for_tests(), "pre_norm");
    let without_dropout = fixture.first_gradients();
    fixture.recipe.dropout = 0.3;
    let whole = fixture.first_gradients();
    assert_ne!(whole, without_dropout);
    fixture.recipe.batch_tokens = 1;
    for ((name, split), (_, whole)) in fixture.first_gradients().iter().zip(&whole) {
        assert_close(name, split, whole);
    }
}

#[test]
fn a_steady_step_creates_nothing_and_reads_nothing_back() {
    let device = Device::private();
    let counts = || {
        let counters = &device.gpu().counters;
        [&counters.buffers, &counters.pipelines, &counters.bind_groups, &counters.read_backs]
            .map(|count| count.load(Relaxed))
    };
    let mut fixture = Fixture::load(&device, "pre_norm");
    fixture.recipe.dropout = 0.1;
    let mut updater = fixture.updater();
    let before = counts();
    assert!(before[..3].iter().all(|&count| count > 0));
    (0..10).for_each(|index| updater.step(&fixture.batch(index), index as u32, 1e-3).unwrap());
    assert_eq!(counts(), before);
    assert!(updater.report().unwrap().loss > 0.0);
    assert!(counts()[3] > before[3], "a read-back is counted");
}

/// The slope of the loss along each parameter's own gradient must be that gradient's length.
#[test]
fn every_encoder_decoder_family_has_the_gradients_of_its_loss() {
    for family in ["marian", "bart", "t5", "flan_t5", "m2m100"] {
        let folder =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/transformers").join(family);
        let network =
            Model::load(&Device::for_tests(), &folder, WeightFormat::F32, Purpose::Generating)
                .unwrap()
                .network;
        let ids = |count: u32, step: u32| (0..count).map(|index| 5 + index * step % 40).collect();
        let examples = [(19, 14), (3, 1), (6, 9)]
            .map(|(source, target)| Example { source: ids(source, 7), target: ids(target, 3) });
        let (gpu, batch) = (network.device.gpu(), examples.each_ref());
        let recipe = Recipe { dropout: 0.1, ..Recipe::of(Preset::Nano) };
        let mut updater = Updater::new(&network, &recipe, Lengths::of(batch)).unwrap();
        updater.add_gradients(&batch, 1).unwrap();
        updater.report().unwrap();
        let parameters = || network.transformer.parameters.iter();
        let gradients: Vec<_> = parameters()
            .map(|(parameter, _)| updater.gradients.read(gpu, parameter).unwrap())
            .collect();

        for ((parameter, description), gradient) in parameters().zip(gradients) {
            const NUDGE: f32 = 2e-3;
            let (weights, length) = (
                network.weights.read(gpu, parameter).unwrap(),
                gradient.iter().map(|g| g * g).sum::<f32>().sqrt(),
            );
            let [ahead, behind, _] = [NUDGE, -NUDGE, 0.0].map(|by| {
                let moved: Vec<_> =
                    weights.iter().zip(&gradient).map(|(w, g)| w + by * g / length).collect();
                network.weights.write(gpu, parameter, &moved).unwrap();
                updater.add_gradients(&batch, 1).unwrap();
                updater.report().unwrap().loss as f32
            });
            let slope = (ahead - behind) / (2.0 * NUDGE);
            assert!(
                (slope - length).abs() < 0.02 * length + 1e-3,
                "{family} {}: {slope} against {length}",
                description.name
            );
        }
    }
}
