// The second half of a split-K matmul: adds up the slices' products in a fixed order, and applies
// the epilogue. See contract.wgsl; here A holds the products. A thread owns one vec4, and with
// D_BIAS each row has one more, which holds that row's sum.
#include "matmul/epilogue.wgsl"

@group(0) @binding(1) var<storage, read> products: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_number(group) * THREADS + thread;
    let quads = quads_in(p.n) + u32(D_BIAS);
    let row = number / quads;
    let column = number % quads * 4u;
    if row >= p.m { return; }

    // Four loads are in flight at once. Those past the last slice read it again, and are dropped.
    let last = (p.k - 1u) / p.split_depth;
    var sum = vec4f();
    for (var slice = 0u; slice <= last; slice += 4u) {
#for i in range(4)
        let term_{{ i }} = products[quad_at(p.a, min(slice + {{ i }}u, last) * p.split_rows + row, column)];
#endfor
#for i in range(4)
        sum += select(vec4f(), term_{{ i }}, slice + {{ i }}u <= last);
#endfor
    }
    store(row, column, sum);
#if D_BIAS
    if column >= p.n { add_to_d_bias(row, sum.x); }
#endif
}
