// Embeds tokens (sections 3.4 and 3.5 of the paper):
//
//     output[row] = dropout(table[id] · scale + positional_encoding(position))
//
// `tokens` holds (id, position) for each row. `table` is one shard of the embedding, the ids from
// `first_id` on, and rows with other ids are left to their shard's dispatch. START has no row in
// any shard and embeds as zero. A thread owns one quad.
#include "common/cells.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    table: View, tokens: View, output: View,
    rows: u32, width: u32, first_id: u32, ids: u32, scale: f32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> table: array<vec4f>;
@group(0) @binding(2) var<storage, read> tokens: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<vec4f>;

const TURN = 6.283185307179586;

// PE(pos, 2i) = sin(pos / 10000^(2i / width)), and PE(pos, 2i + 1) is the cosine.
fn positional_encoding(position: u32, column: u32) -> vec4f {
    let exponent = vec2f(vec2u(column, column + 2u)) / f32(p.width);
    let angle = f32(position) * exp2(-exponent * log2(10000.0));
    // WGSL promises an accurate sine only between −π and π.
    let reduced = angle - TURN * round(angle / TURN);
    return vec4f(sin(reduced.x), cos(reduced.x), sin(reduced.y), cos(reduced.y));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.width);
    if cell.row >= p.rows { return; }
    let id = tokens[at(p.tokens, cell.row, 0u)];
    var value = positional_encoding(tokens[at(p.tokens, cell.row, 1u)], cell.column);
    if id != START {
        if id - p.first_id >= p.ids { return; }
        value += table[quad_at(p.table, id - p.first_id, cell.column)] * p.scale;
    }
    output[quad_at(p.output, cell.row, cell.column)] = dropout(value, cell.row, cell.column);
}
