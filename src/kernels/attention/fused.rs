//! Launches the variants that never store a `[queries, keys]` matrix.

use super::{Attention, Gradients, Saved, halves};
use crate::kernels::{Choice, Launch, Matrix, Recorder, column_sums};

/// The queries that one thread sums the bias's gradient over. Times the longest sentence, it stays
/// under the trips that a thread may make.
const BLOCK_ROWS: usize = 4;

/// Returns the statistics, `[query rows, 2 · heads]`.
pub(super) fn forward(attention: &Attention, recorder: &mut Recorder, choice: Choice) -> Matrix {
    let Attention { queries, mask, output, .. } = attention;
    let statistics = recorder.scratch(queries.rows, 2 * attention.heads);
    let launch = begin(attention, choice, 0, &mask.query_spans).writes(output).writes(&statistics);
    recorder.push(finish(attention, launch.reads(&mask.key_rows), queries));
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
    let (Saved { choice, matrix: statistics }, [d_keys, d_values]) =
        (saved, halves(&d.keys_and_values));
    let launch = begin(attention, *choice, 1, &mask.query_spans).reads(output).reads(&d.output);
    recorder.push(finish(attention, launch.writes(statistics).writes(&d.queries), queries));
    let launch = begin(attention, *choice, 2, key_spans).reads(&d.output).reads(statistics);
    recorder.push(finish(attention, launch.writes(&d_keys).and_view(&d_values), &d_keys));

    let Some(d_bias) = d.bias.as_ref().map(Matrix::as_one_row) else { return };
    let partials = recorder.scratch(queries.rows.blocks(BLOCK_ROWS), d_bias.columns);
    let launch = begin(attention, *choice, 3, &mask.query_spans)
        .constant("BLOCK_ROWS", BLOCK_ROWS)
        .constant("LANES", 1)
        .constant("WALK", 0);
    let launch =
        finish(attention, launch.reads(&d.output).reads(statistics).writes(&partials), queries);
    recorder.push(launch.thread_per_item(partials.rows, partials.columns));
    column_sums::record(recorder, &partials, &d_bias, d.adds_to_bias);
}

fn begin(attention: &Attention, choice: Choice, shader: usize, spans: &Matrix) -> Launch {
    let (head_width, [keys, values]) = (attention.head_width(), halves(&attention.keys_and_values));
    Launch::new(choice, shader)
        .constant("HEAD_WIDTH", head_width)
        .constant("PART_WIDTH", if head_width.is_multiple_of(4) { 4 } else { 1 })
        .constant("REACH", attention.bias.as_ref().map_or(0, |bias| bias.rows.capacity() / 2))
        .switch("CAUSAL", attention.mask.causal)
        .switch("KEY_ROWS", attention.mask.key_rows.is_some())
        .input_format(&attention.queries)
        .output_format(&attention.output)
        .reads(&attention.queries)
        .reads(&keys)
        .and_view(&values)
        .reads(spans)
        .reads(&attention.bias)
}

/// The grid of `attention/walk.wgsl`, over the rows of `owned`.
fn finish(attention: &Attention, launch: Launch, owned: &Matrix) -> Launch {
    let [threads, lanes, walk] = ["THREADS", "LANES", "WALK"].map(|name| launch.number(name));
    let launch = launch.word(owned.rows).word(attention.heads).word(attention.scale);
    let launch =
        launch.flops(owned.rows, attention.mask.lengths.typical.into(), 32 * owned.columns);
    match walk {
        0 => launch.thread_per_item(owned.rows, attention.heads * lanes),
        _ => launch.workgroup_per_item(owned.rows.blocks(threads / lanes), attention.heads),
    }
}
