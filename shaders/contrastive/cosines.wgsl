// cosines[i, j] is the cosine between the anchor of pair i and the positive of pair j. In
// units[2 · pairs, width], the even rows are anchors and the odd rows positives. A thread owns one
// cosine. Each row of `cosines` has threads for `max_pairs` columns, of which `pairs` are live.
#include "common/views.wgsl"

struct Parameters { units: View, cosines: View, pairs: u32, max_pairs: u32, width: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> units: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> cosines: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_number(group) * THREADS + thread;
    let anchor = number / p.max_pairs;
    let positive = number % p.max_pairs;
    if anchor >= p.pairs || positive >= p.pairs { return; }
    var products = vec4f();
    for (var column = 0u; column < p.width; column += 4u) {
        let product = units[quad_at(p.units, 2u * anchor, column)] * units[quad_at(p.units, 2u * positive + 1u, column)];
        products += zero_outside(product, column, p.width);
    }
    cosines[at(p.cosines, anchor, positive)] = sum_of(products);
}
