// Shared by the shaders that choose a token from logits[rows, classes]. LANES threads own a row, and
// each reads and edits only its own quads, so none waits for another's edits.
//
// `requests` holds a `Request` for each row, which points to the row's entries in `edits`. An entry is
// a class that gets the repetition penalty or, if it is marked BANNED, a probability of zero.
// The chosen classes are returned as floats, which are exact below 2²⁴.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "common/softmax.wgsl"

struct Parameters {
    logits: View, requests: View, edits: View, choices: View,
    rows: u32, classes: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> logits: array<vec4f>;
@group(0) @binding(2) var<storage, read> requests: array<u32>;
@group(0) @binding(3) var<storage, read> edits: array<u32>;
@group(0) @binding(4) var<storage, read_write> choices: array<f32>;

const BANNED = 0x80000000u;

// A row with a temperature of zero does not sample, and takes its `top_k` best classes.
struct Request {
    first_edit: u32, edit_count: u32, seed: u32, repetition_penalty: f32,
    temperature: f32, top_k: u32, top_p: f32,
    // The two ranges of classes that the row may choose from, each as its start and its end.
    text: vec2u, timestamps: vec2u,
}

fn request_of(row: u32) -> Request {
    let first = at(p.requests, row, 0u);
    return Request(
        requests[first], requests[first + 1u], requests[first + 2u], bitcast<f32>(requests[first + 3u]),
        bitcast<f32>(requests[first + 4u]), requests[first + 5u], bitcast<f32>(requests[first + 6u]),
        vec2u(requests[first + 7u], requests[first + 8u]), vec2u(requests[first + 9u], requests[first + 10u]),
    );
}

fn classes_at(column: u32) -> vec4u {
    return column + vec4u(0u, 1u, 2u, 3u);
}

fn logits_at(row: u32, column: u32) -> vec4f {
    return select(vec4f(LOWEST), logits[quad_at(p.logits, row, column)], inside(column, p.classes));
}

// A lane's next quads, which are loaded together so that their waits for memory overlap.
struct Batch { quads: array<vec4f, BATCH_QUADS> }

fn batch_at(row: u32, first_column: u32) -> Batch {
    var batch: Batch;
  #for quad in range(BATCH_QUADS)
    {
        // Past the row's end, the first quad is loaded again and masked, so no load needs a branch.
        let column = first_column + {{ quad }}u * STRIDE;
        let loaded = logits[quad_at(p.logits, row, select(first_column, column, column < p.classes))];
        batch.quads[{{ quad }}] = select(vec4f(LOWEST), loaded, inside(column, p.classes));
    }
  #endfor
    return batch;
}

fn softmax_add_batch(before: Softmax, batch: Batch, column: u32) -> Softmax {
    var softmax = before;
  #for quad in range(BATCH_QUADS)
    softmax = softmax_add(softmax, batch.quads[{{ quad }}], inside(column + {{ quad }}u * STRIDE, p.classes));
  #endfor
    return softmax;
}

fn lane_softmax(thread: Thread, row: u32) -> Softmax {
    var softmax = EMPTY_SOFTMAX;
    for (var column = 4u * lane_of(thread); column < p.classes; column += BATCH_QUADS * STRIDE) {
        softmax = softmax_add_batch(softmax, batch_at(row, column), column);
    }
    return softmax;
}

// Applies the edits of this lane's classes, and returns whether there were any. As in `transformers`, a
// beam search penalises log-probabilities, and the other searches raw logits.
fn edit_logits(thread: Thread, row: u32, request: Request, log_total: f32) -> bool {
    var is_edited = false;
    let origin = select(0.0, log_total, BEAMS);
    let first = p.edits.x + request.first_edit;
    let penalty = request.repetition_penalty;
    for (var entry = first; entry < first + request.edit_count; entry++) {
        let class_id = edits[entry] & ~BANNED;
        if class_id >= p.classes || class_id / 4u % LANES != lane_of(thread) { continue; }
        let index = quad_at(p.logits, row, class_id & ~3u);
        let score = logits[index] - origin;
        let penalised = origin + select(score / penalty, score * penalty, score < vec4f());
        let edited = select(penalised, vec4f(LOWEST), edits[entry] >= BANNED);
        logits[index] = select(logits[index], edited, classes_at(class_id & ~3u) == vec4u(class_id));
        is_edited = true;
    }
    return is_edited;
}

// The best class so far and its value, as in an argmax. A tie goes to the lower class.
struct Leader { value: f32, class_id: u32 }

const NO_LEADER = Leader(LOWEST, 0u);

// Updates the argmax with a quad. Quads must come in order of increasing class.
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
