// Adds each row of d_output[rows, width] to its token's row of the embedding gradient, without atomics.
//
// Column 2 of `tokens` lists the rows in order of id, so a token's occurrences form a run, and
// column 3 gives the rank at which each run ends. The list is also cut every SEGMENT ranks, so that
// many threads share a frequent token's run. A thread owns one vec4 of the piece that starts at its
// rank, if one does, and sums it in a fixed order. A run's first piece goes to the gradient. Each
// later piece starts a segment, and waits in pieces[segments, width] for join.wgsl.
#include "common/cells.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    d_output: View, tokens: View, d_table: View, pieces: View,
    rows: u32, width: u32, first_id: u32, ids: u32, scale: f32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> d_output: array<vec4f>;
@group(0) @binding(2) var<storage, read> tokens: array<u32>;
@group(0) @binding(3) var<storage, read_write> d_table: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> pieces: array<vec4f>;

fn row_ranked(rank: u32) -> u32 { return tokens[at(p.tokens, rank, 2u)]; }
fn run_end(rank: u32) -> u32 { return tokens[at(p.tokens, rank, 3u)]; }

fn gradient_ranked(rank: u32, column: u32) -> vec4f {
    let row = row_ranked(rank);
    return dropout(d_output[quad_at(p.d_output, row, column)], row, column);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.width);
    let first = cell.row;
    if first >= p.rows { return; }
    let starts_run = first == 0u || run_end(first - 1u) == first;
    if !starts_run && first % SEGMENT != 0u { return; }
    let id = tokens[at(p.tokens, row_ranked(first), 0u)];
    if id - p.first_id >= p.ids { return; }

    let segment = first / SEGMENT;
    let end = min(run_end(first), (segment + 1u) * SEGMENT);
    var sum = vec4f();
    var rank = first;
    // Four loads are in flight while four rows are left.
    for (; rank + 4u <= end; rank += 4u) {
        sum += (gradient_ranked(rank, cell.column) + gradient_ranked(rank + 1u, cell.column))
            + (gradient_ranked(rank + 2u, cell.column) + gradient_ranked(rank + 3u, cell.column));
    }
    for (; rank < end; rank++) { sum += gradient_ranked(rank, cell.column); }

    let piece = zero_outside(sum * p.scale, cell.column, p.width);
    if starts_run {
        d_table[quad_at(p.d_table, id - p.first_id, cell.column)] += piece;
    } else {
        pieces[quad_at(p.pieces, segment, cell.column)] = piece;
    }
}
