// Picks the likeliest class of each row of logits[rows, classes], so that a decoding step reads
// back two numbers a sentence: best[row] = (class, its log-probability).
//
// A tie goes to the lowest class. Classes travel as floats, which are exact below 2²⁴. LANES
// threads own a row.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "common/softmax.wgsl"

struct Parameters { logits: View, best: View, rows: u32, classes: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> logits: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> best: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
    let row = row_of(group, thread);
    let lane = lane_of(thread);
    if row >= p.rows { return; }

    var softmax = EMPTY_SOFTMAX;
    var leader = 0u;
    for (var column = 4u * lane; column < p.classes; column += STRIDE) {
        let live = inside(column, p.classes);
        let quad = select(vec4f(LOWEST), logits[quad_at(p.logits, row, column)], live);
        let before = softmax.largest;
        softmax = softmax_add(softmax, quad, live);
        if softmax.largest > before {
            let places = select(vec4u(3u), vec4u(0u, 1u, 2u, 3u), quad == vec4f(softmax.largest));
            leader = column + min(min(places.x, places.y), min(places.z, places.w));
        }
    }
    let largest = row_max(thread, softmax.largest);
    let winner = -row_max(thread, select(LOWEST, -f32(leader), softmax.largest == largest));
    let log_total = log_sum_exp(thread, softmax);
    if lane == 0u { best[quad_at(p.best, row, 0u)] = vec4f(winner, largest - log_total, 0.0, 0.0); }
}
