// The log of each anchor's softmax denominator: log_totals[i] = log Σⱼ exp(scale · cosines[i, j]).
// A thread owns an anchor.
#include "common/views.wgsl"

struct Parameters { cosines: View, log_totals: View, pairs: u32, scale: f32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> cosines: array<f32>;
@group(0) @binding(2) var<storage, read_write> log_totals: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let anchor = group_number(group) * THREADS + thread;
    if anchor >= p.pairs { return; }
    var largest = -1.0;
    for (var positive = 0u; positive < p.pairs; positive++) {
        largest = max(largest, cosines[at(p.cosines, anchor, positive)]);
    }
    var total = 0.0;
    for (var positive = 0u; positive < p.pairs; positive++) {
        total += exp(p.scale * (cosines[at(p.cosines, anchor, positive)] - largest));
    }
    log_totals[at(p.log_totals, anchor, 0u)] = p.scale * largest + log(total);
}
