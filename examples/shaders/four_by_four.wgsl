// @replaces matmul/register_tile.wgsl in matmul=register_tile
//
// A small matmul variant. `wgformer shaders matmul --starter register_tile` shows the contract, and
// the file that is included here.
//
//     wgformer bench matmul --shader examples/shaders/four_by_four.wgsl
//
// A thread owns 4 × 4 outputs and keeps them in registers, so each value that it loads is used four
// times, where the naive shader uses it once.
#include "matmul/operands.wgsl"

// The outputs that a workgroup owns. `bench` reads these two lines to size the grid.
const TILE_ROWS = 32u;
const TILE_COLUMNS = 32u;

@compute @workgroup_size(TILE_COLUMNS / 4u, TILE_ROWS / 4u)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let row = 4u * thread.y;
    let column = 4u * thread.x;
    var sum = Block();
    for (var k = 0u; k < p.k; k += 4u) {
        sum = multiply_add(a_block(row, k), b_block(k, column), sum);
    }
    store_block(row, column, sum);
}
