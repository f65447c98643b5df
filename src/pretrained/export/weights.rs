//! Our parameters under a family's names, read a tensor at a time.

use std::ops::Range;

use super::from_scratch::POSITIONS;
use super::target::Target;
use crate::error::Result;
use crate::graph::Description;
use crate::model::Transformer;
use crate::pretrained::families::PEGASUS;
use crate::pretrained::saved_model::SavedModel;
use crate::pretrained::weight_file::LazyTensor;

const EMBEDDING: &str = "embedding.weight";

/// Added to the padding token's logit, so that it takes no probability. It fits an f16.
const NEVER: f32 = -10_000.0;

pub(super) fn tensors<'a>(model: &'a SavedModel, target: &'a Target) -> Vec<LazyTensor<'a>> {
    let (config, is_from_scratch) = (&model.architecture, model.origin.is_none());
    let mut tensors = Vec::new();
    // An embedder's dense layers have files of their own, and its encoder is a bare one.
    let is_embedder = config.head.is_some() && config.labels().is_none();
    let prefix = if is_embedder { target.family.prefix } else { "" };
    for (_, ours) in Transformer::new(config.clone()).parameters.iter() {
        if is_embedder && Transformer::is_in_head(ours) {
            continue;
        }
        let mut shape = ours.shape.clone();
        shape[0] += usize::from(is_from_scratch && ours.name == EMBEDDING);
        if target.family.transposes(ours) {
            shape.reverse();
        }
        for parts in target.family.names_to_write(&ours.name, config) {
            let shape = [&[shape[0] / parts.len()], &shape[1..]].concat();
            let size: usize = shape.iter().product();
            tensors.extend(parts.into_iter().enumerate().map(|(index, name)| {
                let ours = ours.clone();
                // The output's bias is stored as one row.
                let shape = if ours.name == "output.bias" { vec![1, size] } else { shape.clone() };
                let values = move || read(model, target, &ours, index * size..(index + 1) * size);
                let name = name.strip_prefix(prefix).unwrap_or(&name).into();
                LazyTensor { name, shape, values: Box::new(values) }
            }));
        }
    }
    let mut add = |ours: &str, shape: [usize; 2], values: Vec<f32>| {
        let name = target.family.names_to_write(ours, config).concat().concat();
        tensors.push(LazyTensor { name, shape: shape.into(), values: Box::new(|| Ok(values)) });
    };
    if is_from_scratch {
        let bias = [vec![0.0; config.vocab_size], vec![NEVER]].concat();
        add("output.bias", [1, bias.len()], bias);
    }
    // Pegasus computes the same table, but reports a checkpoint without it as incomplete.
    if target.family.model_type == PEGASUS.model_type {
        let positions = config.max_positions().filter(|_| !is_from_scratch).unwrap_or(POSITIONS);
        for ours in ["encoder.positions.weight", "decoder.positions.weight"] {
            add(ours, [positions, config.width], sines_then_cosines(positions, config.width));
        }
    }
    tensors
}

fn read(
    model: &SavedModel,
    target: &Target,
    ours: &Description,
    part: Range<usize>,
) -> Result<Vec<f32>> {
    let (mut values, width) = (model.weights.tensor(&ours.name)?, model.architecture.width);
    if model.origin.is_none() {
        values = with_sines_first(ours, values);
    }
    if target.family.transposes(ours) {
        let (rows, columns) = (ours.rows(), ours.columns());
        values = (0..values.len()).map(|at| values[at % rows * columns + at / rows]).collect();
    }
    if let Some(start) = target.start.filter(|_| model.architecture.start_token.is_none())
        && ours.name == model.architecture.embedding_name()
    {
        let start = start as usize * width;
        values.resize(values.len().max(start + width), 0.0);
        values[start..start + width].fill(0.0);
    }
    values.truncate(part.end);
    values.drain(..part.start);
    Ok(values)
}

/// Our sinusoids alternate between sine and cosine, and theirs have all the sines first. Nothing
/// else tells the residual stream's dimensions apart, so the model stays the same if every
/// parameter that reads or writes the stream has its even dimensions first.
fn with_sines_first(ours: &Description, values: Vec<f32>) -> Vec<f32> {
    let even_first = |count: usize| (0..count).step_by(2).chain((1..count).step_by(2));
    let (rows, columns, values) = (ours.rows(), ours.columns(), &values);
    let is_vector = ours.shape.len() == 1;
    let writes_stream = ours.name.contains(".output.") || ours.name.contains("norm.");
    match (writes_stream, is_vector) {
        (true, false) => {
            even_first(rows).flat_map(|row| &values[row * columns..][..columns]).copied().collect()
        }
        (true, true) | (false, false) => values
            .chunks(columns)
            .flat_map(|row| even_first(columns).map(|column| row[column]))
            .collect(),
        (false, true) => values.clone(),
    }
}

/// `[positions, width]`
fn sines_then_cosines(positions: usize, width: usize) -> Vec<f32> {
    let sines = width.div_ceil(2);
    let value = |at: usize| {
        let (position, column) = (at / width, at % width);
        let angle =
            position as f64 / libm::pow(10_000.0, (2 * (column % sines)) as f64 / width as f64);
        (if column < sines { libm::sin(angle) } else { libm::cos(angle) }) as f32
    };
    (0..positions * width).map(value).collect()
}
