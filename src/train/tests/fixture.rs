//! Small models with PyTorch's results, from `tests/fixtures/pytorch`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::gpu::block_on;
use crate::graph::Store;
use crate::kernels::optimizer::Adam;
use crate::kernels::{Device, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::pretrained::{Network, WeightFile};
use crate::testing::assert_close;
use crate::testing::full_logits;
use crate::text::batching::{Example, Lengths};
use crate::train::{Preset, Recipe, Updater};

pub(super) fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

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

pub(super) struct Fixture {
    pub network: Network,
    pub recipe: Recipe,
    pub batches: Vec<Vec<Example>>,
    pub expected: WeightFile,
}

impl Fixture {
    pub fn load(device: &Device, name: &str) -> Self {
        let path = fixture_path("pytorch").join(name);
        let settings: Settings =
            serde_json::from_slice(&std::fs::read(path.with_extension("json")).unwrap()).unwrap();
        let expected = WeightFile::open_path(&path.with_extension("safetensors")).unwrap();
        let network =
            Network::new(device, Transformer::new(settings.architecture), WeightFormat::F32)
                .unwrap();
        block_on(expected.upload(device.gpu(), &network.transformer.parameters, &network.weights))
            .unwrap();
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

    pub fn updater(&self) -> Updater {
        block_on(Updater::new(
            &self.network,
            &self.recipe,
            Lengths::of(self.batches.iter().flatten()),
        ))
        .unwrap()
    }

    pub fn batch(&self, index: usize) -> Vec<&Example> {
        self.batches[index].iter().collect()
    }

    pub fn read(&self, store: &Store) -> Vec<(String, Vec<f32>)> {
        let parameters = self.network.transformer.parameters.iter();
        parameters
            .map(|(parameter, each)| {
                (
                    each.name.clone(),
                    block_on(store.read(self.network.device.gpu(), parameter)).unwrap(),
                )
            })
            .collect()
    }

    pub fn first_gradients(&self) -> Vec<(String, Vec<f32>)> {
        let mut updater = self.updater();
        block_on(updater.add_gradients(&self.batch(0), 99)).unwrap();
        self.read(&updater.gradients)
    }

    pub fn assert_matches_pytorch(&self) {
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
            block_on(updater.step(&self.batch(index), 0, self.recipe.learning_rate)).unwrap();
            losses.push(block_on(updater.read_stats()).unwrap().loss as f32);
        }
        check("losses", &losses);
        for (name, weights) in self.read(&self.network.weights) {
            check(&format!("trained.{name}"), &weights);
        }
    }
}
