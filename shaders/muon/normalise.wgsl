// Divides direction[rows, columns] by its Frobenius norm, so that no singular value is above 1, as
// the Newton-Schulz iteration needs. `square` is that norm's square. A thread owns one quad.
#include "common/cells.wgsl"

struct Parameters { square: View, direction: View, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> square: array<f32>;
@group(0) @binding(2) var<storage, read_write> direction: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    direction[quad_at(p.direction, cell.row, cell.column)] /= sqrt(square[at(p.square, 0u, 0u)]) + 1e-7;
}
