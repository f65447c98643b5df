//! Launches the variants that never store a `[queries, keys]` matrix.

use super::{Attention, Gradients, Method, Saved, halves, tiles};
use crate::kernels::{Choice, Count, Launch, Matrix, Recorder, column_sums};

/// The queries that one thread of `attention/backward_bias.wgsl` sums over. Multiplied by the
/// longest sentence, it stays under the limit on a thread's loop iterations.
const BLOCK_ROWS: usize = 4;

/// The most loads of a key that a thread of `attention/split_keys.wgsl` waits for at once.
const QUADS_IN_FLIGHT: usize = 8;

/// In the order of a variant's shaders.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Forward,
    BackwardQueries,
    BackwardKeys,
    BackwardBias,
}

/// Returns the statistics, `[query rows, 2 · heads]`.
pub(super) fn forward(attention: &Attention, recorder: &mut Recorder, choice: Choice) -> Matrix {
    let Attention { queries, mask, output, .. } = attention;
    let statistics = recorder.scratch(queries.rows, 2 * attention.heads);
    let launch = begin(attention, choice, Pass::Forward, &mask.query_spans)
        .writes("output", output)
        .writes("log_totals", &statistics)
        .reads("key_rows", &mask.key_rows);
    attention.push(recorder, finish(attention, launch, queries.rows));
    statistics
}

pub(super) fn backward(
    attention: &Attention,
    recorder: &mut Recorder,
    saved: &Saved,
    key_spans: &Matrix,
    d: &Gradients,
) {
    let Attention { queries, mask, output, .. } = attention;
    let Saved { choice, matrix: statistics } = saved;
    let launch = begin(attention, *choice, Pass::BackwardQueries, &mask.query_spans)
        .reads("output", output)
        .reads("d_output", &d.output)
        .writes("statistics", statistics)
        .writes("d_queries", &d.queries);
    attention.push(recorder, finish(attention, launch, queries.rows));

    let [d_keys, d_values] = halves(&d.keys_and_values);
    let launch = begin(attention, *choice, Pass::BackwardKeys, key_spans)
        .reads("d_output", &d.output)
        .reads("statistics", statistics)
        .writes("d_keys", &d_keys)
        .and_view("d_values", &d_values);
    attention.push(recorder, finish(attention, launch, d_keys.rows));

    let Some(d_bias) = d.bias.as_ref().map(Matrix::as_one_row) else { return };
    let launch = begin(attention, *choice, Pass::BackwardBias, &mask.query_spans);
    let is_tiled = Method::of(choice.variant) == Method::Tiled;
    let block_rows = if is_tiled { launch.number("TILE_ROWS") } else { BLOCK_ROWS };
    let partials = recorder.scratch(queries.rows.blocks(block_rows), d_bias.columns);
    let launch = launch
        .reads("d_output", &d.output)
        .reads("statistics", statistics)
        .writes("partials", &partials);
    let mut launch = finish(attention, launch, queries.rows);
    if !is_tiled {
        launch = launch
            .constant("BLOCK_ROWS", BLOCK_ROWS)
            .thread_per_item(partials.rows, partials.columns);
    }
    attention.push(recorder, launch);
    column_sums::record(recorder, &partials, &d_bias, d.adds_to_bias);
}

/// The constants and the operands that all passes have.
fn begin(attention: &Attention, choice: Choice, pass: Pass, spans: &Matrix) -> Launch {
    let head_quads = attention.head_width().div_ceil(4);
    let [keys, values] = halves(&attention.keys_and_values);
    let launch = Launch::new(choice, pass as usize)
        .constant("HEAD_WIDTH", attention.head_width())
        .constant(
            "MAX_DISTANCE",
            attention.bias.as_ref().map_or(0, |bias| bias.rows.capacity() / 2),
        )
        .switch("CAUSAL", attention.mask.causal)
        .switch("KEY_ROWS", attention.mask.key_rows.is_some())
        .switch("OWNS_KEYS", pass == Pass::BackwardKeys)
        .input_format(&attention.queries)
        .output_format(&attention.output)
        .reads("queries", &attention.queries)
        .reads("keys", &keys)
        .and_view("values", &values)
        .reads("spans", spans)
        .reads("bias", &attention.bias);
    match Method::of(choice.variant) {
        Method::Tiled => tiles::with_sizes(launch, if pass == Pass::BackwardKeys { 2 } else { 1 }),
        Method::SplitKeys => launch
            .constant("TEAM_THREADS", head_quads.next_power_of_two())
            .constant("QUADS_IN_FLIGHT", head_quads.div_ceil(head_quads.div_ceil(QUADS_IN_FLIGHT))),
        method => launch.switch("LOCKSTEP", method == Method::Lockstep),
    }
}

/// Sets the last parameters, and a grid that covers each head of each of `rows`.
fn finish(attention: &Attention, launch: Launch, rows: Count) -> Launch {
    let Attention { heads, scale, .. } = attention;
    let launch = launch.set("rows", rows).set("heads", *heads).set("scale", *scale);
    let rows_per_workgroup = match Method::of(launch.choice.variant) {
        Method::Lockstep => launch.number("THREADS"),
        Method::Tiled => launch.number("TILE_ROWS"),
        Method::SplitKeys => 1,
        Method::Unfused | Method::ThreadPerHead => return launch.thread_per_item(rows, *heads),
    };
    launch.workgroup_per_item(rows.blocks(rows_per_workgroup), *heads)
}
