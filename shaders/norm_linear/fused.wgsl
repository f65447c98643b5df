// The start of a sub-layer in a decoding step of a few rows, where each dispatch costs more than its
// arithmetic. It is add_norm/forward.wgsl, matmul/matrix_vector.wgsl and cache/store.wgsl in one:
//
//     sum    = residual + branch                           [rows, width]
//     normed = (sum − mean) / √(variance + ε) · gain + norm_bias
//     output = activate(normed · matrixᵀ + bias)           [rows, outputs]
//
// `stream` gets whichever of the first two the next sub-layer adds to. With CACHE, the outputs from
// `first_cached` on are keys and values, and also go to the row of `cache` that `places` gives.
//
// A workgroup owns 4 × TILE_COLUMNS outputs, and normalises its four rows itself, which is little
// beside reading the weights. LANES threads share each row of the norm, and then each four columns
// of the product. Their sums are added in a fixed order.
#include "common/views.wgsl"
#include "common/activation.wgsl"
#from "common/weights.wgsl" import declare_weights

struct Parameters {
    residual: View, branch: View, gain: View, norm_bias: View, bias: View, matrix: View,
    stream: View, output: View, places: View, cache: View,
    rows: u32, width: u32, outputs: u32, first_cached: u32, epsilon: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> residual: array<vec4f>;
#if BRANCH
@group(0) @binding(2) var<storage, read> branch: array<vec4f>;
#endif
// The gain and both biases.
@group(0) @binding(3) var<storage, read> vectors: array<vec4f>;
{{ declare_weights("matrix", 4) }}
@group(0) @binding(5) var<storage, read_write> stream: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> output: array<vec4f>;
#if CACHE
@group(0) @binding(7) var<storage, read> places: array<u32>;
@group(0) @binding(8) var<storage, read_write> cache: array<vec4f>;
#endif

const THREADS = 4u * LANES;
const_assert TILE_ROWS == 4u && TILE_COLUMNS == 16u;

// [lane, row] for the norm, and [row, thread] for the product.
var<workgroup> row_partials: array<f32, LANES * 4u>;
var<workgroup> partials: array<vec4f, 4u * THREADS>;

// Rows past the last read that one, and are never stored.
fn sum_at(any_row: u32, column: u32) -> vec4f {
    let row = min(any_row, p.rows - 1u);
    var sum = residual[quad_at(p.residual, row, column)];
#if BRANCH
    sum += branch[quad_at(p.branch, row, column)];
#endif
    return sum;
}

// Takes each thread's share of its row's total, and gives all threads the means of all four rows.
fn row_means(thread: u32, share: vec4f) -> vec4f {
    row_partials[thread % LANES * 4u + thread / LANES] = sum_of(share);
    workgroupBarrier();
    var totals = vec4f();
    for (var i = 0u; i < 4u * LANES; i += 4u) {
        totals += vec4f(row_partials[i], row_partials[i + 1u], row_partials[i + 2u], row_partials[i + 3u]);
    }
    // No thread may start the next reduction until all threads have read this result.
    workgroupBarrier();
    return totals / f32(p.width);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let lane = thread % LANES;
    let first_row = group.y * TILE_ROWS;
    let normed_row = thread / LANES;
    let column = group.x * TILE_COLUMNS + thread / LANES * 4u;

    var means = vec4f();
#if CENTRED
    var total = vec4f();
    for (var k = 4u * lane; k < p.width; k += 4u * LANES) {
        total += zero_outside(sum_at(first_row + normed_row, k), k, p.width);
    }
    means = row_means(thread, total);
#endif
    var squares = vec4f();
    for (var k = 4u * lane; k < p.width; k += 4u * LANES) {
        let centred = zero_outside(sum_at(first_row + normed_row, k) - means[normed_row], k, p.width);
        squares += centred * centred;
    }
    let reciprocals = inverseSqrt(row_means(thread, squares) + p.epsilon);

#for i in range(4)
    var products_{{ i }} = vec4f();
#endfor
    for (var k = 4u * lane; k < p.width; k += 4u * LANES) {
#for j in range(4)
        let weights_{{ j }} = zero_outside(matrix_weights(quad_at(p.matrix, min(column + {{ j }}u, p.outputs - 1u), k)), k, p.width);
#endfor
        let gain = vectors[quad_at(p.gain, 0u, k)];
        let norm_bias = {{ "vectors[quad_at(p.norm_bias, 0u, k)]" if CENTRED else "vec4f()" }};
#for i in range(4)
        let sum_{{ i }} = sum_at(first_row + {{ i }}u, k);
        let normed_{{ i }} = zero_outside((sum_{{ i }} - means[{{ i }}]) * reciprocals[{{ i }}] * gain + norm_bias, k, p.width);
        products_{{ i }} += vec4f({% for j in range(4) %}dot(normed_{{ i }}, weights_{{ j }}), {% endfor %});
#endfor
        // Only the threads of the first four columns write the stream.
#for i in range(4)
        if column == 0u && first_row + {{ i }}u < p.rows {
            stream[quad_at(p.stream, first_row + {{ i }}u, k)] = {{ "normed" if STREAM_IS_NORMED else "sum" }}_{{ i }};
        }
#endfor
    }
#for i in range(4)
    partials[{{ i }}u * THREADS + thread] = products_{{ i }};
#endfor
    workgroupBarrier();

    // The first four lanes each finish one row.
    let row = first_row + lane;
    if lane >= 4u || row >= p.rows || column >= p.outputs { return; }
    var value = vec4f();
    for (var other = 0u; other < LANES; other++) { value += partials[lane * THREADS + thread - lane + other]; }
    if BIAS { value += vectors[quad_at(p.bias, 0u, column)]; }
    value = zero_outside(activate(value), column, p.outputs);
    output[quad_at(p.output, row, column)] = value;
#if CACHE
    if column >= p.first_cached {
        cache[quad_at(p.cache, places[at(p.places, row, 0u)], column - p.first_cached)] = value;
    }
#endif
}
