// Matmul on a GPU's matrix units, from f16 operands into f32 sums. See contract.wgsl for the contract.
//
// A workgroup owns TILE × TILE outputs, and each of SUBGROUPS subgroups a part of that, as fragments
// of SIDE × SIDE. Each round stages DEPTH of k from both operands in shared memory, with k innermost,
// the order in which the units load fastest. Operands that are f16 in memory are only copied, and
// others are rounded on the way. The matrix units read only shared memory, so they need no edge
// handling.
//
// As in shared_blocks.wgsl, the next round's operands are loaded before this round's arithmetic, and
// the last round of k is summed first, so that the loop has no edge mask.
//
// No subgroup size is assumed: the workgroup holds SUBGROUPS of the largest. Where the driver picks
// a smaller size the extra subgroups repeat the work of the first ones, and their sums are dropped,
// because naga allows no branch on the subgroup around a matrix operation.
enable wgpu_cooperative_matrix;
#include "matmul/operands.wgsl"
// Four subgroups of 32 would have too few registers for the sums of a 128 tile.
#set subgroups = 8 if TILE_ROWS == 128 and LARGEST_SUBGROUP == 32 else 4
#set part_rows = TILE_ROWS // 2
#set part_columns = TILE_COLUMNS // (subgroups // 2)
#set rows = range(part_rows // SIDE)
#set columns = range(part_columns // SIDE)
#set pairs = range(TILE_ROWS * DEPTH // 8 // (subgroups * LARGEST_SUBGROUP))
#set patch_columns = part_columns // 2 if subgroups == 4 else 16
#set patch_quads = range(4 * patch_columns // LARGEST_SUBGROUP)

const WRITES_D_BIAS = true;
const TAKES_BATCHES = true;

const SUBGROUPS = {{ subgroups }}u;
const THREADS = SUBGROUPS * LARGEST_SUBGROUP;
const TILE = TILE_ROWS;
const_assert TILE_COLUMNS == TILE && DEPTH == 32u;

alias Left = coop_mat{{ SIDE }}x{{ SIDE }}<f16, A>;
alias Right = coop_mat{{ SIDE }}x{{ SIDE }}<f16, B>;
alias Sum = coop_mat{{ SIDE }}x{{ SIDE }}<f32, C>;

// [row, k] and [column, k]. Padding each line by 16 bytes spreads them over the memory banks.
const STRIDE = DEPTH + 8u;
var<workgroup> a_tile: array<f16, TILE * STRIDE>;
var<workgroup> b_tile: array<f16, TILE * STRIDE>;

// A fragment's elements cannot be read, so each subgroup hands its sums to the epilogue through
// this, a patch of 16 rows at a time. The last place takes those of the extra subgroups, and is never
// read.
const PATCH_COLUMNS = {{ patch_columns }}u;
const PATCH = 16u * PATCH_COLUMNS;
var<workgroup> patches: array<f32, max((SUBGROUPS + 1u) * PATCH, DEPTH / 2u * TILE)>;

// Where a vec4 starts in a tile. Its `line` is a row of A or a column of B.
struct Place { k: u32, line: u32 }

// A thread stages vec4s in pairs that are neighbours along k, so that it writes whole words even
// where it transposes. Pairs are numbered so that neighbouring threads load 32 bytes or more in a run.
fn place_of(pair: u32, runs_along_k: bool) -> Place {
    if runs_along_k { return Place(pair % 4u * 8u, pair / 4u); }
    return Place(pair / 4u % 16u * 2u, pair / 64u * 16u + pair % 4u * 4u);
}

// How far along k a pair's second vec4 starts after its first.
const A_GAP = select(4u, 1u, TRANSPOSE_A);
const B_GAP = select(1u, 4u, TRANSPOSE_B);

