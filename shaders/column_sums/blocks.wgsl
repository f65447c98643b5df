// Sums the columns of [rows, columns] over blocks of `block_rows` rows, into one output row a block.
//
// Run twice, first on short blocks to keep a GPU busy and then on one block of their sums, it gives
// a bias's gradient in a fixed order. With NORMALISED each value is first multiplied by a layer
// norm's normalised input, which gives the gain's gradient. A thread owns one quad of the output.
#include "common/cells.wgsl"

struct Parameters { values: View, sum: View, moments: View, output: View, rows: u32, columns: u32, block_rows: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
#if NORMALISED
@group(0) @binding(2) var<storage, read> sum: array<vec4f>;
@group(0) @binding(3) var<storage, read> moments: array<vec4f>;
#endif
@group(0) @binding(4) var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    let first = cell.row * p.block_rows;
    if first >= p.rows { return; }

    var total = vec4f();
    for (var row = first; row < min(first + p.block_rows, p.rows); row++) {
        var value = values[quad_at(p.values, row, cell.column)];
#if NORMALISED
        let moment = moments[quad_at(p.moments, row, 0u)];
        value *= (sum[quad_at(p.sum, row, cell.column)] - moment.x) * moment.y;
#endif
        total += value;
    }
    let index = quad_at(p.output, cell.row, cell.column);
    if ACCUMULATE { total += output[index]; }
    output[index] = zero_outside(total, cell.column, p.columns);
}
