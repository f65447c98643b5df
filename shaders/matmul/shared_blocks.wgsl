// Matmul through shared tiles and register blocks, the layout that suits GPUs. See contract.wgsl
// for the contract.
//
// A workgroup owns TILE_ROWS × TILE_COLUMNS outputs and a thread THREAD_ROWS × THREAD_COLUMNS. Each
// round stages DEPTH of k from both operands in shared memory, with k outermost. A thread then adds
// one outer product per k, from a few vec4s that each feed many multiply-adds. Its 4×4 blocks lie a
// whole row of threads apart, so neighbours touch neighbouring vec4s.
//
// The next round's operands are loaded into registers before this round's arithmetic, and nothing
// looks at them until after it, which hides the wait for memory. So the loop can have no edge mask:
// the last round of k, the only one that may be short, is summed first.
#include "matmul/operands.wgsl"
#set rows = range(THREAD_ROWS // 4)
#set columns = range(THREAD_COLUMNS // 4)
#set threads = TILE_ROWS * TILE_COLUMNS // (THREAD_ROWS * THREAD_COLUMNS)
#set a_quads = range(TILE_ROWS * DEPTH // 4 // threads)
#set b_quads = range(TILE_COLUMNS * DEPTH // 4 // threads)

const WRITES_D_BIAS = true;
const TAKES_BATCHES = true;

const ACROSS = TILE_COLUMNS / THREAD_COLUMNS;
const DOWN = TILE_ROWS / THREAD_ROWS;
const THREADS = ACROSS * DOWN;
const_assert THREADS % (TILE_ROWS / 4u) == 0u;

// [k, row] and [k, column]. The padding spreads a transposing write over the memory banks, and the
// arrays are flat because Mesa trims the padding off nested ones.
const A_STRIDE = TILE_ROWS + 4u;
const B_STRIDE = TILE_COLUMNS + 4u;
var<workgroup> a_tile: array<f32, DEPTH * A_STRIDE>;
var<workgroup> b_tile: array<f32, DEPTH * B_STRIDE>;

// Where a vec4 starts in a tile. Its `line` is a row of A or a column of B.
struct Place { k: u32, line: u32 }

// Vec4s are numbered the way that memory runs, so that neighbouring threads load neighbours.
fn place_of(quad: u32, lines: u32, runs_along_k: bool) -> Place {
    if runs_along_k { return Place(quad % (DEPTH / 4u) * 4u, quad / (DEPTH / 4u)); }
    return Place(quad / (lines / 4u), quad % (lines / 4u) * 4u);
}

fn stage_a(place: Place, quad: vec4f) {
#for i in range(4)
    a_tile[place.k * A_STRIDE + place.line + {{ i }}u * select(A_STRIDE, 1u, TRANSPOSE_A)] = quad[{{ i }}];
#endfor
}

fn stage_b(place: Place, quad: vec4f) {
#for i in range(4)
    b_tile[place.k * B_STRIDE + place.line + {{ i }}u * select(1u, B_STRIDE, TRANSPOSE_B)] = quad[{{ i }}];
#endfor
}

fn staged_a(k: u32, row: u32) -> vec4f {
    let first = k * A_STRIDE + row;
    return vec4f(a_tile[first], a_tile[first + 1u], a_tile[first + 2u], a_tile[first + 3u]);
}

fn staged_b(k: u32, column: u32) -> vec4f {
    let first = k * B_STRIDE + column;
    return vec4f(b_tile[first], b_tile[first + 1u], b_tile[first + 2u], b_tile[first + 3u]);
}

fn add_outer_product(left: vec4f, right: vec4f, total: Block) -> Block {
    return Block(
        fma(vec4f(left.x), right, total[0]),
        fma(vec4f(left.y), right, total[1]),
        fma(vec4f(left.z), right, total[2]),
        fma(vec4f(left.w), right, total[3]),
    );
}

// Applies the epilogue to a block that lies wholly inside C.
fn finish_block(row: u32, column: u32, products: Block) -> Block {
    return Block({% for i in range(4) %}apply_epilogue(products[{{ i }}], epilogue_inputs(row + {{ i }}u, column)), {% endfor %});
}

