//! The gradients of classification, embedding and GPT-2's continuation, against what
//! `scripts/fixtures/heads.py` wrote.

use std::collections::HashMap;
use std::sync::{Arc, Barrier};

use serde::Deserialize;

use super::batch_splitting::Thread;
use super::fixture::fixture_path;
use crate::ModelFiles;
use crate::gpu::block_on;
use crate::graph::Store;
use crate::kernels::{Device, WeightFormat};
use crate::pretrained::{Model, Network};
use crate::testing::assert_close;
use crate::text::batching::{Example, Lengths, passes};
use crate::train::objective::{Classification, Embedding, Objective, Pair, Translation};
use crate::train::step::{Communicator, Worker};
use crate::train::{Recipe, Updater};

const RANK: usize = 3;

type Tensors = HashMap<String, Vec<f32>>;

#[derive(Deserialize)]
struct Expected {
    train: [Batch; 1],
}

#[derive(Deserialize)]
struct Batch {
    pairs: Vec<Pair>,
    label_smoothing: f32,
    loss: f32,
}

struct Case {
    model: Model,
    recipe: Recipe,
    examples: Vec<Example>,
    loss: f32,
    /// PyTorch's, under our parameters' names.
    gradients: Tensors,
}

fn read(network: &Network, store: &Store) -> Tensors {
    let values = |parameter| block_on(store.read(network.device.gpu(), parameter)).unwrap();
    let parameters = network.trained().0.iter();
    parameters.map(|(parameter, each)| (each.name.clone(), values(parameter))).collect()
}

impl Case {
    fn load<O: Objective>(name: &str) -> Self {
        let folder = fixture_path("heads").join(name);
        let Expected { train: [Batch { pairs, label_smoothing, loss }] } =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let base = if name == "gpt2" { fixture_path("transformers/gpt2") } else { folder.clone() };
        let load = |files| {
            let device = Device::for_tests();
            block_on(Model::load(&device, &files, WeightFormat::F32, O::PURPOSE)).unwrap()
        };
        let files = ModelFiles::folder(base);
        let gradients = load(ModelFiles::folder(folder.join("gradients")).over(files.clone()));
        let gradients = read(&gradients.network, &gradients.network.weights);

        let model = Arc::new(load(files));
        let examples = O::tokenize(&model, &pairs).unwrap();
        let mut model = Arc::into_inner(model).unwrap();
        let defaults =
            Recipe::for_fine_tuning(model.network.transformer.config.clone(), O::TASK, false);
        let mut recipe = Recipe { label_smoothing, dropout: 0.0, ..defaults };
        let lengths = examples.iter().map(|each| [each.source.len(), each.target.len()]);
        O::note_data(&mut model, &mut recipe, lengths).unwrap();
        Self { model, recipe, examples, loss, gradients }
    }

    /// The loss and the gradients, in at least this many passes.
    fn run<O: Objective>(&self, min_passes: usize, recomputes: bool) -> (f32, Tensors) {
        let network = &self.model.network;
        let data = Lengths::of(&self.examples);
        let rows = data.total[1].div_ceil(min_passes).max(data.longest[1]);
        let build = Updater::<O>::build(
            &network.device,
            network,
            &self.recipe,
            data,
            rows..=rows,
            recomputes,
        );
        let mut updater = block_on(build).unwrap();
        let batch = Vec::from_iter(&self.examples);
        assert!(passes(&batch, updater.capacity()).count() >= min_passes);
        block_on(updater.add_gradients(&batch, 7)).unwrap();
        (block_on(updater.read_stats()).unwrap().loss as f32, read(network, &updater.gradients))
    }
}

fn assert_same(name: &str, found: &Tensors, expected: &Tensors) {
    assert_eq!(found.len(), expected.len());
    for (tensor, values) in found {
        assert_close(&format!("{name}: {tensor}"), values, &expected[tensor]);
    }
}

fn assert_matches_pytorch<O: Objective>(name: &str) {
    let case = Case::load::<O>(name);
    for (min_passes, recomputes) in [(1, false), (3, true)] {
        let (loss, gradients) = case.run::<O>(min_passes, recomputes);
        assert_close(&format!("{name}: loss"), &[loss], &[case.loss]);
        assert_same(name, &gradients, &case.gradients);
    }
}

#[test]
fn classification_has_pytorchs_gradients() {
    for family in ["bert", "albert", "distilbert", "mpnet", "bart"] {
        assert_matches_pytorch::<Classification>(&format!("{family}_classifier"));
    }
}

#[test]
fn embedding_has_the_gradients_of_sentence_transformers() {
    ["dense", "prompts", "subfolder"].into_iter().for_each(assert_matches_pytorch::<Embedding>);
}

#[test]
fn a_continuation_has_pytorchs_gradients() {
    assert_matches_pytorch::<Translation>("gpt2");
}

/// While `up` is zero the model is unchanged, and the gradient of `up` is the weight's times `downᵀ`.
fn assert_lora_matches_pytorch<O: Objective>(name: &str) {
    let mut case = Case::load::<O>(name);
    block_on(case.model.network.add_lora(RANK)).unwrap();
    let network = &case.model.network;
    block_on(network.initialise(1)).unwrap();
    let factors = read(network, network.trained().1);
    let expected = |tensor: &String| match tensor.rsplit_once('.').unwrap() {
        (projection, "lora_up") => {
            let down = &factors[&format!("{projection}.lora_down")];
            let inputs = down.len() / RANK;
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
            let rows = case.gradients[&format!("{projection}.weight")].chunks(inputs);
            rows.flat_map(|row| down.chunks(inputs).map(move |other| dot(row, other))).collect()
        }
        (_, "lora_down") => vec![0.0; factors[tensor].len()],
        _ => case.gradients[tensor].clone(),
    };
    let expected = factors.keys().map(|tensor| (tensor.clone(), expected(tensor))).collect();
    assert_same(name, &case.run::<O>(1, false).1, &expected);
    assert_eq!(factors.keys().any(|tensor| tensor.starts_with("head.")), name != "gpt2");
}

#[test]
fn lora_trains_the_factors_and_the_whole_head() {
    assert_lora_matches_pytorch::<Classification>("bert_classifier");
    assert_lora_matches_pytorch::<Embedding>("dense");
    assert_lora_matches_pytorch::<Translation>("gpt2");
}

#[test]
fn the_contrastive_loss_does_not_depend_on_passes_or_ranks_even_with_dropout() {
    let load = || {
        let mut case = Case::load::<Embedding>("subfolder");
        case.recipe.dropout = 0.3;
        case
    };
    let case = load();
    let (loss, whole) = case.run::<Embedding>(1, false);
    assert!((loss - case.loss).abs() > 0.01, "dropout changes the loss");
    assert_same("passes", &case.run::<Embedding>(3, false).1, &whole);

    let shared = (Barrier::new(2), Default::default());
    let of_rank = |rank| {
        let Case { model: Model { network, .. }, recipe, examples, .. } = &load();
        let communicator = Thread { rank, shared: &shared };
        if rank == 1 {
            // Receives the leader's `Build` command.
            communicator.broadcast(&mut Vec::new());
        }
        let data = Lengths::of(examples);
        let mut worker =
            block_on(Worker::<Embedding>::new(&communicator, network, recipe, data, None)).unwrap();
        block_on(worker.add_gradients(examples, 7, false)).unwrap();
        read(network, &worker.updater.gradients)
    };
    let [leader, _] = std::thread::scope(|scope| {
        [0, 1].map(|rank| scope.spawn(move || of_rank(rank))).map(|each| each.join().unwrap())
    });
    assert_same("ranks", &leader, &whole);
}
