//! Each family's gradients, in full and with LoRA, against what `scripts/fixtures/fine_tuning.py` wrote.

use serde::Deserialize;

use super::fixture::fixture_path;
use crate::gpu::block_on;
use crate::kernels::{Device, WeightFormat};
use crate::pretrained::{Model, Network, Purpose, WeightFile};
use crate::testing::assert_close;
use crate::testing::full_logits;
use crate::text::batching::{Example, Lengths};
use crate::train::{Preset, Recipe, Updater};

const FAMILIES: [&str; 5] = ["t5", "flan_t5", "bart", "marian", "m2m100"];

#[derive(Deserialize)]
struct Batch {
    pairs: Vec<(Vec<u32>, Vec<u32>)>,
    label_smoothing: f32,
    rank: usize,
}

struct Case {
    family: &'static str,
    network: Network,
    examples: Vec<Example>,
    recipe: Recipe,
    expected: WeightFile,
}

impl Case {
    fn load(family: &'static str, with_lora: bool) -> Self {
        let batch = std::fs::read(fixture_path("fine_tuning/batch.json")).unwrap();
        let Batch { pairs, label_smoothing, rank } = serde_json::from_slice(&batch).unwrap();
        let (device, folder) = (Device::for_tests(), fixture_path("transformers").join(family));
        let mut network = block_on(Model::load(
            &device,
            &crate::ModelFiles::folder(folder),
            WeightFormat::F32,
            Purpose::Training,
        ))
        .unwrap()
        .network;
        let expected =
            WeightFile::open_path(&fixture_path(&format!("fine_tuning/{family}.safetensors")))
                .unwrap();
        if with_lora {
            block_on(network.add_lora(rank)).unwrap();
            let (parameters, store) = network.trained();
            block_on(expected.upload(device.gpu(), parameters, store)).unwrap();
        }
        let examples =
            pairs.into_iter().map(|(source, target)| Example { source, target }).collect();
        Self {
            family,
            network,
            examples,
            recipe: Recipe { label_smoothing, ..Recipe::of(Preset::Nano) },
            expected,
        }
    }

    fn assert_matches_pytorch(&self, loss: &str) {
        let Self { family, network, examples, recipe, expected } = self;
        let check = |name: &str, found: &[f32]| {
            assert_close(&format!("{family}: {name}"), found, &expected.tensor(name).unwrap())
        };
        let data = Lengths::of(examples);
        for recomputes in [false, true] {
            let rows = data.total[1]..=data.total[1];
            let mut updater = block_on(<Updater>::build(
                &network.device,
                network,
                recipe,
                data,
                rows,
                recomputes,
            ))
            .unwrap();
            block_on(updater.add_gradients(&Vec::from_iter(examples), 0)).unwrap();
            check(loss, &[block_on(updater.read_stats()).unwrap().loss as f32]);
            for (parameter, description) in network.trained().0.iter() {
                let gradient =
                    block_on(updater.gradients.read(network.device.gpu(), parameter)).unwrap();
                check(&format!("gradient.{}", description.name), &gradient);
            }
        }
    }
}

#[test]
fn every_family_has_pytorchs_gradients() {
    FAMILIES.iter().for_each(|family| Case::load(family, false).assert_matches_pytorch("loss"));
}

#[test]
fn every_familys_lora_adapters_have_pytorchs_gradients() {
    FAMILIES.iter().for_each(|family| Case::load(family, true).assert_matches_pytorch("lora_loss"));
}

#[test]
fn merged_adapters_give_the_same_logits() {
    let [plain, adapted] = [false, true].map(|with_lora| Case::load("flan_t5", with_lora));
    let logits = |case: &Case| full_logits(&case.network, &case.examples);
    assert_ne!(logits(&plain), logits(&adapted));
    for (parameter, _) in plain.network.transformer.parameters.iter() {
        let merged = block_on(adapted.network.read(parameter)).unwrap();
        block_on(plain.network.weights.write(plain.network.device.gpu(), parameter, &merged))
            .unwrap();
    }
    assert_close("logits", &logits(&plain), &logits(&adapted));
}
