// The contrastive loss of one pass's rows, and the gradient of the whole batch's loss for
// vectors[rows, width]. These rows lie in the batch from `first_row` on.
//
// An anchor's loss is the cross-entropy of picking its own positive among all positives. So the
// gradient of cosines[i, j] is scale · (softmax[i, j] − [i = j]). A unit vector's gradient is the sum of
// the other side's unit vectors with those weights. Normalising removes the part of it that lies
// along the vector itself, and divides by the vector's length. A thread owns one vec4 of a row.
#include "common/cells.wgsl"
#include "contrastive/length.wgsl"

struct Parameters {
    vectors: View, units: View, cosines: View, log_totals: View, loss_scale: View, losses: View, d_vectors: View,
    rows: u32, width: u32, first_row: u32, pairs: u32, scale: f32, token_weight: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> vectors: array<vec4f>;
@group(0) @binding(2) var<storage, read> units: array<vec4f>;
@group(0) @binding(3) var<storage, read> cosines: array<f32>;
@group(0) @binding(4) var<storage, read> log_totals: array<f32>;
@group(0) @binding(5) var<storage, read> loss_scale: array<f32>;
@group(0) @binding(6) var<storage, read_write> losses: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> d_vectors: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.width);
    if cell.row >= p.rows { return; }
    let batch_row = p.first_row + cell.row;
    let pair = batch_row / 2u;
    let is_anchor = batch_row % 2u == 0u;

    var d_unit = vec4f();
    var along_unit = 0.0; // the dot product of the whole row of d_unit with the unit vector
    for (var other = 0u; other < p.pairs; other++) {
        let anchor = select(other, pair, is_anchor);
        let cosine = cosines[at(p.cosines, anchor, select(pair, other, is_anchor))];
        let d_logit = exp(p.scale * cosine - log_totals[at(p.log_totals, anchor, 0u)]) - f32(other == pair);
        d_unit += d_logit * units[quad_at(p.units, 2u * other + u32(is_anchor), cell.column)];
        along_unit += d_logit * cosine;
    }
    let unit = units[quad_at(p.units, batch_row, cell.column)];
    let weight = p.scale * p.token_weight * loss_scale[at(p.loss_scale, 0u, 0u)] * inverse_length(cell.row);
    d_vectors[quad_at(p.d_vectors, cell.row, cell.column)] = (d_unit - along_unit * unit) * weight;

    if cell.column == 0u {
        let own_logit = p.scale * cosines[at(p.cosines, pair, pair)];
        let loss = select(0.0, log_totals[at(p.log_totals, pair, 0u)] - own_logit, is_anchor);
        losses[quad_at(p.losses, cell.row, 0u)] = vec4f(loss, loss, 0.0, 0.0);
    }
}
