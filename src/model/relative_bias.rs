//! T5's positions (Raffel et al., 2020): each head learns a bias for each bucket of distances from
//! a query to a key. All layers of a stack share it.

use super::{ModelConfig, Positions};
use crate::graph::{Graph, Init, Parameter, Scope, Tensor};

pub(super) struct RelativeBias {
    table: Parameter,
    /// The bucket of each distance, from −max_distance to max_distance.
    buckets: Vec<u32>,
}

impl RelativeBias {
    pub fn new(scope: &mut Scope, config: &ModelConfig, causal: bool) -> Option<Self> {
        let Positions::Relative { buckets, max_distance } = config.design.positions else {
            return None;
        };
        let bucket_of = |distance: isize| match distance {
            // A decoder never looks ahead, so it spends all its buckets on looking back.
            _ if causal => bucket(distance.min(0).unsigned_abs(), buckets, max_distance),
            ..=0 => bucket(distance.unsigned_abs(), buckets / 2, max_distance),
            _ => buckets / 2 + bucket(distance.unsigned_abs(), buckets / 2, max_distance),
        };
        let reach = max_distance as isize;
        Some(Self {
            table: scope.declare("relative_bias.weight", &[buckets, config.heads], Init::Normal),
            buckets: (-reach..=reach).map(|distance| bucket_of(distance) as u32).collect(),
        })
    }

    pub fn forward(&self, graph: &mut Graph) -> Tensor {
        graph.rows_of(self.table, &self.buckets)
    }
}

/// Half the buckets hold one distance each, and the rest widen geometrically. Some distances fall
/// exactly on an edge, so this rounds as PyTorch does: in f32.
fn bucket(distance: usize, buckets: usize, max_distance: usize) -> usize {
    let exact = buckets / 2;
    if distance < exact {
        return distance;
    }
    let share =
        (distance as f32 / exact as f32).ln() / (max_distance as f64 / exact as f64).ln() as f32;
    (exact + (share * (buckets - exact) as f32) as usize).min(buckets - 1)
}

#[test]
fn buckets_start_where_those_of_transformers_do() {
    let starts = |buckets| -> Vec<_> {
        (0..buckets)
            .filter_map(|wanted| (0..128).find(|&n| bucket(n, buckets, 128) == wanted))
            .collect()
    };
    assert_eq!(starts(16)[8..], [8, 12, 16, 23, 32, 46, 64, 91]);
    assert_eq!(starts(32)[16..], [16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113]);
}
