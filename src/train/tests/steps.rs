//! Training steps: compared with PyTorch, compared across ways of splitting a batch, and their use
//! of the device.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier, Mutex};

use serde::Deserialize;

use crate::error::Result;
use crate::gpu::block_on;
use crate::graph::{Batch, Graph, Packed, Store, Tensor};
use crate::kernels::optimizer::{Adam, State};
use crate::kernels::{Device, DeviceOptions, OPERATIONS, Precision, WeightFormat};
use crate::model::{ModelConfig, Transformer};
use crate::pretrained::{Model, Network, Purpose, WeightFile};
use crate::testing::assert_close;
use crate::testing::full_logits;
use crate::text::batching::{Example, Lengths, passes};
use crate::train::objective::{Objective, Pair, Translation};
use crate::train::step::{Communicator, Worker};
use crate::train::{Optimizer, Preset, Recipe, Updater};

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

struct Fixture {
    network: Network,
    recipe: Recipe,
    batches: Vec<Vec<Example>>,
    expected: WeightFile,
}

impl Fixture {
    fn load(device: &Device, name: &str) -> Self {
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

    fn updater(&self) -> Updater {
        block_on(Updater::new(
            &self.network,
            &self.recipe,
            Lengths::of(self.batches.iter().flatten()),
        ))
        .unwrap()
    }

    fn batch(&self, index: usize) -> Vec<&Example> {
        self.batches[index].iter().collect()
    }

    fn read(&self, store: &Store) -> Vec<(String, Vec<f32>)> {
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

    fn first_gradients(&self) -> Vec<(String, Vec<f32>)> {
        let mut updater = self.updater();
        block_on(updater.add_gradients(&self.batch(0), 99)).unwrap();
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
            block_on(updater.step(&self.batch(index), 0, self.recipe.learning_rate)).unwrap();
            losses.push(block_on(updater.read_stats()).unwrap().loss as f32);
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
        let (mut updater, has_f16) = (fixture.updater(), device.can_test_f16("mixed precision"));
        let launches = updater.add_gradients.launches().iter();
        let products: Vec<_> =
            launches.filter(|each| each.choice.operation.name == "matmul").collect();
        assert!(!products.is_empty());
        assert!(
            products
                .iter()
                .all(|each| each.needs().contains(&crate::kernels::Need::F16) == has_f16)
        );
        for (index, expected) in fixture.expected.tensor("losses").unwrap().into_iter().enumerate()
        {
            block_on(updater.step(&fixture.batch(index), 0, fixture.recipe.learning_rate)).unwrap();
            let report = block_on(updater.read_stats()).unwrap();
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
fn mixed_precision_gives_nearly_pytorchs_gradients_on_a_gpus_variants_and_on_shards() {
    let sharded = Device::pretending(|gpu| gpu.max_buffer_words = 1_536);
    for (device, name) in [
        (Device::for_tests().as_hardware(), "pre_norm"),
        (Device::for_tests().as_hardware(), "post_norm"),
        (sharded, "post_norm"),
    ] {
        let mut fixture = Fixture::load(&device, name);
        fixture.recipe.precision = Precision::Mixed;
        let mut updater = fixture.updater();
        // The first scale may overflow, which is how loss scaling finds a scale that fits.
        let mut state = block_on(updater.state()).unwrap();
        state.loss_scale = state.loss_scale.min(1_024.0);
        block_on(updater.set_state(state)).unwrap();
        block_on(updater.add_gradients(&fixture.batch(0), 99)).unwrap();
        let mut errors = Vec::new();
        for (name, gradient) in fixture.read(&updater.gradients) {
            let expected = fixture.expected.tensor(&format!("gradient.{name}")).unwrap();
            let differences = gradient.iter().zip(&expected).map(|(a, b)| a / state.loss_scale - b);
            let squares: f32 = differences.map(|difference| difference * difference).sum();
            let error = (squares / expected.iter().map(|b| b * b).sum::<f32>()).sqrt();
            // Rounding flips the sign of a rare input to ReLU, which changes all earlier gradients.
            assert!(error < 5e-2, "{name} is {error:.1e} away");
            errors.push(error);
        }
        errors.sort_by(f32::total_cmp);
        assert!(errors[errors.len() / 2] < 2e-3, "{errors:?}");
    }
}

#[test]
fn a_sub_layers_output_may_pass_f16s_range_in_mixed_precision() {
    let loss = |precision| {
        let mut fixture = Fixture::load(&Device::for_tests(), "pre_norm");
        fixture.recipe.precision = precision;
        let Network { device, transformer, weights } = &fixture.network;
        let name = "encoder.layers.0.feed_forward.output.bias";
        let (bias, description) =
            transformer.parameters.iter().find(|(_, each)| each.name == name).unwrap();
        let values: Vec<_> = (0..description.len()).map(|index| 2e4 * index as f32).collect();
        block_on(weights.write(device.gpu(), bias, &values)).unwrap();
        block_on(fixture.updater().loss_of(&fixture.batches[0][0])).unwrap()
    };
    let [exact, mixed] = [Precision::F32, Precision::Mixed].map(loss);
    assert!((mixed / exact - 1.0).abs() < 2e-3, "{mixed} against {exact}");
}

#[test]
fn an_overflow_skips_the_update_and_lowers_the_loss_scale_until_one_fits() {
    let mut fixture = Fixture::load(&Device::for_tests(), "pre_norm");
    fixture.recipe.precision = Precision::Mixed;
    let (mut updater, start) = (fixture.updater(), fixture.read(&fixture.network.weights));
    // One token carries the whole loss, so its gradient times this scale is past f16's range.
    let (gpu, has_f16) =
        (fixture.network.device.gpu(), fixture.network.device.can_test_f16("mixed precision"));
    block_on(gpu.write(&State::loss_scale_in(&updater.optimizer_state).buffer, 0, &[262_144f32]))
        .unwrap();
    let example = Example { source: vec![1], target: vec![2] };
    let mut step = || {
        block_on(updater.step(&[&example], 0, 1e-3)).unwrap();
        block_on(updater.read_stats()).unwrap().optimizer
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
        block_on(updater.step(&fixture.batch(index), 0, fixture.recipe.learning_rate)).unwrap()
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
fn adamw_and_muon_match_pytorch() {
    let expected =
        WeightFile::open_path(&fixture_path("pytorch/pre_norm_optimizers.safetensors")).unwrap();
    for optimizer in [Optimizer::AdamW, Optimizer::Muon] {
        let mut fixture = Fixture::load(&Device::for_tests(), "pre_norm");
        (fixture.recipe.optimizer, fixture.recipe.weight_decay) = (optimizer, 0.1);
        let mut updater = fixture.updater();
        for index in 0..fixture.batches.len() {
            block_on(updater.step(&fixture.batch(index), 0, fixture.recipe.learning_rate)).unwrap();
        }
        for (name, weights) in fixture.read(&fixture.network.weights) {
            let name = format!("{optimizer}.{name}");
            assert_close(&name, &weights, &expected.tensor(&name).unwrap());
        }
    }
}

#[test]
fn a_gradient_that_is_not_finite_skips_its_update_and_leaves_no_trace() {
    for optimizer in [Optimizer::Adam, Optimizer::Muon] {
        let weights_after = |poison: Option<f32>| {
            let mut fixture = Fixture::load(&Device::for_tests(), "pre_norm");
            fixture.recipe.optimizer = optimizer;
            let (mut updater, gpu) = (fixture.updater(), fixture.network.device.gpu());
            if let Some(poison) = poison {
                block_on(gpu.write(&updater.gradients.slabs()[0].buffer, 5, &[poison])).unwrap();
                block_on(updater.step(&fixture.batch(1), 0, 1e-3)).unwrap();
                assert_eq!(block_on(updater.read_stats()).unwrap().failures(), 1);
            }
            block_on(updater.step(&fixture.batch(0), 0, 1e-3)).unwrap();
            assert_eq!(block_on(updater.read_stats()).unwrap().failures(), 0);
            fixture.read(&fixture.network.weights)
        };
        let clean = weights_after(None);
        assert!([f32::NAN, f32::INFINITY].iter().all(|&bad| weights_after(Some(bad)) == clean));
    }
}

/// A communicator between two threads, which stand for two processes.
struct Thread<'a> {
    rank: usize,
    shared: &'a (Barrier, [Mutex<Vec<u8>>; 2]),
}

impl Thread<'_> {
    fn exchange(&self, own: &[u8]) -> [Vec<u8>; 2] {
        let (barrier, slots) = self.shared;
        *slots[self.rank].lock().unwrap() = own.into();
        barrier.wait();
        let all = slots.each_ref().map(|slot| slot.lock().unwrap().clone());
        barrier.wait();
        all
    }
}

impl Communicator for Thread<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        2
    }

    fn all_reduce(&self, values: &mut [f32]) {
        let all = self.exchange(bytemuck::cast_slice(values));
        let [first, second] = all.map(|bytes| bytemuck::pod_collect_to_vec::<u8, f32>(&bytes));
        values.iter_mut().zip(first).zip(second).for_each(|((sum, a), b)| *sum = a + b);
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) {
        [*bytes, _] = self.exchange(bytes);
    }
}

#[test]
fn gradient_accumulation_recomputation_and_ranks_change_no_gradient_even_with_dropout() {
    for name in ["pre_norm", "post_norm"] {
        let load = || {
            let mut fixture = Fixture::load(&Device::for_tests(), name);
            fixture.recipe.dropout = 0.3;
            fixture
        };
        let fixture = load();
        let Fixture { network, recipe, .. } = &fixture;
        let batch: Vec<_> = fixture.batches[..3].concat();
        let (data, examples) = (Lengths::of(&batch), Vec::from_iter(&batch));
        let gradients = |rows: usize, recomputes, seed| {
            let mut updater = block_on(<Updater>::build(
                &network.device,
                network,
                recipe,
                data,
                rows..=rows,
                recomputes,
            ))
            .unwrap();
            block_on(updater.add_gradients(&examples, seed)).unwrap();
            (fixture.read(&updater.gradients), passes(&examples, updater.capacity()).count())
        };
        let (whole, count) = gradients(data.total[1], false, 7);
        assert!(count == 1 && whole != gradients(data.total[1], false, 8).0);

        let (split, count) = gradients(data.total[1].div_ceil(4), false, 7);
        assert!(count >= 4);
        let shared = (Barrier::new(2), Default::default());
        let of_rank = |rank| {
            let fixture = load();
            let communicator = Thread { rank, shared: &shared };
            if rank == 1 {
                // Receives the leader's `Build` command.
                communicator.broadcast(&mut Vec::new());
            }
            let mut worker = block_on(Worker::<Translation>::new(
                &communicator,
                &fixture.network,
                recipe,
                data,
                None,
            ))
            .unwrap();
            block_on(worker.add_gradients(&batch, 7, false)).unwrap();
            fixture.read(&worker.updater.gradients)
        };
        let [leader, follower] = std::thread::scope(|scope| {
            [0, 1].map(|rank| scope.spawn(move || of_rank(rank))).map(|each| each.join().unwrap())
        });
        assert!(leader == follower);
        for other in [split, gradients(data.total[1], true, 7).0, leader] {
            other.iter().zip(&whole).for_each(|((name, a), (_, b))| assert_close(name, a, b));
        }
    }
}

#[test]
fn the_planned_memory_matches_the_allocated_and_recomputing_takes_less() {
    let recipe = Recipe::of(Preset::Micro);
    let data = Lengths::summing([[32, 32]; 256].into_iter());
    let build = |max_memory, recomputes| {
        let device = Device::open(&DeviceOptions { max_memory, ..DeviceOptions::default() })?;
        let network = Network::untrained(&device, recipe.model.clone(), 0)?;
        let _updater = block_on(<Updater>::build(
            &device,
            &network,
            &recipe,
            data,
            8_192..=8_192,
            recomputes,
        ))?;
        let gpu = device.gpu();
        // Metal's allocator keeps no count, so our own count is used there.
        block_on(gpu.finish()).map(|()| gpu.allocator_bytes().unwrap_or(gpu.allocated_bytes()))
    };
    let [kept, recomputed] = [false, true].map(|recomputes| {
        let refusal = build(Some(10 << 20), recomputes).unwrap_err().to_string();
        let planned = refusal.split(' ').find_map(|word| word.parse::<f64>().ok()).unwrap();
        let allocated = build(None, recomputes).unwrap() as f64 / f64::from(1 << 20);
        println!("planned {planned} MiB, allocated {allocated:.1} MiB");
        assert!((allocated / planned - 1.0).abs() < 0.05);
        planned
    });
    assert!(recomputed < 0.9 * kept);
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
    (0..10).for_each(|index| {
        block_on(updater.step(&fixture.batch(index), index as u32, 1e-3)).unwrap()
    });
    assert_eq!(counts(), before);
    assert!(block_on(updater.read_stats()).unwrap().loss > 0.0);
    assert!(counts()[3] > before[3], "a read-back is counted");
}

/// A faulty objective, whose loss leaves out the decoder's cross-attention and so the whole encoder.
struct IgnoresTheSource(Translation);

impl Objective for IgnoresTheSource {
    type Validator = <Translation as Objective>::Validator;

    const NAME: &str = "test";
    const PURPOSE: Purpose = Translation::PURPOSE;

    fn check_model(config: &ModelConfig) -> Result<()> {
        Translation::check_model(config)
    }

    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>> {
        Translation::tokenize(model, pairs)
    }

    fn new(transformer: &Transformer, recipe: &Recipe) -> Self {
        Self(Translation::new(transformer, recipe))
    }

    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor {
        let hidden = transformer.decode(graph, batch, &[], &[]);
        let (embedding, _) = transformer.parameters.iter().next().unwrap();
        graph.projected_cross_entropy(&hidden, (embedding, None), &batch.target, 0.0)
    }

    fn loss_terms(&self, examples: &[&Example]) -> usize {
        self.0.loss_terms(examples)
    }

    fn pack(&self, examples: &[&Example], first: usize) -> Packed {
        self.0.pack(examples, first)
    }
}

#[test]
fn a_trained_parameter_with_no_gradient_is_an_error() {
    for (lora, name) in [(None, "query_key_value.weight"), (Some(2), "query_key_value.lora_down")] {
        let Fixture { mut network, recipe, batches, .. } =
            Fixture::load(&Device::for_tests(), "pre_norm");
        if let Some(rank) = lora {
            network.add_lora(rank).unwrap();
        }
        let data = Lengths::of(&batches[0]);
        let built =
            block_on(Updater::<IgnoresTheSource>::fit_to_memory(&network, &recipe, data, 64));
        let message = built.err().unwrap().to_string();
        assert!(message.contains(&format!("encoder.layers.0.self_attention.{name}")), "{message}");
    }
}
