// Matmul for the few rows of a decoding step, where the time goes to reading B once. See
// contract.wgsl for the contract.
//
// Square tiles would leave most of a GPU idle here, so threads divide k as well. A workgroup owns
// 4 × TILE_COLUMNS outputs. LANES threads share each 4×4 block of them and take its quads of k in
// turn, so that neighbours read neighbouring weights. Their sums are added in a fixed order.
#include "matmul/operands.wgsl"

const THREADS = TILE_COLUMNS / 4u * LANES;
const_assert TILE_ROWS == 4u;

// Indexed [row][thread].
var<workgroup> partials: array<array<vec4f, THREADS>, 4>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let lane = thread % LANES;
    let row = group.y * TILE_ROWS;
    let column = group.x * TILE_COLUMNS + thread / LANES * 4u;

    var sum = Block();
    for (var k = 4u * lane; k < p.k; k += 4u * LANES) {
        sum = multiply_add(a_block(row, k), b_block(k, column), sum);
    }
#for i in range(4)
    partials[{{ i }}][thread] = sum[{{ i }}];
#endfor
    workgroupBarrier();

    // The block's first four lanes each finish one of its rows.
    if lane >= 4u { return; }
    var total = vec4f();
    for (var other = 0u; other < LANES; other++) { total += partials[lane][thread - lane + other]; }
    store(row + lane, column, total);
}
