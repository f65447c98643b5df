// The `count` likeliest classes of each row, best first, so that a decoding step reads back only
// those: choices[row] = (class, log-probability), … See logits.wgsl.
//
// Each pass over the row finds the best class that ranks below the last one found. The row stays in
// cache, and a search wants only a handful, so this beats sorting.
#include "top_k/logits.wgsl"

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    if row >= p.rows { return; }
    let log_total = edit_logits(thread, row);

    var last = Leader(-LOWEST, 0u);
    for (var rank = 0u; rank < p.count; rank++) {
        var leader = NO_LEADER;
        for (var column = 4u * lane_of(thread); column < p.classes; column += STRIDE) {
            let quad = logits_at(row, column);
            let loses_a_tie = classes_at(column) > vec4u(last.class_id);
            let is_below = select(quad < vec4f(last.value), quad <= vec4f(last.value), loses_a_tie);
            leader = challenge(leader, select(vec4f(LOWEST), quad, is_below), column);
        }
        last = row_leader(thread, leader);
        if lane_of(thread) == 0u {
            choices[at(p.choices, row, 2u * rank)] = f32(last.class_id);
            choices[at(p.choices, row, 2u * rank + 1u)] = last.value - log_total;
        }
    }
}
