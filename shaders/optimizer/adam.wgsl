// One Adam update (section 5.3 of the paper) of a slab of parameters, [rows, columns]:
//
//     m = β₁·m + (1 − β₁)·g      v = β₂·v + (1 − β₂)·g²      w −= rate · (m̂ / (√v̂ + ε) + λ·w)
//
// λ is AdamW's weight decay, and zero in the paper.
// It also zeroes the gradients, which the next update's passes add to. A thread owns one vec4.
#include "common/cells.wgsl"
#include "optimizer/state.wgsl"

struct Parameters {
    weights: View, gradients: View, means: View, variances: View, state: View,
    betas: vec2f, rows: u32, columns: u32, epsilon: f32, weight_decay: f32, learning_rate: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> weights: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> gradients: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> means: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> variances: array<vec4f>;
@group(0) @binding(5) var<storage, read> stored: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let state = load_state();
    // The four slabs have one layout.
    let index = quad_at(p.weights, cell.row, cell.column);
    let gradient = gradients[index] * state.gradient_scale;
    gradients[index] = vec4f();
    if state.skipped_in_a_row > 0.0 { return; }

    let mean = p.betas.x * means[index] + (1.0 - p.betas.x) * gradient;
    let variance = p.betas.y * variances[index] + (1.0 - p.betas.y) * gradient * gradient;
    means[index] = mean;
    variances[index] = variance;
    let direction = (mean / state.corrections.x) / (sqrt(variance / state.corrections.y) + p.epsilon);
    weights[index] -= p.learning_rate * (direction + p.weight_decay * weights[index]);
}
