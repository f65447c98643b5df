// The gradient of attention's queries. With w the softmax weights of one query:
//
//     expected = d_output · output        (which equals Σ w · (d_output · value))
//     d_score  = w · (d_output · value − expected)
//     d_query  = Σ d_score · key · scale
//
// A thread owns one head of one query. `statistics` is [rows, 2 · heads]: the forward pass left the
// log totals in its first half, and `expected` goes into the second, for backward_keys.wgsl.
#include "attention/heads.wgsl"
#from "attention/access.wgsl" import load_head, store_head

struct Parameters {
    queries: View, keys: View, values: View, spans: View, output: View, d_output: View,
    statistics: View, d_queries: View,
    rows: u32, heads: u32, scale: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Part>;
@group(0) @binding(2) var<storage, read> keys: array<Part>;
@group(0) @binding(3) var<storage, read> values: array<Part>;
@group(0) @binding(4) var<storage, read> spans: array<u32>;
@group(0) @binding(5) var<storage, read> output: array<Part>;
@group(0) @binding(6) var<storage, read> d_output: array<Part>;
@group(0) @binding(7) var<storage, read_write> statistics: array<f32>;
@group(0) @binding(8) var<storage, read_write> d_queries: array<Part>;

{{ load_head("queries") }}
{{ load_head("keys") }}
{{ load_head("values") }}
{{ load_head("output") }}
{{ load_head("d_output") }}
{{ store_head("d_queries", "d_queries") }}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_number(group) * THREADS + thread;
    let row = number / p.heads;
    let head = number % p.heads;
    if row >= p.rows { return; }

    let query = scaled(load_queries(row, head), p.scale);
    let d_mixture = load_d_output(row, head);
    let log_total = statistics[at(p.statistics, row, head)];
    let expected = dot_heads(d_mixture, load_output(row, head));
    statistics[at(p.statistics, row, p.heads + head)] = expected;

    let span = keys_of(row);
    var d_query = Head();
    for (var key_row = span.first; key_row < span.end; key_row++) {
        let key = load_keys(key_row, head);
        let weight = exp(dot_heads(query, key) - log_total);
        let d_score = weight * (dot_heads(d_mixture, load_values(key_row, head)) - expected);
        d_query = add_scaled(d_query, key, d_score);
    }
    store_d_queries(row, head, scaled(d_query, p.scale));
}
