//! The number of workgroups that each shader gets, as a formula over its uniform and its constants.
//!
//! A formula is shown only if it gives the true grid of every launch in the test cases.

use std::collections::BTreeMap;

use minijinja::{Environment, Value};

use super::Example;
use crate::kernels::Constant;

const BY_ROW: &str = "ceil(p.rows * LANES / THREADS)";
const BY_QUAD: &str = "ceil(p.rows * ceil(p.columns / 4) / THREADS)";
const BY_QUAD_OF_WIDTH: &str = "ceil(p.rows * ceil(p.width / 4) / THREADS)";

/// (the start of a shader's path, a formula). A list stands for x, y and z, and one number for a
/// count. Where variants launch a shader differently, it has several.
const FORMULAS: &[(&str, &str)] = &[
    ("activation/", BY_QUAD),
    ("add_norm/backward", "ceil(ceil(p.rows / BLOCK_ROWS) * LANES / THREADS)"),
    ("add_norm/forward", BY_ROW),
    ("attention/backward_bias", "ceil(ceil(p.rows / BLOCK_ROWS) * p.partials.y / THREADS)"),
    ("attention/scores", "ceil(p.rows * p.heads * p.columns / THREADS)"),
    ("attention/split_keys", "p.rows * p.heads"),
    ("attention/tiled/", "ceil(p.rows / TILE_ROWS) * p.heads"),
    ("attention/weighted_sum", "ceil(p.rows * p.heads * HEAD_WIDTH / THREADS)"),
    ("attention/", "ceil(p.rows * p.heads / THREADS)"),
    ("attention/", "ceil(p.rows / THREADS) * p.heads"),
    ("blend/", BY_QUAD),
    ("cache/", "ceil(p.rows * p.columns / THREADS)"),
    ("column_sums/blocks", "ceil(ceil(p.rows / p.block_rows) * ceil(p.columns / 4) / THREADS)"),
    ("column_sums/to_vectors", "ceil(p.vectors * ceil(p.width / 4) / ACROSS)"),
    ("contrastive/cosines", "ceil(p.pairs * p.max_pairs / THREADS)"),
    ("contrastive/log_totals", "ceil(p.pairs / THREADS)"),
    ("contrastive/", BY_QUAD_OF_WIDTH),
    ("cross_entropy/", BY_ROW),
    ("embed/join", "ceil(ceil(p.rows / SEGMENT) * ceil(p.width / 4) / THREADS)"),
    ("embed/", BY_QUAD_OF_WIDTH),
    ("log_mel/", "ceil(p.frames * ceil(p.mels / 4) / THREADS)"),
    ("matmul/sum_splits", "ceil(p.m * (ceil(p.n / 4) + D_BIAS) / THREADS)"),
    ("matmul/", "[ceil(p.n / TILE_COLUMNS), ceil(p.m / TILE_ROWS), 1]"),
    ("matmul/", "[ceil(p.n / TILE_COLUMNS), ceil(p.m / TILE_ROWS), ceil(p.k / p.split_depth)]"),
    ("muon/momentum", "ceil(p.matrices * p.rows * LANES / THREADS)"),
    ("muon/norms", "ceil(p.matrices * LANES / THREADS)"),
    ("muon/", "ceil(p.matrices * p.rows * ceil(p.columns / 4) / THREADS)"),
    ("norm_linear/", "[ceil(p.outputs / TILE_COLUMNS), ceil(p.rows / TILE_ROWS), 1]"),
    ("optimizer/adam", BY_QUAD),
    ("optimizer/prepare", "1"),
    ("optimizer/squares", BY_ROW),
    ("peak/", BY_QUAD),
    ("pooling/", BY_QUAD),
    ("softmax/", BY_ROW),
    ("top_k/", BY_ROW),
];

pub(super) fn formula(path: &str, examples: &[Example]) -> Option<&'static str> {
    let mut environment = Environment::new();
    environment.add_function("ceil", |number: f64| number.ceil() as u32);
    let candidates = FORMULAS.iter().filter(|(start, _)| path.starts_with(start));
    candidates.map(|&(_, formula)| formula).find(|formula| {
        let expression = environment.compile_expression(formula).expect("our formulas parse");
        // In a batch, z counts the products, as matmul's contract says.
        examples.iter().filter(|each| !each.launch.is_on("BATCHED")).all(|example| {
            let [x, y, z] = example.launch.arguments(&example.step).workgroups;
            let found = expression.eval(variables(example)).ok();
            found.is_some_and(|found| {
                found == Value::from(x * y * z) || found == Value::from(vec![x, y, z])
            })
        })
    })
}

/// The launch's constants, and its uniform as `p`.
fn variables(Example { step, launch, .. }: &Example) -> BTreeMap<&'static str, Value> {
    let words = launch.arguments(step).parameters;
    let members = launch.members.iter().map(|member| {
        let value = match member.binding {
            Some(_) => Value::from(BTreeMap::from([("y", words[member.offset + 1])])),
            None => Value::from(words[member.offset]),
        };
        (member.name, value)
    });
    let constants = launch.constants.iter().map(|(&name, &constant)| match constant {
        Constant::Switch(on) => (name, Value::from(u32::from(on))),
        Constant::Number(number) => (name, Value::from(number)),
    });
    constants.chain([("p", Value::from(members.collect::<BTreeMap<_, _>>()))]).collect()
}
