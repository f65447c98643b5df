// What choosing a token from logits[rows, classes] starts with. LANES threads own a row, and each
// reads and edits only its own quads, so none waits for another's edits.
//
// `requests` holds three numbers for each row: the first and the count of its entries in `edits`,
// and its random seed. An entry is a class that gets the repetition penalty or, with BANNED, no chance.
// Classes travel back as floats, which are exact below 2²⁴.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "common/softmax.wgsl"

struct Parameters {
    logits: View, requests: View, edits: View, choices: View,
    rows: u32, classes: u32, penalty: f32, count: u32, temperature: f32, top_p: f32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> logits: array<vec4f>;
@group(0) @binding(2) var<storage, read> requests: array<u32>;
@group(0) @binding(3) var<storage, read> edits: array<u32>;
@group(0) @binding(4) var<storage, read_write> choices: array<f32>;

const BANNED = 0x80000000u;

fn classes_at(column: u32) -> vec4u {
    return column + vec4u(0u, 1u, 2u, 3u);
}

fn logits_at(row: u32, column: u32) -> vec4f {
    return select(vec4f(LOWEST), logits[quad_at(p.logits, row, column)], inside(column, p.classes));
}

fn log_total_of(thread: Thread, row: u32) -> f32 {
    var softmax = EMPTY_SOFTMAX;
    for (var column = 4u * lane_of(thread); column < p.classes; column += STRIDE) {
        softmax = softmax_add(softmax, logits_at(row, column), inside(column, p.classes));
    }
    return log_sum_exp(thread, softmax);
}

// Applies the row's edits, and returns what to take from a logit to get its log-probability. As in
// `transformers`, a beam search penalises log-probabilities, and the other searches raw logits.
fn edit_logits(thread: Thread, row: u32) -> f32 {
    let log_total = log_total_of(thread, row);
    let origin = select(0.0, log_total, BEAMS);
    let first = p.edits.x + requests[at(p.requests, row, 0u)];
    for (var entry = first; entry < first + requests[at(p.requests, row, 1u)]; entry++) {
        let class_id = edits[entry] & ~BANNED;
        if class_id >= p.classes || class_id / 4u % LANES != lane_of(thread) { continue; }
        let index = quad_at(p.logits, row, class_id & ~3u);
        let score = logits[index] - origin;
        let penalised = origin + select(score / p.penalty, score * p.penalty, score < vec4f());
        let edited = select(penalised, vec4f(LOWEST), edits[entry] >= BANNED);
        logits[index] = select(logits[index], edited, classes_at(class_id & ~3u) == vec4u(class_id));
    }
    if RENORMALISE { return log_total_of(thread, row); }
    return log_total;
}

// A class, and the value by which it leads. A tie goes to the lower class.
struct Leader { value: f32, class_id: u32 }

const NO_LEADER = Leader(LOWEST, 0u);

// Classes must come in rising order.
fn challenge(leader: Leader, values: vec4f, column: u32) -> Leader {
    let largest = max(max(values.x, values.y), max(values.z, values.w));
    let places = select(vec4u(3u), vec4u(0u, 1u, 2u, 3u), values == vec4f(largest));
    if largest > leader.value { return Leader(largest, column + min(min(places.x, places.y), min(places.z, places.w))); }
    return leader;
}

fn row_leader(thread: Thread, own: Leader) -> Leader {
    let largest = row_max(thread, own.value);
    return Leader(largest, u32(-row_max(thread, select(LOWEST, -f32(own.class_id), own.value == largest))));
}