#for operand, runs_along_k in [("a", not TRANSPOSE_A), ("b", TRANSPOSE_B)]
fn stage_{{ operand }}(place: Place, first: vec4<f16>, second: vec4<f16>) {
    let start = place.line * STRIDE + place.k;
  #for i in range(4)
    {{ operand }}_tile[start + {{ i }}u{{ "" if runs_along_k else " * STRIDE" }}] = first[{{ i }}];
    {{ operand }}_tile[start + {{ i }}u{{ " + 4u" if runs_along_k else " * STRIDE + 1u" }}] = second[{{ i }}];
  #endfor
}

#endfor
// The corner of a subgroup's part of the tile, as (column, row).
fn corner_of_part(subgroup: u32) -> vec2u {
    return vec2u(subgroup / 2u * {{ part_columns }}u, subgroup % 2u * {{ part_rows }}u);
}

// Finishes and writes the subgroups' patches, each at `corner` within its own part.
fn store_patches(corner: vec2u, thread: u32, is_inner_tile: bool) {
    workgroupBarrier();
#for q in patch_quads
    let first_{{ q }} = 4u * (thread + {{ q }}u * THREADS);
    let to_{{ q }} = corner + corner_of_part(first_{{ q }} / PATCH) + vec2u(first_{{ q }} % PATCH_COLUMNS, first_{{ q }} % PATCH / PATCH_COLUMNS);
    let products_{{ q }} = vec4f(patches[first_{{ q }}], patches[first_{{ q }} + 1u], patches[first_{{ q }} + 2u], patches[first_{{ q }} + 3u]);
#endfor
    // The next patches overwrite these.
    workgroupBarrier();
    if is_inner_tile {
        // With no branch between them, all these loads are in flight at once.
#for q in patch_quads
        let results_{{ q }} = apply_epilogue(products_{{ q }}, epilogue_inputs(to_{{ q }}.y, to_{{ q }}.x));
#endfor
#for q in patch_quads
        c[c_index(to_{{ q }}.y, to_{{ q }}.x)] = to_output(results_{{ q }});
#endfor
    } else {
#for q in patch_quads
        store(to_{{ q }}.y, to_{{ q }}.x, products_{{ q }});
#endfor
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    let corner = group.xy * TILE;
    let depths = claim_depths(group);
    let last_round = (depths.end - 1u) / DEPTH * DEPTH;
    let own = corner_of_part(subgroup % SUBGROUPS);
#for i in rows
  #for j in columns
    var sum_{{ i }}_{{ j }} = Sum();
  #endfor
#endfor

    // Copy the last round of k to shared memory, and compute the addresses of the first round.
#for q in pairs
    let a_place_{{ q }} = place_of(thread + {{ q }}u * THREADS, !TRANSPOSE_A);
    let b_place_{{ q }} = place_of(thread + {{ q }}u * THREADS, TRANSPOSE_B);
    let a_row_{{ q }} = corner.y + a_place_{{ q }}.line;
    let b_column_{{ q }} = corner.x + b_place_{{ q }}.line;
  #for h in range(2)
    let a_k_{{ q }}_{{ h }} = a_place_{{ q }}.k + {{ h }}u * A_GAP;
    let a_edge_{{ q }}_{{ h }} = a_quad(a_row_{{ q }}, last_round + a_k_{{ q }}_{{ h }});
    let a_first_{{ q }}_{{ h }} = a_index(a_row_{{ q }}, depths.first + a_k_{{ q }}_{{ h }});
    let b_k_{{ q }}_{{ h }} = b_place_{{ q }}.k + {{ h }}u * B_GAP;
    let b_edge_{{ q }}_{{ h }} = b_quad(last_round + b_k_{{ q }}_{{ h }}, b_column_{{ q }});
    let b_first_{{ q }}_{{ h }} = b_index(depths.first + b_k_{{ q }}_{{ h }}, b_column_{{ q }});
  #endfor
    stage_a(a_place_{{ q }}, to_f16(a_edge_{{ q }}_0), to_f16(a_edge_{{ q }}_1));
    stage_b(b_place_{{ q }}, to_f16(b_edge_{{ q }}_0), to_f16(b_edge_{{ q }}_1));
    var row_sums_{{ q }} = a_edge_{{ q }}_0 + a_edge_{{ q }}_1;
#endfor

    for (var k = depths.first; k <= last_round; k += DEPTH) {
        workgroupBarrier();
        let ahead = select(0u, k - depths.first, k < last_round);
#for q in pairs
  #for h in range(2)
        let a_loaded_{{ q }}_{{ h }} = a[a_first_{{ q }}_{{ h }} + a_step(ahead)];
        let b_loaded_{{ q }}_{{ h }} = b_packed(b_first_{{ q }}_{{ h }} + b_step(ahead));
  #endfor
#endfor

        for (var step = 0u; step < DEPTH; step += max(UNROLLED, SIDE)) {
#for s in range(0, UNROLLED, SIDE)
  #for j in columns
            let b_{{ s }}_{{ j }} = coopLoad<Right>(&b_tile[(own.x + {{ j }}u * SIDE) * STRIDE + step + {{ s }}u], STRIDE);
  #endfor
  #for i in rows
            let a_{{ s }}_{{ i }} = coopLoadT<Left>(&a_tile[(own.y + {{ i }}u * SIDE) * STRIDE + step + {{ s }}u], STRIDE);
    #for j in columns
            sum_{{ i }}_{{ j }} = coopMultiplyAdd(a_{{ s }}_{{ i }}, b_{{ s }}_{{ j }}, sum_{{ i }}_{{ j }});
    #endfor
  #endfor
#endfor
        }

        // What follows overwrites tiles that slower subgroups may still be reading.
        workgroupBarrier();
#for q in pairs
  #if F16_INPUT
        stage_a(a_place_{{ q }}, a_loaded_{{ q }}_0, a_loaded_{{ q }}_1);
  #else
        stage_a(a_place_{{ q }}, to_f16(a_loaded_{{ q }}_0), to_f16(a_loaded_{{ q }}_1));
  #endif
  #if WEIGHT_FORMAT == 1
        stage_b(b_place_{{ q }}, b_loaded_{{ q }}_0, b_loaded_{{ q }}_1);
  #else
        stage_b(b_place_{{ q }}, to_f16(b_unpack(b_loaded_{{ q }}_0)), to_f16(b_unpack(b_loaded_{{ q }}_1)));
  #endif
  #for h in range(2)
        row_sums_{{ q }} = fma(vec4f(a_loaded_{{ q }}_{{ h }}), vec4f(f32(k < last_round)), row_sums_{{ q }});
  #endfor
#endfor
    }

    let is_inner_tile = corner.y + TILE <= p.m && corner.x + TILE <= p.n;
    // naga can fail on a `coopStore` whose operands are computed in the call.
    let own_patch = min(subgroup, SUBGROUPS) * PATCH;
#for top in range(0, part_rows, 16)
  #for left in range(0, part_columns, patch_columns)
    #for down in range(0, 16, SIDE)
      #for across in range(0, patch_columns, SIDE)
    {
        let fragment = sum_{{ (top + down) // SIDE }}_{{ (left + across) // SIDE }};
        let destination = &patches[own_patch + {{ down }}u * PATCH_COLUMNS + {{ across }}u];
        coopStoreT(fragment, destination, PATCH_COLUMNS);
    }
      #endfor
    #endfor
    store_patches(corner + vec2u({{ left }}u, {{ top }}u), thread, is_inner_tile);
  #endfor
#endfor

#if D_BIAS
    // Every workgroup along a row of tiles has these sums, and only the first one writes them. They
    // are gathered in `patches`, as [pair of k, row].
  #for q in pairs
    #for i in range(4)
    patches[a_place_{{ q }}.k / 2u * TILE + a_place_{{ q }}.line + {{ i }}u] = row_sums_{{ q }}[{{ i }}];
    #endfor
  #endfor
    workgroupBarrier();
    for (var line = thread; line < TILE && group.x == 0u; line += THREADS) {
        var total = 0.0;
        for (var pair = 0u; pair < DEPTH / 2u; pair++) { total += patches[pair * TILE + line]; }
        add_to_d_bias(corner.y + line, total);
    }
#endif
}
