// Scales each row of vectors[rows, width] to a length of 1, and stores it in units[2 · pairs, width]
// from `first_row` on. A thread owns one vec4 of a row. It finds the row's length by itself, which
// repeats work but needs no barrier; that is little beside the encoder.
#include "common/cells.wgsl"
#include "contrastive/length.wgsl"

struct Parameters { vectors: View, units: View, rows: u32, width: u32, first_row: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> vectors: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> units: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.width);
    if cell.row >= p.rows { return; }
    let quad = vectors[quad_at(p.vectors, cell.row, cell.column)];
    units[quad_at(p.units, p.first_row + cell.row, cell.column)] = quad * inverse_length(cell.row);
}
