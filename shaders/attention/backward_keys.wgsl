// The gradients of attention's keys and values, in the terms of backward_queries.wgsl:
//
//     d_value = Σ w · d_output        d_key = Σ d_score · query · scale
//
// A thread owns one head of one key and sums over the queries that see it, so no two threads write
// the same place and no atomics are needed. Both gradients lie in one buffer.
#include "attention/heads.wgsl"
#from "attention/access.wgsl" import load_head, store_head

struct Parameters {
    queries: View, keys: View, values: View, spans: View, d_output: View, statistics: View,
    d_keys: View, d_values: View,
    rows: u32, heads: u32, scale: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Part>;
@group(0) @binding(2) var<storage, read> keys: array<Part>;
@group(0) @binding(3) var<storage, read> values: array<Part>;
@group(0) @binding(4) var<storage, read> spans: array<u32>;
@group(0) @binding(5) var<storage, read> d_output: array<Part>;
@group(0) @binding(6) var<storage, read> statistics: array<f32>;
@group(0) @binding(7) var<storage, read_write> gradients: array<Part>;

{{ load_head("queries") }}
{{ load_head("keys") }}
{{ load_head("values") }}
{{ load_head("d_output") }}
{{ store_head("d_keys", "gradients") }}
{{ store_head("d_values", "gradients") }}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_number(group) * THREADS + thread;
    let row = number / p.heads;
    let head = number % p.heads;
    if row >= p.rows { return; }

    let key = scaled(load_keys(row, head), p.scale);
    let value = load_values(row, head);
    let span = queries_of(row);
    var d_key = Head();
    var d_value = Head();
    for (var query_row = span.first; query_row < span.end; query_row++) {
        let query = load_queries(query_row, head);
        let d_mixture = load_d_output(query_row, head);
        let weight = exp(dot_heads(query, key) - statistics[at(p.statistics, query_row, head)]);
        let expected = statistics[at(p.statistics, query_row, p.heads + head)];
        d_value = add_scaled(d_value, d_mixture, weight);
        d_key = add_scaled(d_key, query, weight * (dot_heads(d_mixture, value) - expected));
    }
    store_d_keys(row, head, scaled(d_key, p.scale));
    store_d_values(row, head, d_value);
}
