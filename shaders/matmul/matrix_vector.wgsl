// Matmul for the few rows of a decoding step, where the time goes to reading B once. See
// contract.wgsl for the contract.
//
// Square tiles would leave most of a GPU idle here, so threads divide k as well. A workgroup owns
// TILE_ROWS × TILE_COLUMNS outputs. LANES threads share each four columns of them and take the vec4s
// of k in turn, so that neighbours read neighbouring weights. Their sums are added in a fixed order.
#include "matmul/operands.wgsl"
#set blocks = range(TILE_ROWS // 4)

const THREADS = TILE_COLUMNS / 4u * LANES;
const_assert TILE_ROWS <= LANES;

// Indexed [row][thread].
var<workgroup> partials: array<array<vec4f, THREADS>, TILE_ROWS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let lane = thread % LANES;
    let row = group.y * TILE_ROWS;
    let column = group.x * TILE_COLUMNS + thread / LANES * 4u;

#for i in blocks
    var sum_{{ i }} = Block();
#endfor
    for (var k = 4u * lane; k < p.k; k += 4u * LANES) {
        let weights = b_block(k, column);
#for i in blocks
        sum_{{ i }} = multiply_add(a_block(row + {{ 4 * i }}u, k), weights, sum_{{ i }});
#endfor
    }
#for i in range(TILE_ROWS)
    partials[{{ i }}][thread] = sum_{{ i // 4 }}[{{ i % 4 }}];
#endfor
    workgroupBarrier();

    // The first lanes each finish one row.
    if lane >= TILE_ROWS { return; }
    var total = vec4f();
    for (var other = 0u; other < LANES; other++) { total += partials[lane][thread - lane + other]; }
    store(row + lane, column, total);
}
