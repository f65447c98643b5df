// For elementwise shaders, in which each thread handles one vec4 of a matrix, in memory order.
#include "common/views.wgsl"

struct Cell { row: u32, column: u32 }

fn quad_cell(group: vec3u, thread: u32, columns: u32) -> Cell {
    let number = group_number(group) * THREADS + thread;
    return Cell(number / quads_in(columns), number % quads_in(columns) * 4u);
}
