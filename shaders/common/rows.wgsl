// Reductions along a row, for shaders in which LANES threads share each row.
//
// LANES is 1 (a thread a row, with nothing to exchange) or THREADS (a workgroup a row, whose
// neighbouring threads read neighbouring quads). A thread visits the quads at columns
// 4·lane, 4·lane + STRIDE, and so on. All threads of a row must reach each reduction.

const STRIDE = 4u * LANES;

#if LANES == 1
fn row_of(group: vec3u, thread: u32) -> u32 { return group_number(group) * THREADS + thread; }
fn lane_of(thread: u32) -> u32 { return 0u; }
fn row_sum(lane: u32, value: vec2f) -> vec2f { return value; }
fn row_max(lane: u32, value: f32) -> f32 { return value; }
#else
fn row_of(group: vec3u, thread: u32) -> u32 { return group_number(group); }
fn lane_of(thread: u32) -> u32 { return thread; }

var<workgroup> partials: array<vec2f, LANES>;

// A tree in a fixed order, so that results repeat to the bit. Every lane gets the result.
fn reduce(lane: u32, value: vec2f, take_max: bool) -> vec2f {
    partials[lane] = value;
    workgroupBarrier();
    for (var reach = LANES / 2u; reach > 0u; reach /= 2u) {
        if lane < reach {
            let mine = partials[lane];
            let other = partials[lane + reach];
            partials[lane] = select(mine + other, max(mine, other), take_max);
        }
        workgroupBarrier();
    }
    let result = partials[0];
    // Nobody may start the next reduction until everybody has read this one.
    workgroupBarrier();
    return result;
}

// Two sums at once, for the price of one set of barriers.
fn row_sum(lane: u32, value: vec2f) -> vec2f { return reduce(lane, value, false); }
fn row_max(lane: u32, value: f32) -> f32 { return reduce(lane, vec2f(value), true).x; }
#endif
