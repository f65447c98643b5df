// The gradients of forward.wgsl's two inputs. With u the normalised sum and g = d_normed · gain:
//
//     d_residual = (g − mean(g) − u · mean(g · u)) / deviation + d_sum
//     d_branch   = dropout(d_residual)
//
// D_SUM is set where the sum itself flows on, as it does before a norm. Without CENTRED, mean(g) is
// left out. LANES threads own a row.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    sum: View, moments: View, gain: View, d_normed: View, d_sum: View, d_residual: View, d_branch: View,
    rows: u32, width: u32,
    seed: u32, site: u32, first_row: u32, dropout_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> sum: array<vec4f>;
@group(0) @binding(2) var<storage, read> moments: array<vec4f>;
@group(0) @binding(3) var<storage, read> gain: array<vec4f>;
@group(0) @binding(4) var<storage, read> d_normed: array<vec4f>;
#if D_SUM
@group(0) @binding(5) var<storage, read> d_sum: array<vec4f>;
#endif
@group(0) @binding(6) var<storage, read_write> d_residual: array<vec4f>;
#if BRANCH
@group(0) @binding(7) var<storage, read_write> d_branch: array<vec4f>;
#endif

fn unit(row: u32, column: u32, moment: vec4f) -> vec4f {
    return zero_outside((sum[quad_at(p.sum, row, column)] - moment.x) * moment.y, column, p.width);
}

fn d_unit(row: u32, column: u32) -> vec4f {
    let scaled = d_normed[quad_at(p.d_normed, row, column)] * gain[quad_at(p.gain, 0u, column)];
    return zero_outside(scaled, column, p.width);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }
    let moment = moments[quad_at(p.moments, row, 0u)];

    var totals = vec2f();
    for (var column = 4u * lane; column < p.width; column += STRIDE) {
        let g = d_unit(row, column);
        totals += vec2f(select(0.0, sum_of(g), CENTRED), dot(g, unit(row, column, moment)));
    }
    let means = row_sum(thread, totals) / f32(p.width);

    for (var column = 4u * lane; column < p.width; column += STRIDE) {
        var gradient = (d_unit(row, column) - means.x - unit(row, column, moment) * means.y) * moment.y;
#if D_SUM
        gradient += d_sum[quad_at(p.d_sum, row, column)];
#endif
        d_residual[quad_at(p.d_residual, row, column)] = gradient;
#if BRANCH
        d_branch[quad_at(p.d_branch, row, column)] = dropout(gradient, row, column);
#endif
    }
}
