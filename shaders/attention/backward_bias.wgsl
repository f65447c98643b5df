// The gradient of attention's relative bias: the sum of d_score (see backward_queries.wgsl) over
// all pairs of a query and a key at each distance.
//
// A thread owns one element of the bias, padding included, for BLOCK_ROWS queries, and writes its
// sum to that block's row of `partials`. The columns of those are then summed in a fixed order.
#set operands = ["queries", "keys", "values", "d_output"]
#set stores = false
#include "attention/heads.wgsl"

struct Parameters {
    queries: View, keys: View, values: View, spans: View, bias: View,
    d_output: View, statistics: View, partials: View,
    rows: u32, heads: u32, scale: f32, first_group: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Stored>;
@group(0) @binding(2) var<storage, read> keys_and_values: array<Stored>;
@group(0) @binding(3) var<storage, read> spans: array<u32>;
@group(0) @binding(4) var<storage, read> bias: array<f32>;
@group(0) @binding(5) var<storage, read> d_output: array<Stored>;
@group(0) @binding(6) var<storage, read> statistics: array<f32>;
@group(0) @binding(7) var<storage, read_write> partials: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_in_grid(group) * THREADS + thread;
    let elements = (2u * MAX_DISTANCE + 1u) * p.bias.y;
    let first_row = number / elements * BLOCK_ROWS;
    if first_row >= p.rows { return; }
    let head = number % p.bias.y;
    let distance = i32(number % elements / p.bias.y) - i32(MAX_DISTANCE);

    var total = 0.0;
    for (var row = first_row; row < min(first_row + BLOCK_ROWS, p.rows) && head < p.heads; row++) {
        let span = keys_of(row);
        // One key lies at this distance. The outermost distances stand for all beyond them too.
        let key = i32(span.diagonal) + distance;
        let first = select(max(key, i32(span.first)), i32(span.first), distance == -i32(MAX_DISTANCE));
        let end = select(min(key + 1, i32(span.end)), i32(span.end), distance == i32(MAX_DISTANCE));
        for (var other = u32(first); i32(other) < end; other++) {
            let score = dot_heads(load_head(QUERIES, row, head), load_head(KEYS, other, head)) * p.scale;
            let weight = exp(score + relative_bias(other, span.diagonal, head) - statistics[at(p.statistics, row, head)]);
            let d_weight = dot_heads(load_head(D_OUTPUT, row, head), load_head(VALUES, other, head));
            total += weight * (d_weight - statistics[at(p.statistics, row, p.heads + head)]);
        }
    }
    partials[at(p.partials, number / elements, number % elements)] = total;
}
