// The gradient of the masked softmax's scores, on [rows, columns]:
//
//     d_score = weight · (d_weight − Σ weight · d_weight)
//
// LANES threads own a row.
#include "softmax/mask.wgsl"

struct Parameters { spans: View, weights: View, d_weights: View, d_scores: View, rows: u32, columns: u32, rows_per_span: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> spans: array<u32>;
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> d_weights: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> d_scores: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }
    let visible = visible_columns(row);

    var total = vec4f();
    for (var column = 4u * lane; column < visible; column += STRIDE) {
        let product = weights[quad_at(p.weights, row, column)] * d_weights[quad_at(p.d_weights, row, column)];
        total += zero_outside(product, column, visible);
    }
    let expected = row_sum(thread, vec2f(sum_of(total))).x;
    for (var column = 4u * lane; column < p.columns; column += STRIDE) {
        let surplus = d_weights[quad_at(p.d_weights, row, column)] - expected;
        d_scores[quad_at(p.d_scores, row, column)] = zero_outside(weights[quad_at(p.weights, row, column)] * surplus, column, visible);
    }
}
