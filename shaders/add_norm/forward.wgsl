// "Add & Norm" (sections 3.1 and 5.4 of the paper), on [rows, width]:
//
//     sum    = residual + dropout(branch)
//     normed = (sum − mean) / √(variance + ε) · gain + bias
//
// Without BRANCH the sum is the residual alone. Without CENTRED it is RMS norm, which has no mean and
// no bias. `moments` keeps each row's mean and reciprocal deviation for the backward pass. In mixed
// precision `normed_f16` is a copy of `normed` for the matmuls that read it.
//
// LANES threads own a row. Each reads back only the vec4s that it wrote itself, which are still in
// cache; a second pass for the variance avoids cancellation.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    residual: View, branch: View, gain: View, bias: View, sum: View, normed: View, moments: View, normed_f16: View,
    rows: u32, width: u32, epsilon: f32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> residual: array<vec4f>;
#if BRANCH
@group(0) @binding(2) var<storage, read> branch: array<vec4f>;
#endif
@group(0) @binding(3) var<storage, read> gain: array<vec4f>;
#if CENTRED
@group(0) @binding(4) var<storage, read> bias: array<vec4f>;
#endif
@group(0) @binding(5) var<storage, read_write> sum: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> normed: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> moments: array<vec4f>;
#if F16_OUTPUT
@group(0) @binding(8) var<storage, read_write> normed_f16: array<vec4<Output>>;
#endif

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }

    var total = vec4f();
    for (var column = 4u * lane; column < p.width; column += STRIDE) {
        var value = residual[quad_at(p.residual, row, column)];
#if BRANCH
        value += dropout(branch[quad_at(p.branch, row, column)], row, column);
#endif
        sum[quad_at(p.sum, row, column)] = value;
        total += zero_outside(value, column, p.width);
    }
    var mean = 0.0;
    if CENTRED { mean = row_sum(thread, vec2f(sum_of(total))).x / f32(p.width); }

    var squares = vec4f();
    for (var column = 4u * lane; column < p.width; column += STRIDE) {
        let centred = zero_outside(sum[quad_at(p.sum, row, column)] - mean, column, p.width);
        squares += centred * centred;
    }
    let variance = row_sum(thread, vec2f(sum_of(squares))).x / f32(p.width);
    let reciprocal = inverseSqrt(variance + p.epsilon);

    for (var column = 4u * lane; column < p.width; column += STRIDE) {
        let unit = (sum[quad_at(p.sum, row, column)] - mean) * reciprocal;
        var value = unit * gain[quad_at(p.gain, 0u, column)];
#if CENTRED
        value += bias[quad_at(p.bias, 0u, column)];
#endif
        normed[quad_at(p.normed, row, column)] = value;
#if F16_OUTPUT
        normed_f16[quad_at(p.normed_f16, row, column)] = to_output(value);
#endif
    }
    if lane == 0u { moments[quad_at(p.moments, row, 0u)] = vec4f(mean, reciprocal, 0.0, 0.0); }
}
