// The gradient of attention's queries. With w the softmax weights of one query:
//
//     expected = d_output · output        (which equals Σ w · (d_output · value))
//     d_score  = w · (d_output · value − expected)
//     d_query  = Σ d_score · key · scale
//
// A thread owns one head of one query. `statistics` is [rows, 2 · heads]: the forward pass left the
// log totals in its first half, and `expected` goes into the second, for backward_keys.wgsl.
#set operands = ["queries", "keys", "values", "output", "d_output"]
#include "attention/heads.wgsl"

struct Parameters {
    queries: View, keys: View, values: View, spans: View, bias: View,
    output: View, d_output: View, statistics: View, d_queries: View,
    rows: u32, heads: u32, scale: f32, first_group: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Stored>;
@group(0) @binding(2) var<storage, read> keys_and_values: array<Stored>;
@group(0) @binding(3) var<storage, read> spans: array<u32>;
#if MAX_DISTANCE
@group(0) @binding(4) var<storage, read> bias: array<f32>;
#endif
@group(0) @binding(5) var<storage, read> output: array<Stored>;
@group(0) @binding(6) var<storage, read> d_output: array<Stored>;
@group(0) @binding(7) var<storage, read_write> statistics: array<f32>;
@group(0) @binding(8) var<storage, read_write> results: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let place = place_of(group, thread);
    let span = keys_of(place.row);
    let query = scaled(load_head(QUERIES, place.row, place.head), p.scale);
    let d_mixture = load_head(D_OUTPUT, place.row, place.head);
    let log_total = statistics[at(p.statistics, place.row, place.head)];
    let expected = dot_heads(d_mixture, load_head(OUTPUT, place.row, place.head));
    var d_query = Head();
    for (var other = place.first; other < place.end; other++) {
        let key = load_head(KEYS, other, place.head);
        let value = load_head(VALUES, other, place.head);
        if meets(span, other) {
            let score = dot_heads(query, key) + relative_bias(other, span.diagonal, place.head);
            let d_score = exp(score - log_total) * (dot_heads(d_mixture, value) - expected);
            d_query = add_scaled(d_query, key, d_score);
        }
    }
    if !place.live { return; }
    store_head(p.d_queries, place, scaled(d_query, p.scale));
    statistics[at(p.statistics, place.row, p.heads + place.head)] = expected;
}
