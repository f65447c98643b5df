// Copies [rows, columns], to measure the memory's bandwidth. A thread owns one vec4.
#include "common/cells.wgsl"

// `factor` is multiply_add.wgsl's, which is launched in the same way.
struct Parameters { input: View, output: View, rows: u32, columns: u32, factor: f32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    output[quad_at(p.output, cell.row, cell.column)] = input[quad_at(p.input, cell.row, cell.column)];
}
