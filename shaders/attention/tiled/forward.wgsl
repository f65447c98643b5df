// Scaled dot-product attention in blocks, as in FlashAttention:
//
//     output = softmax(queries · keysᵀ · scale + bias) · values
//
// A workgroup owns one head of a tile of queries, and takes their keys a block at a time; tile.wgsl
// says what a thread owns. A block costs two small matmuls, in which each loaded key and value serves
// the whole tile. Between them, the online softmax scales the sums down once, to match the largest
// score so far. The backward pass rebuilds the weights from `log_totals`, which is [rows, heads].
#set operands = ["queries", "keys", "values"]
#include "attention/tiled/tile.wgsl"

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

const LOG2_E = 1.4426950408889634;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    if tile.first_row >= p.rows { return; }
    let place = place_of(tile, thread);
    // The softmax works in base 2, as the hardware does. Without a bias the scale joins the change of
    // base, so that a weight costs one multiply-add and one `exp2`.
    let to_base_2 = LOG2_E * {{ "1.0" if MAX_DISTANCE else "p.scale" }};
    // Far above a masked score, so that its weight is zero even before a query has seen any key.
    var largest = vec4f(0.5 * LOWEST * to_base_2);
    var lane_total = vec4f();
    var mixture = Sums();
    for (var block = tile.first_other; block < tile.end_other; block += BLOCK) {
        var weights = {{ "scores_of" if MAX_DISTANCE else "masked" }}(place, block, dot_products(place, QUERIES, KEYS, block));

        var lane_largest = weights[0];
#for j in range(1, LANE_OTHERS)
        lane_largest = max(lane_largest, weights[{{ j }}]);
#endfor
        let raised = max(largest, max_over_lanes(place, lane_largest) * to_base_2);
        let shrink = exp2(largest - raised);
        largest = raised;
        lane_total *= shrink;
#for j in range(LANE_OTHERS)
        weights[{{ j }}] = exp2(fma(weights[{{ j }}], vec4f(to_base_2), -largest));
        lane_total += weights[{{ j }}];
#endfor

        mixture = add_weighted(place, scaled(mixture, shrink), weights, VALUES, block);
    }

    let total = sum_over_lanes(place, lane_total);
    store_sums(place, p.output, scaled(mixture, 1.0 / total));
    let log_total = largest / LOG2_E + log(total);
#for i in range(4)
    if place.lane == 0u && is_live(place, {{ i }}u) {
        log_totals[at(p.log_totals, place.row + {{ i }}u, tile.head)] = log_total[{{ i }}];
    }
#endfor
}
