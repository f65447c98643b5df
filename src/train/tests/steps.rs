//! Training steps and optimizers, compared with PyTorch.

use super::fixture::{Fixture, fixture_path};
use crate::gpu::block_on;
use crate::kernels::{Device, OPERATIONS};
use crate::pretrained::WeightFile;
use crate::testing::assert_close;
use crate::train::Optimizer;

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
