// The gradients of forward.wgsl's two inputs. With u the normalised sum and g = d_normed · gain:
//
//     d_residual = (g − mean(g) − u · mean(g · u)) / deviation + d_sum
//     d_branch   = dropout(d_residual)
//
// D_SUM is set if the sum has a gradient of its own, as the residual stream has in a pre-norm
// model. Without CENTRED, mean(g) is left out.
//
// LANES threads own a block of BLOCK_ROWS rows, and take them in turn. With D_PARAMETERS they also
// sum d_normed · u and d_normed down the block, in registers. Those are the block's share of the
// gradients of the gain and the bias, which column_sums/to_vectors.wgsl finishes.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "common/dropout.wgsl"

struct Parameters {
    sum: View, moments: View, gain: View, d_normed: View, d_sum: View, d_residual: View, d_branch: View,
    d_gain: View, d_bias: View,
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
@group(0) @binding(7) var<storage, read_write> d_branch: array<vec4<Output>>;
#endif
#if D_PARAMETERS
@group(0) @binding(8) var<storage, read_write> block_sums: array<vec4f>;
#endif

fn unit(row: u32, column: u32, moment: vec4f) -> vec4f {
    return zero_outside((sum[quad_at(p.sum, row, column)] - moment.x) * moment.y, column, p.width);
}

fn d_normed_at(row: u32, column: u32) -> vec4f {
    return zero_outside(d_normed[quad_at(p.d_normed, row, column)], column, p.width);
}

fn gain_at(column: u32) -> vec4f {
    return zero_outside(gain[quad_at(p.gain, 0u, column)], column, p.width);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let block = row_of(group, thread);
    let lane = lane_of(thread);
    if block * BLOCK_ROWS >= p.rows { return; }
    // A thread visits up to QUADS vec4s of each row.
    var d_gain: array<vec4f, QUADS>;
    var d_bias: array<vec4f, QUADS>;

    for (var row = block * BLOCK_ROWS; row < min((block + 1u) * BLOCK_ROWS, p.rows); row++) {
        let moment = moments[quad_at(p.moments, row, 0u)];
        var totals = vec2f();
        for (var quad = 0u; quad < QUADS; quad++) {
            let column = 4u * lane + quad * STRIDE;
            if column >= p.width { continue; }
            let u = unit(row, column, moment);
            let d = d_normed_at(row, column);
            let g = d * gain_at(column);
            totals += vec2f(select(0.0, sum_of(g), CENTRED), dot(g, u));
            if D_PARAMETERS { d_gain[quad] += d * u; }
            if D_PARAMETERS && CENTRED { d_bias[quad] += d; }
        }
        let means = row_sum(thread, totals) / f32(p.width);

        for (var column = 4u * lane; column < p.width; column += STRIDE) {
            let g = d_normed_at(row, column) * gain_at(column);
            var gradient = (g - means.x - unit(row, column, moment) * means.y) * moment.y;
#if D_SUM
            gradient += d_sum[quad_at(p.d_sum, row, column)];
#endif
            d_residual[quad_at(p.d_residual, row, column)] = gradient;
#if BRANCH
            d_branch[quad_at(p.d_branch, row, column)] = to_output(dropout(gradient, row, column));
#endif
        }
    }

#if D_PARAMETERS
    for (var quad = 0u; quad < QUADS; quad++) {
        let column = 4u * lane + quad * STRIDE;
        if column >= p.width { continue; }
        block_sums[quad_at(p.d_gain, block, column)] = d_gain[quad];
        if CENTRED { block_sums[quad_at(p.d_bias, block, column)] = d_bias[quad]; }
    }
#endif
}
