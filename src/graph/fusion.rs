//! Kernel fusion for decoding. It finds each norm of a step that is followed at once by a
//! projection, and perhaps by a store to the cache, so that `norm_linear` can run them as one
//! dispatch.

use std::ops::Range;

use crate::kernels::activation::Activation;
use crate::kernels::add_norm::AddNorm;
use crate::kernels::norm_linear::{Cached, NormLinear, Stream};
use crate::kernels::{Matrix, Recorder};

/// Each operation comes with the indices of the launches that compute it.
#[derive(Default)]
pub(super) struct Fusions {
    last_norm: Option<(AddNorm, Range<usize>)>,
    found: Vec<(NormLinear, Range<usize>)>,
}

/// `y = activation(x · weightᵀ + bias)`, with a weight of one shard.
pub(super) struct Projection<'a> {
    pub x: &'a Matrix,
    pub weight: &'a Matrix,
    pub bias: Option<&'a Matrix>,
    pub activation: Activation,
    pub y: &'a Matrix,
}

impl Fusions {
    pub fn note_norm(&mut self, norm: &AddNorm, launches: Range<usize>) {
        self.last_norm = Some((norm.clone(), launches));
    }

    pub fn note_projection(&mut self, projection: Projection, launches: Range<usize>) {
        let Projection { x, weight, bias, activation, y } = projection;
        let Some((norm, earlier)) = self.last_norm.take() else { return };
        let reads_norm = x.buffer.id() == norm.normed.buffer.id()
            && x.rows == norm.normed.rows
            && x.columns == norm.normed.columns;
        if reads_norm && earlier.end == launches.start {
            let operation = NormLinear {
                norm,
                weight: weight.clone(),
                bias: bias.cloned(),
                activation,
                output: y.clone(),
                cached: None,
            };
            self.found.push((operation, earlier.start..launches.end));
        }
    }

    /// Notes the launches of `cache::store`.
    pub fn note_cache_store(
        &mut self,
        fresh: &Matrix,
        places: &Matrix,
        cache: &Matrix,
        launches: Range<usize>,
    ) {
        let Some((operation, earlier)) = self.found.last_mut() else { return };
        let output = &operation.output;
        let first_column = fresh.offset;
        let is_last_columns = fresh.buffer.id() == output.buffer.id()
            && first_column + fresh.columns == output.columns;
        if is_last_columns && first_column.is_multiple_of(4) && earlier.end == launches.start {
            operation.cached =
                Some(Cached { first_column, places: places.clone(), cache: cache.clone() });
            earlier.end = launches.end;
        }
    }

    /// Fuses what was found, once all launches are recorded.
    pub fn apply(self, recorder: &mut Recorder) {
        // In reverse order, because inserting a fused launch shifts the indices of later ones.
        for (operation, launches) in self.found.into_iter().rev() {
            let is_read_later = |matrix: &Matrix| {
                let id = matrix.buffer.id();
                let is_kept = recorder.scratch.iter().all(|buffer| buffer.id() != id);
                let later = recorder.launches[launches.end..].iter();
                is_kept || later.flat_map(|each| &each.bindings).any(|each| each.buffer.id() == id)
            };
            let norm = &operation.norm;
            let stream = match (is_read_later(&norm.sum), is_read_later(&norm.normed)) {
                // The fused shader has a binding for only one of them.
                (true, true) => continue,
                (false, true) => Stream::Normed,
                (_, false) => Stream::Sum,
            };
            operation.fuse(recorder, launches, stream);
        }
    }
}
