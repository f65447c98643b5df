// A weighted sum of two matrices and the identity, on [rows, columns]:
//
//     total = keep · total + share · addend + diagonal · I
//
// It averages weights, and is the polynomial in Muon's iteration. The rows may be a stack of matrices
// of `matrix_rows` each, and then each has its own diagonal. A thread owns one vec4.
#include "common/cells.wgsl"

struct Parameters {
    addend: View, total: View,
    rows: u32, columns: u32, matrix_rows: u32, keep: f32, share: f32, diagonal: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> addend: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> total: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let index = quad_at(p.total, cell.row, cell.column);
    let on_diagonal = vec4u(cell.column) + vec4u(0u, 1u, 2u, 3u) == vec4u(cell.row % p.matrix_rows);
    let sum = p.keep * total[index] + p.share * addend[quad_at(p.addend, cell.row, cell.column)];
    total[index] = zero_outside(sum + select(vec4f(), vec4f(p.diagonal), on_diagonal), cell.column, p.columns);
}
