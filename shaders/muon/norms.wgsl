// The Frobenius norm of each direction in a group, from squares[matrices, rows], which holds the sum
// of squares of each of their rows. LANES threads own a matrix.
#include "common/views.wgsl"
#include "common/rows.wgsl"

struct Parameters { squares: View, norms: View, matrices: u32, rows: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> squares: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> norms: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let member = row_of(group, thread);
    let lane = lane_of(thread);
    if member >= p.matrices { return; }
    var total = vec4f();
    for (var row = 4u * lane; row < p.rows; row += STRIDE) {
        total += zero_outside(squares[quad_at(p.squares, member, row)], row, p.rows);
    }
    let sum = row_sum(thread, vec2f(sum_of(total))).x;
    if lane == 0u { norms[at(p.norms, member, 0u)] = sqrt(sum); }
}
