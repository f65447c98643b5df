// Dropout without stored masks: whether an element is dropped follows from a hash of the step's
// seed, the site in the model, and the element's place in the whole update. The backward pass
// hashes again, and an update gets the same masks however it is split into passes.
//
// The including shader's Parameters have `seed`, `site`, `first_row` and `dropout_rate`.
#include "common/hash.wgsl"

// Zeroes some elements of a vec4, and scales the rest so that its expected value stays.
fn dropout(quad: vec4f, row: u32, column: u32) -> vec4f {
    if !DROPOUT { return quad; }
    let row_key = scramble(scramble(vec4u(p.seed + p.site)) ^ vec4u(p.first_row + row));
    let draw = scramble(row_key + column + vec4u(0u, 1u, 2u, 3u)) >> vec4u(8u);
    let keep = vec4f(draw) >= vec4f(p.dropout_rate * 16777216.0);
    return select(vec4f(), quad / (1.0 - p.dropout_rate), keep);
}
