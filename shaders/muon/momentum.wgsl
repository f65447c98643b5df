// The start of a Muon update of a group of matrices, each [rows, columns], with Nesterov's momentum:
//
//     m = μ·m + g      direction = g + μ·m
//
// The Views of the gradients and the momentum are the first matrix's, and `offsets` says how many
// elements further on each matrix lies. The directions are stacked by rows.
//
// It also zeroes the gradients, and sums the squares of each row of each direction into
// squares[matrices, rows], for norms.wgsl. LANES threads own a row.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "optimizer/state.wgsl"

struct Parameters {
    gradients: View, momentum: View, direction: View, squares: View, offsets: View, state: View,
    matrices: u32, rows: u32, columns: u32, decay: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> gradients: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> momentum: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> direction: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> squares: array<f32>;
@group(0) @binding(5) var<storage, read> offsets: array<u32>;
@group(0) @binding(6) var<storage, read> stored: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let stacked_row = row_of(group, thread);
    let lane = lane_of(thread);
    let member = stacked_row / p.rows;
    let row = stacked_row % p.rows;
    if member >= p.matrices { return; }
    let offset = offsets[at(p.offsets, member, 0u)];
    let state = load_state();
    var total = vec4f();
    for (var column = 4u * lane; column < p.columns; column += STRIDE) {
        let in_gradients = quad_at(p.gradients, row, offset + column);
        var ahead = vec4f();
        if state.skipped_in_a_row == 0.0 {
            let in_momentum = quad_at(p.momentum, row, offset + column);
            let gradient = gradients[in_gradients] * state.gradient_scale;
            let moving = zero_outside(p.decay * momentum[in_momentum] + gradient, column, p.columns);
            momentum[in_momentum] = moving;
            ahead = zero_outside(gradient + p.decay * moving, column, p.columns);
        }
        gradients[in_gradients] = vec4f();
        direction[quad_at(p.direction, stacked_row, column)] = ahead;
        total = fma(ahead, ahead, total);
    }
    let sum = row_sum(thread, vec2f(sum_of(total))).x;
    if lane == 0u { squares[at(p.squares, member, row)] = sum; }
}
