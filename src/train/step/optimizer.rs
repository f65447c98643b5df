//! Records the optimizer's update: gradient clipping, then Adam, AdamW or Muon.

use crate::graph::{Plan, Store};
use crate::kernels::muon::{self, Muon};
use crate::kernels::optimizer::Slab;
use crate::kernels::{Device, Matrix, Recorder};
use crate::pretrained::Network;
use crate::train::settings::{Optimizer, Recipe};

/// The program updates the weights and the moments from the gradients, and zeroes the gradients.
pub(super) fn plan_update(
    device: &Device,
    network: &Network,
    recipe: &Recipe,
    [gradients, means, variances]: &[Store; 3],
    state: &Matrix,
) -> Plan {
    let (parameters, weights) = network.trained();
    let mut recorder = Recorder::new(device);
    let has_muon = recipe.optimizer == Optimizer::Muon;
    let weight_decay = recipe.weight_decay;
    let slab = |index| {
        let is_of_projections = weights.holds_projections(index);
        let [weights, gradients, means, variances] =
            [weights, gradients, means, variances].map(|store| store.slabs()[index].clone());
        Slab {
            weights,
            gradients,
            means,
            variances: (!(has_muon && is_of_projections)).then_some(variances),
            weight_decay: if is_of_projections { weight_decay } else { 0.0 },
        }
    };
    let slabs: Vec<_> = (0..weights.slabs().len()).map(slab).collect();
    recipe.adam.record(&mut recorder, &slabs, state, device.traits.half);
    let matrices = [weights, gradients, means].map(|store| {
        let projections = parameters.iter().filter(|(_, each)| has_muon && each.is_projection());
        let shards = projections.flat_map(|(parameter, _)| store.shards(parameter));
        shards.map(|shard| shard.matrix).collect::<Vec<_>>()
    });
    for group in muon::groups(&matrices[0], device.gpu().max_buffer_words) {
        let [weights, gradients, momentum] = matrices.each_ref().map(|all| all[group[0]].clone());
        // The three stores have the same layout, so one table of offsets serves them all.
        let offset =
            |&index: &usize| [(matrices[0][index].offset - weights.offset) as u32, 0, 0, 0];
        let offsets = recorder.constant(1, group.iter().flat_map(offset).collect());
        Muon { weights, gradients, momentum, offsets, weight_decay }.record(&mut recorder, state);
    }
    Plan::new(recorder, 0)
}
