// Matmul through shared tiles and register blocks, the layout that suits GPUs. See contract.wgsl
// for the contract.
//
// A workgroup owns TILE_ROWS × TILE_COLUMNS outputs and a thread THREAD_ROWS × THREAD_COLUMNS.
// For each DEPTH of k, the workgroup stages both operands in shared memory with k outermost. A
// thread then adds one outer product per k, from a few quads that each feed many multiply-adds.
// Its 4×4 blocks lie a whole row of threads apart, so neighbours touch neighbouring quads.
#include "matmul/operands.wgsl"
#set rows = range(THREAD_ROWS // 4)
#set columns = range(THREAD_COLUMNS // 4)

const ACROSS = TILE_COLUMNS / THREAD_COLUMNS;
const DOWN = TILE_ROWS / THREAD_ROWS;
const A_BLOCKS = TILE_ROWS * DEPTH / 16u;
const B_BLOCKS = TILE_COLUMNS * DEPTH / 16u;

// Indexed [k][quad of rows or columns]. The extra quad spreads writes over the memory banks.
var<workgroup> a_tile: array<array<vec4f, TILE_ROWS / 4u + 1u>, DEPTH>;
var<workgroup> b_tile: array<array<vec4f, TILE_COLUMNS / 4u + 1u>, DEPTH>;

// Where a numbered block lies in its tile, as (k, quad). Numbers run the way memory does.
fn place(block: u32, quads: u32, along_k: bool) -> vec2u {
    if along_k { return vec2u(block % (DEPTH / 4u) * 4u, block / (DEPTH / 4u)); }
    return vec2u(block / quads * 4u, block % quads);
}

fn stage(corner: vec2u, k: u32, block: u32) {
    if block < A_BLOCKS {
        let to = place(block, TILE_ROWS / 4u, !TRANSPOSE_A);
        let by_k = transpose(a_block(corner.y + 4u * to.y, k + to.x));
#for i in range(4)
        a_tile[to.x + {{ i }}u][to.y] = by_k[{{ i }}];
#endfor
    } else {
        let to = place(block - A_BLOCKS, TILE_COLUMNS / 4u, TRANSPOSE_B);
        let by_k = b_block(k + to.x, corner.x + 4u * to.y);
#for i in range(4)
        b_tile[to.x + {{ i }}u][to.y] = by_k[{{ i }}];
#endfor
    }
}

fn add_outer_product(left: vec4f, right: vec4f, total: Block) -> Block {
    return Block(
        fma(vec4f(left.x), right, total[0]),
        fma(vec4f(left.y), right, total[1]),
        fma(vec4f(left.z), right, total[2]),
        fma(vec4f(left.w), right, total[3]),
    );
}

@compute @workgroup_size(ACROSS * DOWN)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let corner = group.xy * vec2u(TILE_COLUMNS, TILE_ROWS);
    let x = thread % ACROSS;
    let y = thread / ACROSS;
#for i in rows
  #for j in columns
    var sum_{{ i }}_{{ j }} = Block();
  #endfor
#endfor

    for (var k = 0u; k < p.k; k += DEPTH) {
        for (var block = thread; block < A_BLOCKS + B_BLOCKS; block += ACROSS * DOWN) {
            stage(corner, k, block);
        }
        workgroupBarrier();
        for (var step = 0u; step < DEPTH; step++) {
#for j in columns
            let b_{{ j }} = b_tile[step][x + {{ j }}u * ACROSS];
#endfor
#for i in rows
            let a_{{ i }} = a_tile[step][y + {{ i }}u * DOWN];
  #for j in columns
            sum_{{ i }}_{{ j }} = add_outer_product(a_{{ i }}, b_{{ j }}, sum_{{ i }}_{{ j }});
  #endfor
#endfor
        }
        // The next round overwrites tiles that slower threads may still be reading.
        workgroupBarrier();
    }

#for i in rows
  #for j in columns
    store_block(corner.y + 4u * (y + {{ i }}u * DOWN), corner.x + 4u * (x + {{ j }}u * ACROSS), sum_{{ i }}_{{ j }});
  #endfor
#endfor
}
