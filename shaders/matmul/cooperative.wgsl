// Matmul on a GPU's matrix units, from f16 operands into f32 sums. See contract.wgsl for the contract.
//
// A workgroup owns a square of outputs, and four of its subgroups each own a quarter of that, as
// fragments of SIDE × SIDE. For each DEPTH of k, all threads round both operands to f16 and stage
// them as they lie in memory, with zeros past the edge of k. The matrix units load fragments in
// either order, so nothing is transposed by hand, and they never touch a buffer's edge.
//
// No subgroup size is assumed: the workgroup holds four of the largest. Where the driver picks a
// smaller size the extra subgroups repeat the work of the first four, and their sums are dropped,
// because naga allows no branch on the subgroup around a matrix operation.
enable wgpu_cooperative_matrix;
#include "matmul/operands.wgsl"
#set fragments = range(TILE_ROWS // 2 // SIDE)

const THREADS = 4u * LARGEST_SUBGROUP;
const TILE = TILE_ROWS;
const_assert TILE_COLUMNS == TILE;

alias Left = coop_mat{{ SIDE }}x{{ SIDE }}<f16, A>;
alias Right = coop_mat{{ SIDE }}x{{ SIDE }}<f16, B>;
alias Sum = coop_mat{{ SIDE }}x{{ SIDE }}<f32, C>;

// The length of a tile's lines. Padding each by 16 bytes spreads them over the memory banks.
const A_LINE = select(DEPTH, TILE, TRANSPOSE_A);
const B_LINE = select(TILE, DEPTH, TRANSPOSE_B);
const A_STRIDE = A_LINE + 8u;
const B_STRIDE = B_LINE + 8u;

var<workgroup> a_tile: array<f16, TILE * DEPTH / A_LINE * A_STRIDE>;
var<workgroup> b_tile: array<f16, TILE * DEPTH / B_LINE * B_STRIDE>;
// A fragment's elements cannot be read, so each quarter hands its sums to the epilogue through this.
// The fifth place takes those of the extra subgroups, and is never read.
var<workgroup> finished: array<f32, 5u * SIDE * SIDE>;

// Copies the quad of each operand that starts this far into its tile.
fn stage(corner: vec2u, k: u32, element: u32) {
    let in_a = vec2u(element / A_LINE, element % A_LINE);
    let in_b = vec2u(element / B_LINE, element % B_LINE);
    let a_from = select(in_a, in_a.yx, TRANSPOSE_A); // row, k
    let b_from = select(in_b, in_b.yx, TRANSPOSE_B); // k, column
    let from_a = operand(a_quad(corner.y + a_from.x, k + a_from.y));
    let from_b = operand(b_quad(k + b_from.x, corner.x + b_from.y));
#for i in range(4)
    a_tile[in_a.x * A_STRIDE + in_a.y + {{ i }}u] = from_a[{{ i }}];
    b_tile[in_b.x * B_STRIDE + in_b.y + {{ i }}u] = from_b[{{ i }}];
#endfor
}

// As (column, row).
fn corner_of_quarter(quarter: u32) -> vec2u {
    return vec2u(quarter % 2u, quarter / 2u) * (TILE / 2u);
}

// Stores the four fragments in `finished`, each at `corner` within its own quarter.
fn store_finished(corner: vec2u, thread: u32) {
    workgroupBarrier();
    for (var i = 4u * thread; i < 4u * SIDE * SIDE; i += 4u * THREADS) {
        let to = corner + corner_of_quarter(i / (SIDE * SIDE)) + vec2u(i % SIDE, i / SIDE % SIDE);
        store(to.y, to.x, vec4f(finished[i], finished[i + 1u], finished[i + 2u], finished[i + 3u]));
    }
    // The next fragments overwrite these.
    workgroupBarrier();
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    let corner = group.xy * TILE;
    let depths = claim_depths(group);
    let own = corner_of_quarter(subgroup % 4u);
#for i in fragments
  #for j in fragments
    var sum_{{ i }}_{{ j }} = Sum();
  #endfor
#endfor

    for (var k = depths.first; k < depths.end; k += DEPTH) {
        for (var element = 4u * thread; element < TILE * DEPTH; element += 4u * THREADS) {
            stage(corner, k, element);
        }
        workgroupBarrier();
        for (var step = 0u; step < DEPTH; step += SIDE) {
#for j in fragments
            let column_{{ j }} = own.x + {{ j }}u * SIDE;
  #if TRANSPOSE_B
            let b_{{ j }} = coopLoad<Right>(&b_tile[column_{{ j }} * B_STRIDE + step], B_STRIDE);
  #else
            let b_{{ j }} = coopLoadT<Right>(&b_tile[step * B_STRIDE + column_{{ j }}], B_STRIDE);
  #endif
#endfor
#for i in fragments
            let row_{{ i }} = own.y + {{ i }}u * SIDE;
  #if TRANSPOSE_A
            let a_{{ i }} = coopLoad<Left>(&a_tile[step * A_STRIDE + row_{{ i }}], A_STRIDE);
  #else
            let a_{{ i }} = coopLoadT<Left>(&a_tile[row_{{ i }} * A_STRIDE + step], A_STRIDE);
  #endif
  #for j in fragments
            sum_{{ i }}_{{ j }} = coopMultiplyAdd(a_{{ i }}, b_{{ j }}, sum_{{ i }}_{{ j }});
  #endfor
#endfor
        }
        // The next round overwrites tiles that slower subgroups may still be reading.
        workgroupBarrier();
    }

    // naga can fail on a `coopStore` whose operands are computed in the call.
    let slot = &finished[min(subgroup, 4u) * SIDE * SIDE];
#for i in fragments
  #for j in fragments
    let done_{{ i }}_{{ j }} = sum_{{ i }}_{{ j }};
    coopStoreT(done_{{ i }}_{{ j }}, slot, SIDE);
    store_finished(corner + vec2u({{ j }}u, {{ i }}u) * SIDE, thread);
  #endfor
#endfor
}
