// The gradients of attention's keys and values in blocks, by the formulas of ../backward_keys.wgsl.
//
// A workgroup owns one head of a tile of keys (see tile.wgsl), and sums over the queries that see
// them, so no two threads write the same place and no atomics are needed. Each block of queries costs
// four small matmuls. Both gradients lie in one buffer.
#set operands = ["queries", "keys", "values", "d_output"]
#include "attention/tiled/tile.wgsl"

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

// One column of `statistics`, for the thread's j-th query in a block.
fn statistic(place: Place, block: u32, j: u32, column: u32) -> f32 {
    return statistics[at(p.statistics, min(other_of(place, block, j), place.tile.end_other - 1u), column)];
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    if tile.first_row >= p.rows { return; }
    let place = place_of(tile, thread);
    var d_keys = Sums();
    var d_values = Sums();
    for (var block = tile.first_other; block < tile.end_other; block += BLOCK) {
        var weights = scores_of(place, block, dot_products(place, KEYS, QUERIES, block));
#for j in range(LANE_OTHERS)
        weights[{{ j }}] = exp(weights[{{ j }}] - statistic(place, block, {{ j }}u, tile.head));
#endfor
        d_values = add_weighted(place, d_values, weights, D_OUTPUT, block);

        let d_weights = dot_products(place, VALUES, D_OUTPUT, block);
        var d_scores: Pairs;
#for j in range(LANE_OTHERS)
        d_scores[{{ j }}] = weights[{{ j }}] * (d_weights[{{ j }}] - statistic(place, block, {{ j }}u, p.heads + tile.head));
#endfor
        d_keys = add_weighted(place, d_keys, d_scores, QUERIES, block);
    }
    store_sums(place, p.d_keys, scaled(d_keys, vec4f(p.scale)));
    store_sums(place, p.d_values, d_values);
}
