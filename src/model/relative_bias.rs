//! T5's relative position bias (Raffel et al., 2020): each head learns a bias for each bucket of
//! distances from a query to a key. All layers of a stack share one table.

use super::{RelativePositions, StackConfig};
use crate::graph::{Graph, Init, Parameter, Role, Scope, Tensor};

/// Which keys a query attends to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Bidirectional,
    /// Only earlier keys, so all buckets are used for distances into the past.
    Causal,
}

pub(super) struct RelativeBias {
    /// `[buckets, heads]`
    table: Parameter,
    /// The bucket of each distance, from −max_distance to max_distance.
    buckets: Vec<u32>,
}

impl RelativeBias {
    /// Returns `None` for a stack without relative positions.
    pub fn new(scope: &mut Scope, config: &StackConfig, direction: Direction) -> Option<Self> {
        let RelativePositions { buckets, max_distance } = config.relative_positions?;
        let bucket_of = |distance: isize| match (direction, distance) {
            (Direction::Causal, _) => bucket(distance.min(0).unsigned_abs(), buckets, max_distance),
            (_, ..=0) => bucket(distance.unsigned_abs(), buckets / 2, max_distance),
            _ => buckets / 2 + bucket(distance.unsigned_abs(), buckets / 2, max_distance),
        };
        let distances = -(max_distance as isize)..=max_distance as isize;
        let shape = [buckets, config.heads];
        Some(Self {
            table: scope.declare("relative_bias.weight", &shape, Role::Embedding, Init::Normal),
            buckets: distances.map(|distance| bucket_of(distance) as u32).collect(),
        })
    }

    /// `[2 · max_distance + 1, heads]`: each head's bias at each distance.
    pub fn forward(&self, graph: &mut Graph) -> Tensor {
        graph.rows_of(self.table, &self.buckets)
    }
}

/// The first half of the buckets hold one distance each, and the rest widen geometrically. Some
/// distances fall exactly on a boundary, so the arithmetic is in f32, to round as PyTorch does.
fn bucket(distance: usize, buckets: usize, max_distance: usize) -> usize {
    let exact = buckets / 2;
    if distance < exact {
        return distance;
    }
    let fraction =
        (distance as f32 / exact as f32).ln() / (max_distance as f64 / exact as f64).ln() as f32;
    (exact + (fraction * (buckets - exact) as f32) as usize).min(buckets - 1)
}

#[test]
fn bucket_boundaries_match_transformers() {
    let starts = |buckets| -> Vec<_> {
        (0..buckets)
            .filter_map(|wanted| (0..128).find(|&n| bucket(n, buckets, 128) == wanted))
            .collect()
    };
    assert_eq!(starts(16)[8..], [8, 12, 16, 23, 32, 46, 64, 91]);
    assert_eq!(starts(32)[16..], [16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113]);
}
