// Multiplies and adds in registers, to measure the peak of f32 arithmetic. A thread owns one vec4 of
// [rows, columns], and takes two chains through ROUNDS × UNROLLED steps of x = x · factor + input.
// Its eight independent sums keep a pipelined unit full.
#include "common/cells.wgsl"

struct Parameters { input: View, output: View, rows: u32, columns: u32, factor: f32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let value = input[quad_at(p.input, cell.row, cell.column)];
    var first = value;
    var second = -value;
    for (var round = 0u; round < ROUNDS; round++) {
#for _ in range(UNROLLED)
        first = fma(first, vec4f(p.factor), value);
        second = fma(second, vec4f(p.factor), value);
#endfor
    }
    output[quad_at(p.output, cell.row, cell.column)] = first + second;
}
