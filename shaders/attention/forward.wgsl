// Scaled dot-product attention over all heads (section 3.2 of the paper), fused:
//
//     output = softmax(query · keysᵀ · scale) · values
//
// A thread owns one head of one query, and walks that query's keys once with an online softmax:
// whenever the largest score so far rises, what has been summed is scaled down to match. No
// [queries, keys] matrix is stored. The backward pass rebuilds the weights from `log_totals`.
#include "attention/heads.wgsl"
#from "attention/access.wgsl" import load_head, store_head

struct Parameters {
    queries: View, keys: View, values: View, spans: View, output: View, log_totals: View,
    rows: u32, heads: u32, scale: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Part>;
@group(0) @binding(2) var<storage, read> keys: array<Part>;
@group(0) @binding(3) var<storage, read> values: array<Part>;
@group(0) @binding(4) var<storage, read> spans: array<u32>;
@group(0) @binding(5) var<storage, read_write> output: array<Part>;
@group(0) @binding(6) var<storage, read_write> log_totals: array<f32>;

{{ load_head("queries") }}
{{ load_head("keys") }}
{{ load_head("values") }}
{{ store_head("output", "output") }}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_number(group) * THREADS + thread;
    let row = number / p.heads;
    let head = number % p.heads;
    if row >= p.rows { return; }

    let query = scaled(load_queries(row, head), p.scale);
    let span = keys_of(row);
    var largest = LOWEST;
    var total = 0.0;
    var mixture = Head();
    for (var key = span.first; key < span.end; key++) {
        let score = dot_heads(query, load_keys(key, head));
        let raised = max(largest, score);
        let shrink = exp(largest - raised);
        let weight = exp(score - raised);
        total = total * shrink + weight;
        mixture = add_scaled(scaled(mixture, shrink), load_values(key, head), weight);
        largest = raised;
    }
    store_output(row, head, scaled(mixture, 1.0 / total));
    log_totals[at(p.log_totals, row, head)] = largest + log(total);
}
