// Finishes the embedding gradient of the tokens whose runs cross segments; see backward.wgsl.
//
// A thread owns one vec4 of a row of pieces[segments, width]. If that row is a run's second piece, the
// thread sums it and the run's later pieces in a fixed order, and adds them to the token's gradient.
// So even a token that fills the batch takes only rows / SEGMENT loads, four at a time.
#include "common/cells.wgsl"

struct Parameters { pieces: View, tokens: View, d_table: View, rows: u32, width: u32, first_id: u32, ids: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> pieces: array<vec4f>;
@group(0) @binding(2) var<storage, read> tokens: array<u32>;
@group(0) @binding(3) var<storage, read_write> d_table: array<vec4f>;

fn row_ranked(rank: u32) -> u32 { return tokens[at(p.tokens, rank, 2u)]; }
fn run_end(rank: u32) -> u32 { return tokens[at(p.tokens, rank, 3u)]; }

// Whether the run that holds `rank` began before this segment.
fn began_before(segment: u32, rank: u32) -> bool {
    return segment > 0u && run_end(segment * SEGMENT - 1u) > rank;
}

fn piece_at(segment: u32, column: u32) -> vec4f { return pieces[quad_at(p.pieces, segment, column)]; }

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.width);
    let rank = cell.row * SEGMENT;
    if rank >= p.rows { return; }
    if !began_before(cell.row, rank) || began_before(cell.row - 1u, rank) { return; }
    let id = tokens[at(p.tokens, row_ranked(rank), 0u)];
    if id - p.first_id >= p.ids { return; }

    let end = (run_end(rank) + SEGMENT - 1u) / SEGMENT;
    var sum = vec4f();
    var segment = cell.row;
    for (; segment + 4u <= end; segment += 4u) {
        sum += (piece_at(segment, cell.column) + piece_at(segment + 1u, cell.column))
            + (piece_at(segment + 2u, cell.column) + piece_at(segment + 3u, cell.column));
    }
    for (; segment < end; segment++) { sum += piece_at(segment, cell.column); }
    d_table[quad_at(p.d_table, id - p.first_id, cell.column)] += sum;
}
