// The textbook matmul, which is the baseline for the other variants. See contract.wgsl.
//
// A thread owns one output, and computes its dot product straight from memory. Nothing that it
// loads is used twice.
#include "matmul/contract.wgsl"
#from "common/weights.wgsl" import declare_weights

@group(0) @binding(1) var<storage, read> a: array<Input>;
#if WEIGHT_FORMAT == 0
@group(0) @binding(2) var<storage, read> b: array<f32>;
fn b_at(index: u32) -> f32 { return b[index]; }
#else
{{ declare_weights("b", 2) }}
fn b_at(index: u32) -> f32 { return b_weights(index / 4u)[index % 4u]; }
#endif
@group(0) @binding(3) var<storage, read_write> c: array<Output>;
#if BIAS
@group(0) @binding(4) var<storage, read> bias: array<f32>;
#endif
#if SLOPE
@group(0) @binding(5) var<storage, read> pre_activation: array<Output>;
#endif

@compute @workgroup_size(TILE_COLUMNS, TILE_ROWS)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let row = thread.y;
    let column = thread.x;
    if row >= p.m || column >= p.n { return; }

    var sum = 0.0;
    for (var k = 0u; k < p.k; k++) {
        let from_a = select(at(p.a, row, k), at(p.a, k, row), TRANSPOSE_A);
        let from_b = select(at(p.b, k, column), at(p.b, column, k), TRANSPOSE_B);
        sum = fma(f32(a[from_a]), b_at(from_b), sum);
    }
#if SLOPE
    sum *= slope(vec4f(f32(pre_activation[at(p.pre_activation, row, column)]))).x;
#endif
#if BIAS
    sum += bias[at(p.bias, 0u, column)];
#endif
    if ACCUMULATE { sum += f32(c[at(p.c, row, column)]); }
    if !SLOPE { sum = activate(vec4f(sum)).x; }
    c[at(p.c, row, column)] = to_output(vec4f(sum)).x;
}
