// Samples a class from each row's softmax at the row's temperature: choices[row] = (class,
// log-probability). Only the `top_k` likeliest classes can be drawn (all, for zero), and of those only
// the fewest that have `top_p` of their probability. See logits.wgsl.
//
// Nothing is sorted. Each limit is a threshold on the logits, found by binary search on its bits. The draw is
// then one pass: the largest of logit / temperature + Gumbel noise has the softmax's distribution.
#include "top_k/logits.wgsl"
#include "common/hash.wgsl"

// Maps floats to integers that sort in the same order.
fn ranks(values: vec4f) -> vec4u {
    let bits = bitcast<vec4u>(values);
    return select(bits | vec4u(0x80000000u), ~bits, bits >= vec4u(0x80000000u));
}

// The count and the probability mass of the classes ranked at `threshold` or above.
fn tally(thread: Thread, row: u32, largest: f32, temperature: f32, threshold: u32) -> vec2f {
    var totals = vec2f();
    for (var column = 4u * lane_of(thread); column < p.classes; column += STRIDE) {
        let quad = logits_at(row, column);
        let counts = select(vec4f(), vec4f(1.0), ranks(quad) >= vec4u(threshold));
        totals += vec2f(sum_of(counts), dot(counts, exp(max(quad - largest, vec4f(-100.0 * temperature)) / temperature)));
    }
    return row_sum(thread, totals);
}

// The highest threshold whose tally is at least `wanted` in both its parts.
fn threshold_for(thread: Thread, row: u32, largest: f32, temperature: f32, wanted: vec2f) -> u32 {
    var threshold = 0u;
    for (var bit = 0x80000000u; bit > 0u; bit >>= 1u) {
        threshold |= select(0u, bit, all(tally(thread, row, largest, temperature, threshold | bit) >= wanted));
    }
    return threshold;
}

fn gumbel_noise(seed: u32, column: u32) -> vec4f {
    let uniform = (vec4f(scramble(scramble(vec4u(seed)) + classes_at(column)) >> vec4u(9u)) + 0.5) / 8388608.0;
    // A GPU's logarithm is too coarse so close to 1.
    return -log(select(-log(uniform), 1.0 - uniform, uniform > vec4f(0.9999)));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    if row >= p.rows { return; }
    // The rows of other strategies are left to their own dispatches.
    let request = request_of(row);
    let temperature = request.temperature;
    if temperature == 0.0 { return; }
    var log_total = log_sum_exp(thread, lane_softmax(thread, row));
    edit_logits(thread, row, request, log_total);
    if RENORMALISE { log_total = log_sum_exp(thread, lane_softmax(thread, row)); }
    var leader = NO_LEADER;
    for (var column = 4u * lane_of(thread); column < p.classes; column += STRIDE) {
        leader = challenge(leader, logits_at(row, column), column);
    }
    let largest = row_max(thread, leader.value);

    // Banned classes rank below this.
    var threshold = ranks(vec4f(LOWEST / 2.0)).x;
    if request.top_k > 0u {
        let count = f32(min(request.top_k, p.classes));
        threshold = max(threshold, threshold_for(thread, row, largest, temperature, vec2f(count, 0.0)));
    }
    if request.top_p < 1.0 {
        let mass = request.top_p * tally(thread, row, largest, temperature, threshold).y;
        threshold = max(threshold, threshold_for(thread, row, largest, temperature, vec2f(1.0, mass)));
    }

    leader = NO_LEADER;
    for (var column = 4u * lane_of(thread); column < p.classes; column += STRIDE) {
        let quad = logits_at(row, column);
        let noisy = (quad - largest) / temperature + gumbel_noise(request.seed, column);
        leader = challenge(leader, select(vec4f(LOWEST), noisy, ranks(quad) >= vec4u(threshold)), column);
    }
    let drawn = row_leader(thread, leader).class_id;
    // The lane that owns this class is the one that may have edited it.
    if drawn / 4u % LANES == lane_of(thread) {
        choices[at(p.choices, row, 0u)] = f32(drawn);
        choices[at(p.choices, row, 1u)] = logits_at(row, drawn & ~3u)[drawn % 4u] - log_total;
    }
}
