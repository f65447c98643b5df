// The contract that every matmul variant shares:
//
//     C[m, n] = activate(A[m, k] · B[k, n] + bias[n] + C[m, n])
//
// BIAS, ACCUMULATE and ACTIVATION switch the three parts of the epilogue. With TRANSPOSE_A the
// buffer holds Aᵀ, and with TRANSPOSE_B it holds Bᵀ. A workgroup owns TILE_ROWS × TILE_COLUMNS of C:
// workgroup_id.y counts tiles down, and workgroup_id.x across. Bindings 1 to 4 are A, B, C and bias.
// A's elements are `Input`s and C's are `Output`s (common/precision.wgsl), and B is stored in
// WEIGHT_FORMAT (common/weights.wgsl).
//
// With SLOPE the product is the gradient of an activation's output, and C is that of its input,
// which is binding 5:
//
//     C[m, n] = A[m, k] · B[k, n] ⊙ slope(pre_activation[m, n]) + C[m, n]
//
// With SPLIT_K, workgroup_id.z counts slices of `split_depth` along k. Each slice's product goes to
// its own `split_rows` rows of C, and sum_splits.wgsl adds them up.
//
// Three more parts are optional. A shader that implements one declares the constant in brackets:
//
// D_BIAS   (WRITES_D_BIAS) A is the transposed gradient of a layer's output. The sum of each of its
//          rows is added to the gradient of the layer's bias, which is binding 6.
// BATCHED  (TAKES_BATCHES) workgroup_id.z counts separate products, whose operands lie `batch_rows`
//          rows apart.
// ALIGNED_K (STOPS_AT_K) k is a multiple of four, so a shader that reads no vec4 beyond it needs no
//          masks.
#include "common/views.wgsl"
#include "common/activation.wgsl"

struct Parameters {
    a: View, b: View, c: View, bias: View,
    m: u32, n: u32, k: u32, split_depth: u32, split_rows: u32,
    a_batch_rows: u32, b_batch_rows: u32, c_batch_rows: u32,
    pre_activation: View, d_bias: View,
}

@group(0) @binding(0) var<uniform> p: Parameters;
