// Matmul through square tiles in shared memory. See contract.wgsl for the contract.
//
// A workgroup owns TILE × TILE outputs and a thread one vec4 of them. For each TILE of k, the
// workgroup copies a tile of A and one of B to shared memory, a vec4 of each per thread. So each
// element comes from memory once per workgroup, where naive.wgsl fetches it once per output.
#include "matmul/operands.wgsl"

const TILE = TILE_ROWS;
const_assert TILE_COLUMNS == TILE;

// Both are indexed [k][row or column]. The extra word spreads a column over the memory banks.
var<workgroup> a_tile: array<array<f32, TILE + 1u>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE + 1u>, TILE>;

// Copies the vec4s at (line, first) of the tiles as they lie in memory.
fn stage(corner: vec2u, k: u32, line: u32, first: u32) {
    let a_from = select(vec2u(line, first), vec2u(first, line), TRANSPOSE_A); // row, k
    let b_from = select(vec2u(first, line), vec2u(line, first), TRANSPOSE_B); // column, k
    let from_a = a_quad(corner.y + a_from.x, k + a_from.y);
    let from_b = b_quad(k + b_from.y, corner.x + b_from.x);
#for i in range(4)
    if TRANSPOSE_A { a_tile[line][first + {{ i }}u] = from_a[{{ i }}]; } else { a_tile[first + {{ i }}u][line] = from_a[{{ i }}]; }
    if TRANSPOSE_B { b_tile[first + {{ i }}u][line] = from_b[{{ i }}]; } else { b_tile[line][first + {{ i }}u] = from_b[{{ i }}]; }
#endfor
}

@compute @workgroup_size(TILE / 4u, TILE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let corner = group.xy * TILE;
    let row = thread.y;
    let column = 4u * thread.x;
    var sum = vec4f();
    for (var k = 0u; k < p.k; k += TILE) {
        stage(corner, k, row, column);
        workgroupBarrier();
        for (var i = 0u; i < TILE; i++) {
            let from_b = vec4f(b_tile[i][column], b_tile[i][column + 1u], b_tile[i][column + 2u], b_tile[i][column + 3u]);
            sum = fma(vec4f(a_tile[i][row]), from_b, sum);
        }
        // The next round overwrites tiles that slower threads may still be reading.
        workgroupBarrier();
    }
    store(corner.y + row, corner.x + column, sum);
}
