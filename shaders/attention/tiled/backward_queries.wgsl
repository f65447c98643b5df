// The gradient of attention's queries in blocks, by the formulas of ../backward_queries.wgsl.
//
// A workgroup owns one head of a tile of queries (see tile.wgsl). Each block of keys costs three
// small matmuls: the scores again, the weights' gradient, and the sum over keys. `statistics` is
// [rows, 2 · heads]: the log totals, and then `expected`, which this leaves for backward_keys.wgsl.
#set operands = ["queries", "keys", "values", "output", "d_output"]
#include "attention/tiled/tile.wgsl"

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

// d_output · output for one row, over the vec4s that this lane owns.
fn lane_expected(place: Place, row: u32) -> f32 {
    var products = vec4f();
    for (var i = 0u; i < LANE_QUADS; i++) {
        let quad = i * LANES + place.lane;
        let loaded = min(quad, HEAD_QUADS - 1u);
        let product = load_quad(D_OUTPUT, row, place.tile.head, loaded) * load_quad(OUTPUT, row, place.tile.head, loaded);
        products += select(vec4f(), product, quad < HEAD_QUADS);
    }
    return sum_of(products);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    if tile.first_row >= p.rows { return; }
    let place = place_of(tile, thread);
    var log_total: vec4f;
    var expected: vec4f;
#for i in range(4)
    log_total[{{ i }}] = statistics[at(p.statistics, live_row(place, {{ i }}u), tile.head)];
    expected[{{ i }}] = lane_expected(place, live_row(place, {{ i }}u));
#endfor
    expected = sum_over_lanes(place, expected);

    var d_queries = Sums();
    for (var block = tile.first_other; block < tile.end_other; block += BLOCK) {
        let scores = scores_of(place, block, dot_products(place, QUERIES, KEYS, block));
        let d_weights = dot_products(place, D_OUTPUT, VALUES, block);
        var d_scores: Pairs;
#for j in range(LANE_OTHERS)
        d_scores[{{ j }}] = exp(scores[{{ j }}] - log_total) * (d_weights[{{ j }}] - expected);
#endfor
        d_queries = add_weighted(place, d_queries, d_scores, KEYS, block);
    }

    store_sums(place, p.d_queries, scaled(d_queries, vec4f(p.scale)));
#for i in range(4)
    if place.lane == 0u && is_live(place, {{ i }}u) {
        statistics[at(p.statistics, place.row + {{ i }}u, p.heads + tile.head)] = expected[{{ i }}];
    }
#endfor
}
