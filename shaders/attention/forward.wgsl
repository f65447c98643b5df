// Scaled dot-product attention over all heads (section 3.2 of the paper), fused:
//
//     output = softmax(query · keysᵀ · scale + bias) · values
//
// A thread owns one head of one query (see heads.wgsl), and walks that query's keys once with an
// online softmax: whenever the largest score so far rises, what has been summed is scaled down to
// match. No [queries, keys] matrix is stored. The backward pass rebuilds the weights from
// `log_totals`, which is [rows, heads].
#set operands = ["queries", "keys", "values"]
#include "attention/heads.wgsl"

struct Parameters {
    queries: View, keys: View, values: View, spans: View, bias: View,
    output: View, log_totals: View, key_rows: View,
    rows: u32, heads: u32, scale: f32, first_group: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Stored>;
@group(0) @binding(2) var<storage, read> keys_and_values: array<Stored>;
@group(0) @binding(3) var<storage, read> spans: array<u32>;
#if MAX_DISTANCE
@group(0) @binding(4) var<storage, read> bias: array<f32>;
#endif
@group(0) @binding(5) var<storage, read_write> results: array<Stored>;
@group(0) @binding(6) var<storage, read_write> log_totals: array<f32>;
#if KEY_ROWS
@group(0) @binding(7) var<storage, read> key_rows: array<u32>;
#endif

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let place = place_of(group, thread);
    let span = keys_of(place.row);
    let query = scaled(load_head(QUERIES, place.row, place.head), p.scale);
    var largest = LOWEST;
    var total = 0.0;
    var mixture = Head();
    for (var other = place.first; other < place.end; other++) {
        let row = key_row(other);
        let key = load_head(KEYS, row, place.head);
        let value = load_head(VALUES, row, place.head);
        if meets(span, other) {
            let score = dot_heads(query, key) + relative_bias(other, span.diagonal, place.head);
            let raised = max(largest, score);
            let shrink = exp(largest - raised);
            let weight = exp(score - raised);
            total = total * shrink + weight;
            mixture = add_scaled(scaled(mixture, shrink), value, weight);
            largest = raised;
        }
    }
    if !place.live { return; }
    store_head(p.output, place, scaled(mixture, 1.0 / total));
    log_totals[at(p.log_totals, place.row, place.head)] = largest + log(total);
}
