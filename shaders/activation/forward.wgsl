// An activation as a pass of its own, on [rows, columns]:
//
//     output = dropout(activate(input + bias) · gate · scale)
//
// BIAS and GATED switch their parts. The gate lies in the input's buffer. A thread owns one vec4.
#include "common/cells.wgsl"
#include "common/activation.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    input: View, gate: View, bias: View, output: View,
    rows: u32, columns: u32, scale: f32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> input: array<vec4<Input>>;
#if BIAS
@group(0) @binding(2) var<storage, read> bias: array<vec4f>;
#endif
@group(0) @binding(3) var<storage, read_write> output: array<vec4<Output>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    var value = vec4f(input[quad_at(p.input, cell.row, cell.column)]);
#if BIAS
    value += bias[quad_at(p.bias, 0u, cell.column)];
#endif
    value = activate(value);
    if GATED { value *= vec4f(input[quad_at(p.gate, cell.row, cell.column)]); }
    output[quad_at(p.output, cell.row, cell.column)] = to_output(dropout(value * p.scale, cell.row, cell.column));
}
