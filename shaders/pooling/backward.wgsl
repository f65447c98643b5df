// The gradient of `sentences.wgsl`: spreads d_pooled[sentences, columns] over each sentence's rows of
// d_tokens. Rows that were not pooled get zeros. With ACCUMULATE it adds to the gradient of another
// pooling. A thread owns one vec4 of columns, in all rows of one sentence.
#include "common/cells.wgsl"
#set MEAN, FIRST, MAX, LAST, MEAN_SQRT, WEIGHTED_MEAN = 0, 1, 2, 3, 4, 5

struct Parameters { spans: View, d_pooled: View, d_tokens: View, tokens: View, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> spans: array<u32>;
@group(0) @binding(2) var<storage, read> d_pooled: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> d_tokens: array<vec4f>;
#if POOLING == MAX
@group(0) @binding(4) var<storage, read> tokens: array<vec4f>;
#endif

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let first = spans[at(p.spans, cell.row, 0u)];
    let count = spans[at(p.spans, cell.row, 1u)];
    let skipped = spans[at(p.spans, cell.row, 2u)];
    let upstream = d_pooled[quad_at(p.d_pooled, cell.row, cell.column)];

#if POOLING == MAX
    // The first row that holds the largest value gets the whole gradient.
    var largest = tokens[quad_at(p.tokens, first, cell.column)];
    var largest_row = vec4u(first);
    for (var row = first + 1u; row < first + count; row++) {
        let token = tokens[quad_at(p.tokens, row, cell.column)];
        largest_row = select(largest_row, vec4u(row), token > largest);
        largest = max(largest, token);
    }
#endif
    for (var position = 0u; position < skipped + count; position++) {
        let row = first - skipped + position;
#if POOLING == MEAN
        let share = 1.0 / f32(count);
#elif POOLING == FIRST
        let share = f32(row == first);
#elif POOLING == MAX
        let share = vec4f(largest_row == vec4u(row));
#elif POOLING == LAST
        let share = f32(row == first + count - 1u);
#elif POOLING == MEAN_SQRT
        let share = inverseSqrt(f32(count));
#else
        let share = f32(position + 1u) / f32(count * skipped + count * (count + 1u) / 2u);
#endif
        let gradient = select(vec4f(), upstream * share, position >= skipped);
        d_tokens[quad_at(p.d_tokens, row, cell.column)] {{ "+=" if ACCUMULATE else "=" }} gradient;
    }
}
