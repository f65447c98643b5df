// Matmul through shared tiles and register blocks, the layout that suits GPUs. See contract.wgsl
// for the contract.
//
// A workgroup owns TILE_ROWS × TILE_COLUMNS outputs and a thread THREAD_ROWS × THREAD_COLUMNS.
// For each DEPTH of k, the workgroup stages both operands in shared memory with k outermost. A
// thread then adds one outer product per k, from a few quads that each feed many multiply-adds.
// Its 4×4 blocks lie a whole row of threads apart, so neighbours touch neighbouring quads.
//
// The next round's operands are fetched into registers before this round's arithmetic, which hides
// the wait for memory. With two BUFFERS the rounds take turns in them, and need one barrier each.
#include "matmul/operands.wgsl"
#set rows = range(THREAD_ROWS // 4)
#set columns = range(THREAD_COLUMNS // 4)
#set threads = TILE_ROWS * TILE_COLUMNS // (THREAD_ROWS * THREAD_COLUMNS)
#set fetches = range(((TILE_ROWS + TILE_COLUMNS) * DEPTH // 16 + threads - 1) // threads)

const ACROSS = TILE_COLUMNS / THREAD_COLUMNS;
const DOWN = TILE_ROWS / THREAD_ROWS;
// A round's operands are numbered in 4×4 blocks, A's first.
const A_BLOCKS = TILE_ROWS * DEPTH / 16u;
const BLOCKS = A_BLOCKS + TILE_COLUMNS * DEPTH / 16u;

// Indexed [k][quad of rows or columns]. The extra quad spreads writes over the memory banks.
var<workgroup> a_tile: array<array<Operand, TILE_ROWS / 4u + 1u>, BUFFERS * DEPTH>;
var<workgroup> b_tile: array<array<Operand, TILE_COLUMNS / 4u + 1u>, BUFFERS * DEPTH>;

// Where a block lies in its tile, as (k, quad). Numbers run the way memory does.
fn place(block: u32) -> vec2u {
    let is_a = block < A_BLOCKS;
    let number = select(block - A_BLOCKS, block, is_a);
    if select(TRANSPOSE_B, !TRANSPOSE_A, is_a) { return vec2u(number % (DEPTH / 4u) * 4u, number / (DEPTH / 4u)); }
    let quads = select(TILE_COLUMNS, TILE_ROWS, is_a) / 4u;
    return vec2u(number / quads * 4u, number % quads);
}

// A block of the round at k, with a row for each k.
fn fetch(corner: vec2u, k: u32, block: u32) -> Block {
    let to = place(block);
    if block < A_BLOCKS { return transpose(a_block(corner.y + 4u * to.y, k + to.x)); }
    if block < BLOCKS { return b_block(k + to.x, corner.x + 4u * to.y); }
    return Block();
}

fn stage(first_line: u32, block: u32, fetched: Block) {
    let to = place(block) + vec2u(first_line, 0u);
    if block < A_BLOCKS {
#for i in range(4)
        a_tile[to.x + {{ i }}u][to.y] = operand(fetched[{{ i }}]);
#endfor
    } else if block < BLOCKS {
#for i in range(4)
        b_tile[to.x + {{ i }}u][to.y] = operand(fetched[{{ i }}]);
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
    let depths = claim_depths(group);
    let x = thread % ACROSS;
    let y = thread / ACROSS;
#for i in rows
  #for j in columns
    var sum_{{ i }}_{{ j }} = Block();
  #endfor
#endfor
#for f in fetches
    var fetched_{{ f }} = fetch(corner, depths.first, thread + {{ f * threads }}u);
#endfor

    for (var k = depths.first; k < depths.end; k += DEPTH) {
        let first_line = k % (BUFFERS * DEPTH);
#for f in fetches
        stage(first_line, thread + {{ f * threads }}u, fetched_{{ f }});
#endfor
        workgroupBarrier();
        if k + DEPTH < depths.end {
#for f in fetches
            fetched_{{ f }} = fetch(corner, k + DEPTH, thread + {{ f * threads }}u);
#endfor
        }
        for (var step = 0u; step < DEPTH; step++) {
#for j in columns
            let b_{{ j }} = vec4f(b_tile[first_line + step][x + {{ j }}u * ACROSS]);
#endfor
#for i in rows
            let a_{{ i }} = vec4f(a_tile[first_line + step][y + {{ i }}u * DOWN]);
  #for j in columns
            sum_{{ i }}_{{ j }} = add_outer_product(a_{{ i }}, b_{{ j }}, sum_{{ i }}_{{ j }});
  #endfor
#endfor
        }
        // With one buffer, the next round overwrites what slower threads may still be reading. With
        // two that is the round after, and the next round's barrier stands between.
        if BUFFERS == 1u { workgroupBarrier(); }
    }

#for i in rows
  #for j in columns
    store_block(corner.y + 4u * (y + {{ i }}u * DOWN), corner.x + 4u * (x + {{ j }}u * ACROSS), sum_{{ i }}_{{ j }});
  #endfor
#endfor
}
