// Divides each matrix in direction[matrices · rows, columns] by its Frobenius norm, so that no
// singular value is above 1, as the Newton-Schulz iteration needs. A thread owns one vec4.
#include "common/cells.wgsl"

struct Parameters { norms: View, direction: View, matrices: u32, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> norms: array<f32>;
@group(0) @binding(2) var<storage, read_write> direction: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    let member = cell.row / p.rows;
    if member >= p.matrices { return; }
    direction[quad_at(p.direction, cell.row, cell.column)] /= norms[at(p.norms, member, 0u)] + 1e-7;
}
