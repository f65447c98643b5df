// Adds the column sums of `values`[rows, vectors · padded width] to many vectors of `width`, which
// lie anywhere in one buffer. In this way one dispatch finishes the gradients of all of a stack's
// norms.
//
// A workgroup owns ACROSS vec4s of columns. Its threads take the rows in turn, DOWN at a time, and
// their sums are added in a fixed order.
#include "common/views.wgsl"

struct Parameters {
    values: View, totals: View,
    rows: u32, width: u32, vectors: u32,
    // The index at which each vector starts in `totals`, four to an entry.
    starts: array<vec4u, MOST_VECTORS / 4u>,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> totals: array<vec4f>;

const DOWN = THREADS / ACROSS;
var<workgroup> partials: array<vec4f, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let quad = group_number(group) * ACROSS + thread % ACROSS;
    let vector = quad / quads_in(p.width);
    let column = quad % quads_in(p.width) * 4u;

    var sum = vec4f();
    for (var row = thread / ACROSS; row < p.rows && vector < p.vectors; row += DOWN) {
        sum += values[quad_at(p.values, row, 4u * quad)];
    }
    partials[thread] = sum;
    workgroupBarrier();

    if thread >= ACROSS || vector >= p.vectors { return; }
    for (var other = 1u; other < DOWN; other++) { sum += partials[other * ACROSS + thread]; }
    totals[(p.starts[vector / 4u][vector % 4u] + column) / 4u] += zero_outside(sum, column, p.width);
}
