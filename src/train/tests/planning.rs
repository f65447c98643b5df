//! What planning a step guarantees: its memory, its reuse, and a gradient for every parameter.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::fixture::Fixture;
use crate::error::Result;
use crate::gpu::block_on;
use crate::graph::{Batch, Graph, Packed, Tensor};
use crate::kernels::{Device, DeviceOptions};
use crate::model::Transformer;
use crate::pretrained::{Model, Network, Purpose};
use crate::text::batching::{Example, Lengths};
use crate::train::objective::{Objective, Pair, Translation};
use crate::train::{Preset, Recipe, TrainTask, Updater};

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

    const TASK: TrainTask = Translation::TASK;
    const PURPOSE: Purpose = Translation::PURPOSE;

    fn tokenize(model: &Arc<Model>, pairs: &[Pair]) -> Result<Vec<Example>> {
        Translation::tokenize(model, pairs)
    }

    fn note_data(
        model: &mut Model,
        recipe: &mut Recipe,
        lengths: impl Iterator<Item = [usize; 2]>,
    ) -> Result<()> {
        Translation::note_data(model, recipe, lengths)
    }

    fn new(transformer: &Transformer, recipe: &Recipe, data: Lengths) -> Self {
        Self(Translation::new(transformer, recipe, data))
    }

    fn declare_batch(&self, capacity: [usize; 2], data: Lengths) -> Batch {
        self.0.declare_batch(capacity, data)
    }

    fn record_loss(&self, graph: &mut Graph, transformer: &Transformer, batch: &Batch) -> Tensor {
        let hidden = transformer.decode(graph, batch, &[], &[]);
        let (embedding, _) = transformer.parameters.iter().next().unwrap();
        graph.projected_cross_entropy(&hidden, (embedding, None), &batch.target, 0.0)
    }

    fn loss_terms(&self, examples: &[&Example]) -> usize {
        self.0.loss_terms(examples)
    }

    fn pack(&self, examples: &[&Example]) -> Packed {
        self.0.pack(examples)
    }
}

#[test]
fn a_trained_parameter_with_no_gradient_is_an_error() {
    for (lora, name) in [(None, "query_key_value.weight"), (Some(2), "query_key_value.lora_down")] {
        let Fixture { mut network, recipe, batches, .. } =
            Fixture::load(&Device::for_tests(), "pre_norm");
        if let Some(rank) = lora {
            block_on(network.add_lora(rank)).unwrap();
        }
        let data = Lengths::of(&batches[0]);
        let built =
            block_on(Updater::<IgnoresTheSource>::fit_to_memory(&network, &recipe, data, 64));
        let message = built.err().unwrap().to_string();
        assert!(message.contains(&format!("encoder.layers.0.self_attention.{name}")), "{message}");
    }
}