fn write_inner_block(row: u32, column: u32, results: Block) {
#for i in range(4)
    c[c_index(row + {{ i }}u, column)] = to_output(results[{{ i }}]);
#endfor
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first_row = group.y * TILE_ROWS;
    let first_column = group.x * TILE_COLUMNS;
    let depths = claim_depths(group);
    let last_round = (depths.end - 1u) / DEPTH * DEPTH;
    // The corner of this thread's first block, within the tile.
    let row = thread / ACROSS * 4u;
    let column = thread % ACROSS * 4u;
#for i in rows
  #for j in columns
    var sum_{{ i }}_{{ j }} = Block();
  #endfor
#endfor
    // With D_BIAS, all of a thread's vec4s of A are of the same four rows.
    var row_sums = vec4f();

    // Copy the last round of k to shared memory, and compute the addresses of the first round.
#for q in a_quads
    let a_place_{{ q }} = place_of(thread + {{ q }}u * THREADS, TILE_ROWS, !TRANSPOSE_A);
    let a_edge_{{ q }} = a_quad(first_row + a_place_{{ q }}.line, last_round + a_place_{{ q }}.k);
    stage_a(a_place_{{ q }}, a_edge_{{ q }});
    row_sums += a_edge_{{ q }};
    let a_first_{{ q }} = a_index(first_row + a_place_{{ q }}.line, depths.first + a_place_{{ q }}.k);
#endfor
#for q in b_quads
    let b_place_{{ q }} = place_of(thread + {{ q }}u * THREADS, TILE_COLUMNS, TRANSPOSE_B);
    stage_b(b_place_{{ q }}, b_quad(last_round + b_place_{{ q }}.k, first_column + b_place_{{ q }}.line));
    let b_first_{{ q }} = b_index(depths.first + b_place_{{ q }}.k, first_column + b_place_{{ q }}.line);
#endfor

    // Each iteration multiplies the round that is in shared memory, and loads the round at k. The
    // last iteration loads the first round again and discards it, because a branch would make
    // compilers delay the loads.
    for (var k = depths.first; k <= last_round; k += DEPTH) {
        workgroupBarrier();
        let ahead = select(0u, k - depths.first, k < last_round);
#for q in a_quads
        let a_loaded_{{ q }} = a[a_first_{{ q }} + a_step(ahead)];
#endfor
#for q in b_quads
        let b_loaded_{{ q }} = b_packed(b_first_{{ q }} + b_step(ahead));
#endfor

        for (var step = 0u; step < DEPTH; step += UNROLLED) {
#for s in range(UNROLLED)
  #for j in columns
            let b_{{ s }}_{{ j }} = staged_b(step + {{ s }}u, column + {{ 4 * j }}u * ACROSS);
  #endfor
  #for i in rows
            let a_{{ s }}_{{ i }} = staged_a(step + {{ s }}u, row + {{ 4 * i }}u * DOWN);
    #for j in columns
            sum_{{ i }}_{{ j }} = add_outer_product(a_{{ s }}_{{ i }}, b_{{ s }}_{{ j }}, sum_{{ i }}_{{ j }});
    #endfor
  #endfor
#endfor
        }

        // What follows overwrites tiles that slower threads may still be reading.
        workgroupBarrier();
#for q in a_quads
        stage_a(a_place_{{ q }}, vec4f(a_loaded_{{ q }}));
        row_sums = fma(vec4f(a_loaded_{{ q }}), vec4f(f32(k < last_round)), row_sums);
#endfor
#for q in b_quads
        stage_b(b_place_{{ q }}, b_unpack(b_loaded_{{ q }}));
#endfor
    }

    let is_inner_tile = first_row + TILE_ROWS <= p.m && first_column + TILE_COLUMNS <= p.n;
#for i in rows
    let row_{{ i }} = first_row + row + {{ 4 * i }}u * DOWN;
#endfor
#for j in columns
    let column_{{ j }} = first_column + column + {{ 4 * j }}u * ACROSS;
#endfor
    if is_inner_tile {
        // With no branch between them, the loads for a whole row of blocks are in flight at once.
#for i in rows
  #for j in columns
        let finished_{{ i }}_{{ j }} = finish_block(row_{{ i }}, column_{{ j }}, sum_{{ i }}_{{ j }});
  #endfor
  #for j in columns
        write_inner_block(row_{{ i }}, column_{{ j }}, finished_{{ i }}_{{ j }});
  #endfor
#endfor
    } else {
#for i in rows
  #for j in columns
        store_block(row_{{ i }}, column_{{ j }}, sum_{{ i }}_{{ j }});
  #endfor
#endfor
    }

#if D_BIAS
    // Every workgroup along a row of tiles has these sums, and only the first one writes them.
    workgroupBarrier();
    stage_a(a_place_0, row_sums);
    workgroupBarrier();
    for (var line = thread; line < TILE_ROWS && group.x == 0u; line += THREADS) {
        var total = 0.0;
        for (var k = 0u; k < THREADS / (TILE_ROWS / 4u); k++) { total += a_tile[k * A_STRIDE + line]; }
        add_to_d_bias(first_row + line, total);
    }
#endif
}
