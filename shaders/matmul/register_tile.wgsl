// Matmul from registers alone, the fastest on software adapters. See contract.wgsl for the contract.
//
// A thread owns TILE_ROWS × THREAD_COLUMNS outputs, and a workgroup's threads stand side by side.
// There is no shared memory and no barrier, which a processor has to emulate. A software adapter
// runs threads as SIMD lanes, where a load is cheap if all lanes share its address and a slow
// gather otherwise. Here every load of A is shared, and each gather of B serves TILE_ROWS rows.
#include "matmul/operands.wgsl"
#set rows = range(TILE_ROWS // 4)
#set columns = range(THREAD_COLUMNS // 4)

const WRITES_D_BIAS = true;
const STOPS_AT_K = true;

@compute @workgroup_size(TILE_COLUMNS / THREAD_COLUMNS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.y * TILE_ROWS;
    let column = group.x * TILE_COLUMNS + thread * THREAD_COLUMNS;
#for i in rows
  #for j in columns
    var sum_{{ i }}_{{ j }} = Block();
  #endfor
#endfor

    for (var k = 0u; k < p.k; k += 4u) {
#for j in columns
        let b_{{ j }} = b_block(k, column + {{ 4 * j }}u);
#endfor
#for i in rows
        let a_{{ i }} = a_block(row + {{ 4 * i }}u, k);
  #for j in columns
        sum_{{ i }}_{{ j }} = multiply_add(a_{{ i }}, b_{{ j }}, sum_{{ i }}_{{ j }});
  #endfor
#endfor
    }

#for i in rows
  #for j in columns
    store_block(row + {{ 4 * i }}u, column + {{ 4 * j }}u, sum_{{ i }}_{{ j }});
  #endfor
#endfor

#if D_BIAS
    // In the loop above, every thread of every workgroup would compute these same sums.
    if group.x > 0u || thread >= TILE_ROWS / 4u { return; }
    var row_sums = vec4f();
    for (var k = 0u; k < p.k; k++) { row_sums += a_quad(row + 4u * thread, k); }
  #for i in range(4)
    add_to_d_bias(row + 4u * thread + {{ i }}u, row_sums[{{ i }}]);
  #endfor
#endif
}
