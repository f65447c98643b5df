//! The sizes of `attention/tiled/tile.wgsl`, which follow from a variant and the head's width.

use crate::kernels::Launch;

/// The 16 KiB of shared memory that every adapter has.
const MAX_SCRATCH_QUADS: usize = 1024;
/// The vec4s of each of its four rows that a thread may sum. More spill on Apple's GPUs, which give
/// a thread 128 registers.
const MAX_SUMMED_QUADS: usize = 2;
/// A tile with fewer would share too little of what it loads.
const MIN_TILE_ROWS: usize = 16;
/// Eight vec4s are a cache line.
const LINE_QUADS: usize = 8;

/// Adds the tile sizes to a launch that has `THREADS`, `LANE_OTHERS` and `HEAD_WIDTH`. Its shader
/// sums this many `results`.
pub(super) fn with_sizes(launch: Launch, results: usize) -> Launch {
    let head_quads = launch.number("HEAD_WIDTH").div_ceil(4);

    // A wider head takes more lanes, and so a tile has fewer rows and a block has more. The widest
    // take more threads than the variant has, and spread its pairs over them.
    let lanes = (results * head_quads).div_ceil(MAX_SUMMED_QUADS);
    let lanes = lanes.next_power_of_two().max(LINE_QUADS);
    let lane_quads = head_quads.div_ceil(lanes);
    let threads = launch.number("THREADS").max(lanes * MIN_TILE_ROWS / 4);
    let lane_others = (launch.number("LANE_OTHERS") * launch.number("THREADS")).div_ceil(threads);
    let tile_rows = 4 * threads / lanes;
    let block = lanes * lane_others;

    // The less shared memory a thread takes, the more threads run at once.
    let budget = MAX_SCRATCH_QUADS.min(threads * LINE_QUADS);
    let for_products = |quads: usize| (tile_rows + block) * (quads | 1);
    let max_quads = if for_products(LINE_QUADS) <= budget { LINE_QUADS } else { LINE_QUADS / 2 };
    let staged_quads = head_quads.div_ceil(head_quads.div_ceil(max_quads));
    let for_sums = |terms: usize| threads * lane_others + terms * lanes * lane_quads;
    let mut staged_terms = block;
    while staged_terms > 1 && for_sums(staged_terms) > budget {
        staged_terms /= 2;
    }

    launch
        .constant("THREADS", threads)
        .constant("LANES", lanes)
        .constant("LANE_OTHERS", lane_others)
        .constant("LANE_QUADS", lane_quads)
        .constant("TILE_ROWS", tile_rows)
        .constant("BLOCK", block)
        .constant("STAGED_QUADS", staged_quads)
        .constant("STAGED_TERMS", staged_terms)
        .constant("SCRATCH_QUADS", for_products(staged_quads).max(for_sums(staged_terms)))
}
