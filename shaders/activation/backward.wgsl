// Carries a gradient back through ReLU, in place: gradient[rows, columns] is zeroed wherever the
// forward output was not positive. A thread owns one quad.
#include "common/cells.wgsl"

struct Parameters { output: View, gradient: View, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> output: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> gradient: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let passed = output[quad_at(p.output, cell.row, cell.column)] > vec4f();
    let index = quad_at(p.gradient, cell.row, cell.column);
    gradient[index] = select(vec4f(), gradient[index], passed);
}
