// The end of a Muon update of a group of matrices, each [rows, columns]:
//
//     w −= rate · (scale · direction + weight_decay · w)
//
// The directions are nearly orthogonal by now. They are stacked by rows, and `offsets` places each
// matrix's weights, as in momentum.wgsl. A thread owns one vec4.
#include "common/cells.wgsl"
#include "optimizer/state.wgsl"

struct Parameters {
    direction: View, weights: View, offsets: View, state: View,
    matrices: u32, rows: u32, columns: u32, scale: f32, weight_decay: f32, learning_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> direction: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> offsets: array<u32>;
@group(0) @binding(4) var<storage, read> stored: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    let member = cell.row / p.rows;
    if member >= p.matrices || load_state().skipped_in_a_row > 0.0 { return; }
    let index = quad_at(p.weights, cell.row % p.rows, offsets[at(p.offsets, member, 0u)] + cell.column);
    let change = p.scale * direction[quad_at(p.direction, cell.row, cell.column)] + p.weight_decay * weights[index];
    weights[index] -= p.learning_rate * zero_outside(change, cell.column, p.columns);
}
