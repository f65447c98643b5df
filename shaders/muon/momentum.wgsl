// The start of a Muon update of one matrix, [rows, columns], with Nesterov's momentum:
//
//     m = μ·m + g      direction = g + μ·m
//
// It also zeroes the gradients, and sums the squares of each row of the direction, from which
// normalise.wgsl gets its norm. LANES threads own a row.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "optimizer/state.wgsl"

struct Parameters {
    gradients: View, momentum: View, direction: View, squares: View, state: View,
    rows: u32, columns: u32, decay: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> gradients: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> momentum: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> direction: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> squares: array<f32>;
@group(0) @binding(5) var<storage, read> stored: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }
    let state = load_state();
    var total = vec4f();
    for (var column = 4u * lane; column < p.columns; column += STRIDE) {
        let in_gradients = quad_at(p.gradients, row, column);
        var ahead = vec4f();
        if state.skipped_in_a_row == 0.0 {
            let in_momentum = quad_at(p.momentum, row, column);
            let gradient = gradients[in_gradients] * state.gradient_scale;
            let moving = zero_outside(p.decay * momentum[in_momentum] + gradient, column, p.columns);
            momentum[in_momentum] = moving;
            ahead = zero_outside(gradient + p.decay * moving, column, p.columns);
        }
        gradients[in_gradients] = vec4f();
        direction[quad_at(p.direction, row, column)] = ahead;
        total = fma(ahead, ahead, total);
    }
    let sum = row_sum(thread, vec2f(sum_of(total))).x;
    if lane == 0u { squares[at(p.squares, row, 0u)] = sum; }
}
