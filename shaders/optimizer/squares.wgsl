// The first half of the gradient norm: the sum of squares of each row of gradients[rows, columns],
// where a "row" is any run of a slab that holds many parameters. LANES threads own a row.
#include "common/views.wgsl"
#include "common/rows.wgsl"

struct Parameters { gradients: View, squares: View, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> gradients: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> squares: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }
    var total = vec4f();
    for (var column = 4u * lane; column < p.columns; column += STRIDE) {
        let quad = gradients[quad_at(p.gradients, row, column)];
        total = fma(quad, quad, total);
    }
    let sum = row_sum(thread, vec2f(sum_of(total))).x;
    if lane == 0u { squares[at(p.squares, row, 0u)] = sum; }
}
