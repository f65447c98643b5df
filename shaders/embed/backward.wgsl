// Adds each row's gradient to its token's row of the embedding gradient, without atomics.
//
// Column 2 of `tokens` lists the rows in order of id, so a token's occurrences form a run. A thread
// owns one quad of the run that starts at its place in that list, and sums it in a fixed order.
#include "common/cells.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    d_output: View, tokens: View, d_table: View,
    rows: u32, width: u32, first_id: u32, ids: u32, scale: f32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> d_output: array<vec4f>;
@group(0) @binding(2) var<storage, read> tokens: array<u32>;
@group(0) @binding(3) var<storage, read_write> d_table: array<vec4f>;

fn row_ranked(rank: u32) -> u32 { return tokens[at(p.tokens, rank, 2u)]; }
fn id_ranked(rank: u32) -> u32 { return tokens[at(p.tokens, row_ranked(rank), 0u)]; }

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.width);
    if cell.row >= p.rows { return; }
    let id = id_ranked(cell.row);
    if id - p.first_id >= p.ids { return; }
    if cell.row > 0u && id_ranked(cell.row - 1u) == id { return; }

    var sum = vec4f();
    for (var rank = cell.row; rank < p.rows && id_ranked(rank) == id; rank++) {
        let row = row_ranked(rank);
        sum += dropout(d_output[quad_at(p.d_output, row, cell.column)], row, cell.column);
    }
    d_table[quad_at(p.d_table, id - p.first_id, cell.column)] += zero_outside(sum * p.scale, cell.column, p.width);
}
