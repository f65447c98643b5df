// The gradients of forward.wgsl's input and gate, which lie in one buffer as those two do:
//
//     g = dropout(d_output · scale)      d_input = g · slope(input) · gate      d_gate = g · activate(input)
//
// A thread owns one vec4.
#include "common/cells.wgsl"
#include "common/activation.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    input: View, gate: View, d_output: View, d_input: View, d_gate: View,
    rows: u32, columns: u32, scale: f32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> input: array<vec4<Input>>;
@group(0) @binding(2) var<storage, read> d_output: array<vec4<Input>>;
@group(0) @binding(3) var<storage, read_write> d_input: array<vec4<Output>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let value = vec4f(input[quad_at(p.input, cell.row, cell.column)]);
    var gradient = dropout(vec4f(d_output[quad_at(p.d_output, cell.row, cell.column)]) * p.scale, cell.row, cell.column);
    if GATED {
        d_input[quad_at(p.d_gate, cell.row, cell.column)] = to_output(gradient * activate(value));
        gradient *= vec4f(input[quad_at(p.gate, cell.row, cell.column)]);
    }
    d_input[quad_at(p.d_input, cell.row, cell.column)] = to_output(gradient * slope(value));
}
