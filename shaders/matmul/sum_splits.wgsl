// The second half of a split-K matmul: adds up the slices' products in a fixed order, and applies
// the epilogue. See contract.wgsl; here A holds the products. A thread owns one quad.
#include "matmul/epilogue.wgsl"

@group(0) @binding(1) var<storage, read> products: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_number(group) * THREADS + thread;
    let row = number / quads_in(p.n);
    let column = number % quads_in(p.n) * 4u;
    if row >= p.m { return; }
    var sum = vec4f();
    for (var slice = 0u; slice * p.split_depth < p.k; slice++) {
        sum += products[quad_at(p.a, slice * p.split_rows + row, column)];
    }
    store(row, column, sum);
}
