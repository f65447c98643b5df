// Who owns what in the fused attention shaders. LANES threads own one head of one row, and walk
// the rows on the other side that it meets, in one of three ways:
//
// WALK 0  Each on its own, straight from memory. Spans may lie anywhere, as they do in a cache.
// WALK 1  A workgroup owns one head of consecutive rows, and walks all their spans in step, so that
//         each load has one address for all threads. A software adapter needs no gather for that.
// WALK 2  The same, through tiles in shared memory. Each element is fetched once for a workgroup,
//         which pays on long sequences.
#include "attention/heads.wgsl"

const GROUP_ROWS = THREADS / LANES;

#if WALK == 2
// The two tiles fill at most 16 KiB.
const TILE = min(32u, 2048u / HEAD_WIDTH);
var<workgroup> first_tile: array<Part, TILE * PARTS>;
var<workgroup> second_tile: array<Part, TILE * PARTS>;
#endif

struct Thread {
#if LANES == 1
    @builtin(local_invocation_index) index: u32,
#else
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) subgroup_size: u32,
    @builtin(subgroup_invocation_id) member: u32,
#endif
}

fn index_of(thread: Thread) -> u32 {
    return {{ "thread.index" if LANES == 1 else "thread.subgroup * thread.subgroup_size + thread.member" }};
}

// The first and the last row of a workgroup that walks in step.
fn rows_of(group: vec3u) -> vec2u {
    let first = group_number(group) / p.heads * GROUP_ROWS;
    return min(vec2u(first, first + GROUP_ROWS - 1u), vec2u(p.rows - 1u));
}

// Threads past the last row must reach the barriers too. They read that row, and are not `live`.
struct Place { row: u32, head: u32, lane: u32, live: bool }

fn place_of(group: vec3u, thread: Thread) -> Place {
    let index = index_of(thread);
#if WALK == 0
    let number = group_number(group) * GROUP_ROWS + index / LANES;
    let row = number / p.heads;
#else
    let number = group_number(group);
    let row = number / p.heads * GROUP_ROWS + index / LANES;
#endif
    return Place(min(row, p.rows - 1u), number % p.heads, index % LANES, row < p.rows);
}
