// Reductions along a row, for shaders in which LANES threads share each row.
//
// LANES is 1 (a thread a row, with nothing to exchange) or THREADS (a workgroup a row, whose
// neighbouring threads read neighbouring vec4s). A thread visits the vec4s at columns
// 4·lane, 4·lane + STRIDE, and so on. All threads of a row must reach each reduction. Each adds in
// a fixed order, so that results repeat to the bit, and gives its result to every lane.

const STRIDE = 4u * LANES;

struct Thread {
    @builtin(local_invocation_index) index: u32,
#if SUBGROUPS
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_invocation_id) member: u32,
#endif
}

// naga's HLSL fills in the subgroup builtins of `Thread` only if `main` takes one as a bare argument
// too. So the arguments of every `main` end with this one.
#set subgroup_argument = "@builtin(subgroup_size) subgroup_size: u32" if SUBGROUPS else ""

#if LANES == 1
fn row_of(group: vec3u, thread: Thread) -> u32 { return group_number(group) * THREADS + thread.index; }
fn lane_of(thread: Thread) -> u32 { return 0u; }
fn reduce(thread: Thread, value: vec2f, take_max: bool) -> vec2f { return value; }

#else
fn row_of(group: vec3u, thread: Thread) -> u32 { return group_number(group); }
fn lane_of(thread: Thread) -> u32 { return thread.index; }

var<workgroup> partials: array<vec2f, LANES>;

fn combine(x: vec2f, y: vec2f, take_max: bool) -> vec2f { return select(x + y, max(x, y), take_max); }

fn reduce(thread: Thread, value: vec2f, take_max: bool) -> vec2f {
  #if SUBGROUPS
    // Each subgroup reduces in registers, whatever its size. Only their results meet in memory.
    var own: vec2f;
    if take_max { own = subgroupMax(value); } else { own = subgroupAdd(value); }
    if thread.member == 0u { partials[thread.subgroup] = own; }
    workgroupBarrier();
    var result = partials[0];
    for (var other = 1u; other < thread.subgroups; other++) { result = combine(result, partials[other], take_max); }
  #else
    // A tree, which halves the partial results at each barrier.
    const_assert countOneBits(LANES) == 1u;
    partials[thread.index] = value;
    workgroupBarrier();
    for (var distance = LANES / 2u; distance > 0u; distance /= 2u) {
        if thread.index < distance {
            partials[thread.index] = combine(partials[thread.index], partials[thread.index + distance], take_max);
        }
        workgroupBarrier();
    }
    let result = partials[0];
  #endif
    // No thread may start the next reduction until all threads have read this result.
    workgroupBarrier();
    return result;
}
#endif

// Two sums at once, for the price of one set of barriers.
fn row_sum(thread: Thread, value: vec2f) -> vec2f { return reduce(thread, value, false); }
fn row_max(thread: Thread, value: f32) -> f32 { return reduce(thread, vec2f(value), true).x; }
