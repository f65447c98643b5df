// The masked softmax of each row of scores[rows, columns] (section 3.2.3 of the paper). Masked
// columns get a weight of exactly zero, by `select`: their scores may be anything. A row's unmasked
// columns are its first ones, at least one of them. Row `row / rows_per_span` of `spans` holds their
// count in its second integer and a position in its third. With CAUSAL, a column past that position is
// masked too.
//
// LANES threads own a row. One pass finds its log-sum-exp, and a second writes the weights.
#include "softmax/mask.wgsl"
#include "common/softmax.wgsl"

struct Parameters { spans: View, scores: View, weights: View, rows: u32, columns: u32, rows_per_span: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> spans: array<u32>;
@group(0) @binding(2) var<storage, read> scores: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> weights: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }
    let visible = visible_columns(row);

    var softmax = EMPTY_SOFTMAX;
    for (var column = 4u * lane; column < visible; column += STRIDE) {
        softmax = softmax_add(softmax, scores[quad_at(p.scores, row, column)], inside(column, visible));
    }
    let log_total = log_sum_exp(thread, softmax);
    for (var column = 4u * lane; column < p.columns; column += STRIDE) {
        let weight = exp(scores[quad_at(p.scores, row, column)] - log_total);
        weights[quad_at(p.weights, row, column)] = zero_outside(weight, column, visible);
    }
}
