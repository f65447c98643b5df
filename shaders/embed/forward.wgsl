// Embeds tokens (sections 3.4 and 3.5 of the paper):
//
//     output[row] = dropout(table[id] · scale + positional_encoding(position))
//
// `tokens` holds (id, position) for each row. `table` is one shard of the embedding, the ids from
// `first_id` on, and rows with other ids are left to their shard's dispatch. START has no row in
// any shard and embeds as zero. With ACCUMULATE the result is added to the output, which is how
// learned positions and segments come in. A thread owns one vec4.
#include "common/cells.wgsl"
#include "common/dropout.wgsl"
#from "common/weights.wgsl" import declare_weights

struct Parameters {
    table: View, tokens: View, output: View,
    rows: u32, width: u32, first_id: u32, ids: u32, scale: f32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
    first_position: u32, frequencies: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
{{ declare_weights("table", 1) }}
@group(0) @binding(2) var<storage, read> tokens: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<vec4f>;

const TURN = 6.283185307179586;

// WGSL lets `sin` be wrong by 2⁻¹¹. This is the Taylor series, on an angle folded to within ±π/2.
fn sine_of_turns(turns: vec4f) -> vec4f {
    let half_turns = round(2.0 * turns);
    let x = (turns - half_turns / 2.0) * TURN * (1.0 - 4.0 * fract(half_turns / 2.0));
    let y = x * x;
    return x * (1.0 - y / 6.0 * (1.0 - y / 20.0 * (1.0 - y / 42.0 * (1.0 - y / 72.0 * (1.0 - y / 110.0)))));
}

// PE(pos, 2i) = sin(pos / 10000^(i / frequencies)), and PE(pos, 2i + 1) is the cosine; the paper has
// width / 2 frequencies. Unless INTERLEAVED, all the sines come first and then all the cosines.
fn positional_encoding(position: u32, column: u32) -> vec4f {
    if !SINUSOIDS { return vec4f(); }
    let columns = column + vec4u(0u, 1u, 2u, 3u);
    let half = (p.width + 1u) / 2u;
    let i = select(columns % half, columns / 2u, INTERLEAVED);
    let is_cosine = select(columns / half, columns % 2u, INTERLEAVED) == vec4u(1u);
    let angle = f32(p.first_position + position) * exp2(-vec4f(i) / p.frequencies * log2(10000.0));
    return sine_of_turns(fract(angle / TURN) + select(vec4f(), vec4f(0.25), is_cosine));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.width);
    if cell.row >= p.rows { return; }
    let id = tokens[at(p.tokens, cell.row, 0u)];
    var value = positional_encoding(tokens[at(p.tokens, cell.row, 1u)], cell.column);
    if id != START {
        if id - p.first_id >= p.ids { return; }
        value += table_weights(quad_at(p.table, id - p.first_id, cell.column)) * p.scale;
    }
    let index = quad_at(p.output, cell.row, cell.column);
    if ACCUMULATE { value += output[index]; }
    output[index] = dropout(value, cell.row, cell.column);
}
