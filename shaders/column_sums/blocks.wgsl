// Sums the columns of [rows, columns] over blocks of `block_rows` rows, into one output row a block.
//
// Run twice, first on short blocks to keep a GPU busy and then on one block of their sums, it gives
// the total in a fixed order. A thread owns one vec4 of the output.
#include "common/cells.wgsl"

struct Parameters { values: View, output: View, rows: u32, columns: u32, block_rows: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> values: array<vec4<Input>>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    let first = cell.row * p.block_rows;
    if first >= p.rows { return; }

    var total = vec4f();
    for (var row = first; row < min(first + p.block_rows, p.rows); row++) {
        total += vec4f(values[quad_at(p.values, row, cell.column)]);
    }
    let index = quad_at(p.output, cell.row, cell.column);
    if ACCUMULATE { total += output[index]; }
    output[index] = zero_outside(total, cell.column, p.columns);
}
