// Softmax cross-entropy with label smoothing (section 5.4 of the paper), on logits[rows, classes].
// The target puts 1 − smoothing on the label, and spreads the rest evenly over all classes.
//
// `losses` gets each row's smoothed loss and its plain negative log-likelihood. With GRADIENT the
// logits are overwritten by (softmax − target) · token_weight · loss_scale, so they are never
// computed twice. In mixed precision that gradient goes to `d_logits` instead, as f16 for matmul.
// LANES threads own a row. Each overwrites only vec4s that no other thread reads.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "common/softmax.wgsl"

struct Parameters {
    logits: View, labels: View, losses: View, loss_scale: View, d_logits: View,
    rows: u32, classes: u32, smoothing: f32, token_weight: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> logits: array<vec4f>;
@group(0) @binding(2) var<storage, read> labels: array<u32>;
@group(0) @binding(3) var<storage, read_write> losses: array<vec4f>;
#if GRADIENT
@group(0) @binding(4) var<storage, read> loss_scale: array<f32>;
#endif
#if F16_OUTPUT
@group(0) @binding(5) var<storage, read_write> d_logits: array<vec4<Output>>;
#endif

fn is_label(column: u32, label: u32) -> vec4<bool> {
    return vec4u(column) + vec4u(0u, 1u, 2u, 3u) == vec4u(label);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }
    let label = labels[at(p.labels, row, 0u)];

    var softmax = EMPTY_SOFTMAX;
    var totals = vec2f(); // the label's logit, and the sum of all
    for (var column = 4u * lane; column < p.classes; column += STRIDE) {
        let quad = zero_outside(logits[quad_at(p.logits, row, column)], column, p.classes);
        softmax = softmax_add(softmax, quad, inside(column, p.classes));
        totals += vec2f(sum_of(select(vec4f(), quad, is_label(column, label))), sum_of(quad));
    }
    let log_total = log_sum_exp(thread, softmax);
    totals = row_sum(thread, totals);

    if lane == 0u {
        let surprise = log_total - totals.x;
        let mean_surprise = log_total - totals.y / f32(p.classes);
        losses[quad_at(p.losses, row, 0u)] = vec4f(mix(surprise, mean_surprise, p.smoothing), surprise, 0.0, 0.0);
    }

#if GRADIENT
    let weight = p.token_weight * loss_scale[at(p.loss_scale, 0u, 0u)];
    for (var column = 4u * lane; column < p.classes; column += STRIDE) {
        let index = quad_at(p.logits, row, column);
        let wanted = select(vec4f(), vec4f(1.0 - p.smoothing), is_label(column, label)) + p.smoothing / f32(p.classes);
        let gradient = (exp(logits[index] - log_total) - wanted) * weight;
  #if F16_OUTPUT
        d_logits[quad_at(p.d_logits, row, column)] = to_output(gradient);
  #else
        logits[index] = gradient;
  #endif
    }
#endif
}
