//! Mixed precision and its loss scale.

use super::fixture::Fixture;
use crate::gpu::block_on;
use crate::kernels::optimizer::State;
use crate::kernels::{Device, Precision};
use crate::pretrained::Network;
use crate::text::batching::Example;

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
