// Makes one vector of each sentence's token vectors, and POOLING picks the rule. `spans` holds the
// first row to pool, the number of rows, and that first row's position in its sentence. A thread
// owns one vec4 of a sentence's vector.
#include "common/cells.wgsl"
#set MEAN, FIRST, MAX, LAST, MEAN_SQRT, WEIGHTED_MEAN = 0, 1, 2, 3, 4, 5

struct Parameters { tokens: View, spans: View, pooled: View, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> tokens: array<vec4f>;
@group(0) @binding(2) var<storage, read> spans: array<u32>;
@group(0) @binding(3) var<storage, read_write> pooled: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let first = spans[at(p.spans, cell.row, 0u)];
    let count = spans[at(p.spans, cell.row, 1u)];

    var result = tokens[quad_at(p.tokens, first{{ " + count - 1u" if POOLING == LAST else "" }}, cell.column)];
#if POOLING == WEIGHTED_MEAN
    // A token's weight is its position in the whole sentence, counted from 1.
    let skipped = spans[at(p.spans, cell.row, 2u)];
    result *= f32(skipped + 1u);
#endif
#if POOLING not in [FIRST, LAST]
    for (var position = 1u; position < count; position++) {
        let token = tokens[quad_at(p.tokens, first + position, cell.column)];
  #if POOLING == MAX
        result = max(result, token);
  #elif POOLING == WEIGHTED_MEAN
        result += token * f32(skipped + position + 1u);
  #else
        result += token;
  #endif
    }
#endif
#if POOLING == MEAN
    result /= f32(count);
#elif POOLING == MEAN_SQRT
    result /= sqrt(f32(count));
#elif POOLING == WEIGHTED_MEAN
    result /= f32(count * skipped + count * (count + 1u) / 2u);
#endif
    pooled[quad_at(p.pooled, cell.row, cell.column)] = result;
}
