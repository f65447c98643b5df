// Finishes and writes a matmul's outputs, a vec4 at a time.
#include "matmul/contract.wgsl"

@group(0) @binding(3) var<storage, read_write> c: array<vec4<Output>>;
#if BIAS
@group(0) @binding(4) var<storage, read> bias: array<vec4f>;
#endif
#if SLOPE
@group(0) @binding(5) var<storage, read> pre_activation: array<vec4<Output>>;
#endif
#if D_BIAS and not SPLIT_K
@group(0) @binding(6) var<storage, read_write> d_bias: array<f32>;
#endif

struct Depths { first: u32, end: u32 }

#if SPLIT_K or BATCHED
// How far down each operand this workgroup's product starts, as (A, B, C).
var<private> first_rows: vec3u;
#else
const first_rows = vec3u(0u);
#endif

// The part of k that this workgroup sums over. Calling it also points the loads and stores at that
// slice's rows, or at that product of a batch.
fn claim_depths(group: vec3u) -> Depths {
#if SPLIT_K
    first_rows = vec3u(0u, 0u, group.z * p.split_rows);
    return Depths(group.z * p.split_depth, min((group.z + 1u) * p.split_depth, p.k));
#else
  #if BATCHED
    first_rows = group.z * vec3u(p.a_batch_rows, p.b_batch_rows, p.c_batch_rows);
  #endif
    return Depths(0u, p.k);
#endif
}

// What the epilogue reads for one vec4. A thread that loads those of many vec4s before it stores any
// waits for memory once.
struct EpilogueInputs { bias: vec4f, previous: vec4<Output>, pre_activation: vec4<Output> }

fn c_index(row: u32, column: u32) -> u32 { return quad_at(p.c, first_rows.z + row, column); }

// The vec4 must start inside C.
fn epilogue_inputs(row: u32, column: u32) -> EpilogueInputs {
    return EpilogueInputs(
        {{ "bias[quad_at(p.bias, 0u, column)]" if BIAS else "vec4f(0.0)" }},
        {{ "c[c_index(row, column)]" if ACCUMULATE else "vec4<Output>(0.0)" }},
        {{ "pre_activation[quad_at(p.pre_activation, row, column)]" if SLOPE else "vec4<Output>(0.0)" }},
    );
}

fn apply_epilogue(products: vec4f, inputs: EpilogueInputs) -> vec4f {
    var value = products;
    if SLOPE { value *= slope(vec4f(inputs.pre_activation)); }
    if BIAS { value += inputs.bias; }
    if ACCUMULATE { value += vec4f(inputs.previous); }
    return {{ "value" if SLOPE else "activate(value)" }};
}

// Applies the epilogue to the four products from (row, column) on, and writes them unless they lie
// past an edge.
fn store(row: u32, column: u32, products: vec4f) {
    if row >= p.m || column >= p.n { return; }
    let results = apply_epilogue(products, epilogue_inputs(row, column));
    c[c_index(row, column)] = to_output(zero_outside(results, column, p.n));
}

#if D_BIAS
// Takes the sum of one row of A. A slice leaves it in the vec4 after that row's products.
fn add_to_d_bias(row: u32, sum: f32) {
    if row >= p.m { return; }
  #if SPLIT_K
    c[c_index(row, 4u * quads_in(p.n))] = vec4f(sum);
  #else
    d_bias[at(p.d_bias, 0u, row)] += sum;
  #endif
}
#endif
