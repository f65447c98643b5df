// The end of a Muon update of one matrix, [rows, columns]:
//
//     w −= rate · (scale · direction + weight_decay · w)
//
// The direction is nearly orthogonal by now. A thread owns one quad.
#include "common/cells.wgsl"
#include "optimizer/state.wgsl"

struct Parameters {
    direction: View, weights: View, state: View,
    rows: u32, columns: u32, scale: f32, weight_decay: f32, learning_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> direction: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> stored: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows || load_state().skipped_in_a_row > 0.0 { return; }
    let index = quad_at(p.weights, cell.row, cell.column);
    let change = p.scale * direction[quad_at(p.direction, cell.row, cell.column)] + p.weight_decay * weights[index];
    weights[index] -= p.learning_rate * zero_outside(change, cell.column, p.columns);
}
