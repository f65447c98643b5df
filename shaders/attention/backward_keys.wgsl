// The gradients of attention's keys and values, in the terms of backward_queries.wgsl:
//
//     d_value = Σ w · d_output        d_key = Σ d_score · query · scale
//
// A thread owns one head of one key and sums over the queries that see it, so no two threads write
// the same place and no atomics are needed. Both gradients lie in one buffer.
#set operands = ["queries", "keys", "values", "d_output"]
#include "attention/heads.wgsl"

struct Parameters {
    queries: View, keys: View, values: View, spans: View, bias: View,
    d_output: View, statistics: View, d_keys: View, d_values: View,
    rows: u32, heads: u32, scale: f32, first_group: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Stored>;
@group(0) @binding(2) var<storage, read> keys_and_values: array<Stored>;
@group(0) @binding(3) var<storage, read> spans: array<u32>;
#if MAX_DISTANCE
@group(0) @binding(4) var<storage, read> bias: array<f32>;
#endif
@group(0) @binding(5) var<storage, read> d_output: array<Stored>;
@group(0) @binding(6) var<storage, read> statistics: array<f32>;
@group(0) @binding(7) var<storage, read_write> results: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let place = place_of(group, thread);
    let span = queries_of(place.row);
    let key = scaled(load_head(KEYS, place.row, place.head), p.scale);
    let value = load_head(VALUES, place.row, place.head);
    var d_key = Head();
    var d_value = Head();
    for (var other = place.first; other < place.end; other++) {
        let query = load_head(QUERIES, other, place.head);
        let d_mixture = load_head(D_OUTPUT, other, place.head);
        if meets(span, other) {
            let score = dot_heads(query, key) + relative_bias(span.diagonal, other, place.head);
            let weight = exp(score - statistics[at(p.statistics, other, place.head)]);
            let expected = statistics[at(p.statistics, other, p.heads + place.head)];
            d_value = add_scaled(d_value, d_mixture, weight);
            d_key = add_scaled(d_key, query, weight * (dot_heads(d_mixture, value) - expected));
        }
    }
    if !place.live { return; }
    store_head(p.d_keys, place, scaled(d_key, p.scale));
    store_head(p.d_values, place, d_value);
}
