// The contract that every matmul variant shares:
//
//     C[m, n] = activate(A[m, k] · B[k, n] + bias[n] + C[m, n])
//
// BIAS, ACCUMULATE and ACTIVATION switch the three parts of the epilogue. With TRANSPOSE_A the
// buffer holds Aᵀ, and with TRANSPOSE_B it holds Bᵀ. A workgroup owns TILE_ROWS × TILE_COLUMNS of C:
// workgroup_id.y counts tiles down, and workgroup_id.x across. Bindings 1 to 4 are A, B, C and bias.
// In inference B may be stored in a smaller WEIGHT_FORMAT; see common/weights.wgsl.
//
// With SPLIT_K, workgroup_id.z counts slices of `split_depth` along k. Each slice's product goes to
// its own `split_rows` rows of C, and sum_splits.wgsl adds them up.
#include "common/views.wgsl"
#include "common/activation.wgsl"

struct Parameters { a: View, b: View, c: View, bias: View, m: u32, n: u32, k: u32, split_depth: u32, split_rows: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
