// The last step of unfused attention, on weights laid out as scores.wgsl does:
//
//     output[row, head] = Σⱼ weights[row · heads + head, j] · terms[first + j, head] · scale
//
// With TRANSPOSE the row is a key's and the sum runs over its queries, which gives the gradients of
// keys and values. Masked weights are zero. A thread owns one float of the output.
#include "common/views.wgsl"

struct Parameters {
    spans: View, weights: View, terms: View, output: View,
    rows: u32, heads: u32, scale: f32, first_group: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> spans: array<u32>;
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read> terms: array<Input>;
@group(0) @binding(4) var<storage, read_write> output: array<Output>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = (p.first_group + group_number(group)) * THREADS + thread;
    let row = number / (p.heads * HEAD_WIDTH);
    let column = number % (p.heads * HEAD_WIDTH);
    if row >= p.rows { return; }

    let head = column / HEAD_WIDTH;
    let first = spans[at(p.spans, row, 0u)];
    let position = spans[at(p.spans, row, 2u)];
    var sum = 0.0;
    for (var j = 0u; j < spans[at(p.spans, row, 1u)]; j++) {
        let index = select(at(p.weights, row * p.heads + head, j), at(p.weights, (first + j) * p.heads + head, position), TRANSPOSE);
        sum = fma(weights[index], f32(terms[at(p.terms, first + j, column)]), sum);
    }
    output[at(p.output, row, column)] = to_output(vec4f(sum * p.scale)).x;
}
