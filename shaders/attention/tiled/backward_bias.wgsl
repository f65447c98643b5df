// The gradient of attention's relative bias in blocks: the sum of d_score (see
// ../backward_queries.wgsl) over all pairs of a query and a key at each distance.
//
// A workgroup owns one head of a tile of queries (see tile.wgsl), and its part of that tile's row of
// `partials`, whose columns are then summed in a fixed order. In a block's d_scores, each diagonal is
// one distance, and the thread that owns that row of the bias adds it up. The two outermost rows stand
// for all distances beyond them too, which is most of a long sentence, so all threads sum those.
#set operands = ["queries", "keys", "values", "d_output"]
#set stores = false
#include "attention/tiled/tile.wgsl"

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

const LAST_BIAS_ROW = 2u * MAX_DISTANCE;

fn partial_at(tile: Tile, bias_row: u32, head: u32) -> u32 {
    return at(p.partials, tile.first_row / TILE_ROWS, bias_row * p.bias.y + head);
}

// The sum of the d_scores in `scratch` whose key lies `offset` further into the block than their
// query lies into the tile.
fn diagonal_sum(offset: i32) -> f32 {
    var sum = 0.0;
    for (var row = max(0, -offset); row < min(i32(TILE_ROWS), i32(BLOCK) - offset); row++) {
        let four_rows = scratch[u32(row) / 4u * BLOCK + u32(row + offset)];
        sum += sum_of(select(vec4f(), four_rows, vec4i(row % 4) == vec4i(0, 1, 2, 3)));
    }
    return sum;
}

// The sum over the whole tile, for every thread.
fn sum_over_tile(place: Place, value: vec4f) -> f32 {
    scratch[place.thread] = value;
    workgroupBarrier();
    var sum = vec4f();
    for (var other = 0u; other < THREADS; other++) { sum += scratch[other]; }
    workgroupBarrier();
    return sum_of(sum);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(group);
    if tile.first_row >= p.rows { return; }
    let place = place_of(tile, thread);
    // A thread owns every THREADS-th row of the bias. The last head also clears the padding.
    let end_column = select(tile.head + 1u, p.bias.y, tile.head + 1u == p.heads);
    for (var bias_row = thread; bias_row <= LAST_BIAS_ROW; bias_row += THREADS) {
        for (var column = tile.head; column < end_column; column++) {
            partials[partial_at(tile, bias_row, column)] = 0.0;
        }
    }
    var log_total: vec4f;
    var expected: vec4f;
#for i in range(4)
    log_total[{{ i }}] = statistics[at(p.statistics, live_row(place, {{ i }}u), tile.head)];
    expected[{{ i }}] = statistics[at(p.statistics, live_row(place, {{ i }}u), p.heads + tile.head)];
#endfor
    let live = vec4<bool>(is_live(place, 0u), is_live(place, 1u), is_live(place, 2u), is_live(place, 3u));

    var far_before = vec4f();
    var far_after = vec4f();
    for (var block = tile.first_other; block < tile.end_other; block += BLOCK) {
        let scores = scores_of(place, block, dot_products(place, QUERIES, KEYS, block));
        let d_weights = dot_products(place, D_OUTPUT, VALUES, block);
        var d_scores: Pairs;
#for j in range(LANE_OTHERS)
        {
            let d_score = select(vec4f(), exp(scores[{{ j }}] - log_total) * (d_weights[{{ j }}] - expected), live);
            let distance = i32(other_of(place, block, {{ j }}u)) - i32(place.row) - vec4i(0, 1, 2, 3);
            far_before += select(vec4f(), d_score, distance <= vec4i(-i32(MAX_DISTANCE)));
            far_after += select(vec4f(), d_score, distance >= vec4i(i32(MAX_DISTANCE)));
            d_scores[{{ j }}] = d_score;
        }
#endfor

        share_pairs(place, d_scores);
        workgroupBarrier();
        // The bias's rows for the main diagonal, and for the block's corner with the last query.
        let main_row = i32(block) - i32(tile.first_row) + i32(MAX_DISTANCE);
        let corner_row = main_row - i32(TILE_ROWS - 1u);
        let first_owned = corner_row + ((i32(thread) - corner_row) & i32(THREADS - 1u));
        for (var bias_row = first_owned; bias_row < main_row + i32(BLOCK); bias_row += i32(THREADS)) {
            if bias_row > 0 && bias_row < i32(LAST_BIAS_ROW) {
                partials[partial_at(tile, u32(bias_row), tile.head)] += diagonal_sum(bias_row - main_row);
            }
        }
        workgroupBarrier();
    }

    let before = sum_over_tile(place, far_before);
    let after = sum_over_tile(place, far_after);
    if thread == 0u { partials[partial_at(tile, 0u, tile.head)] = before; }
    if thread == LAST_BIAS_ROW % THREADS { partials[partial_at(tile, LAST_BIAS_ROW, tile.head)] = after; }
}
