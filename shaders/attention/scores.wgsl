// The first step of unfused attention: every score of every query, written out.
//
//     scores[row · heads + head, j] = left[row, head] · right[first + j, head] · scale
//
// `spans` gives each row's first row on the other side, and their count. With d_output and the
// values for operands, this gives the weights' gradient too. A thread owns one score.
#include "common/views.wgsl"

struct Parameters {
    spans: View, left: View, right: View, scores: View,
    rows: u32, heads: u32, scale: f32, columns: u32, first_group: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> spans: array<u32>;
@group(0) @binding(2) var<storage, read> left: array<Input>;
@group(0) @binding(3) var<storage, read> right: array<Input>;
@group(0) @binding(4) var<storage, read_write> scores: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = (p.first_group + group_number(group)) * THREADS + thread;
    let j = number % p.columns;
    let head = number / p.columns % p.heads;
    let row = number / p.columns / p.heads;
    if row >= p.rows || j >= spans[at(p.spans, row, 1u)] { return; }

    let other = spans[at(p.spans, row, 0u)] + j;
    var sum = 0.0;
    for (var column = head * HEAD_WIDTH; column < (head + 1u) * HEAD_WIDTH; column++) {
        sum = fma(f32(left[at(p.left, row, column)]), f32(right[at(p.right, other, column)]), sum);
    }
    scores[at(p.scores, row * p.heads + head, j)] = sum * p.scale;
}
