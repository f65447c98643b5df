// Finishes and writes a matmul's outputs, a quad at a time.
#include "matmul/contract.wgsl"

@group(0) @binding(3) var<storage, read_write> c: array<vec4f>;
#if BIAS
@group(0) @binding(4) var<storage, read> bias: array<vec4f>;
#endif

struct Depths { first: u32, end: u32 }

#if SPLIT_K
var<private> first_output_row: u32;

// The part of k that this workgroup sums over. Calling it also points `store` at that part's rows.
fn claim_depths(group: vec3u) -> Depths {
    first_output_row = group.z * p.split_rows;
    return Depths(group.z * p.split_depth, min((group.z + 1u) * p.split_depth, p.k));
}
#else
const first_output_row = 0u;
fn claim_depths(group: vec3u) -> Depths { return Depths(0u, p.k); }
#endif

// Applies the epilogue to the four products from (row, column) on, and writes them.
fn store(row: u32, column: u32, products: vec4f) {
    if row >= p.m || column >= p.n { return; }
    let index = quad_at(p.c, first_output_row + row, column);
    var value = products;
#if BIAS
    value += bias[quad_at(p.bias, 0u, column)];
#endif
    if ACCUMULATE { value += c[index]; }
    c[index] = zero_outside(activate(value), column, p.n);
}
