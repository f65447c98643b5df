// Top-k: the COUNT likeliest classes of each row of logits[rows, classes], best first, so that a decoding
// step reads back only those: choices[row] = (class, log-probability), … See logits.wgsl.
//
// LANES threads own a row, and read it at most twice. The first pass gives the softmax's total, which
// the edits need, and each lane's largest logit. Those give a cutoff that at least COUNT classes
// reach. In the second pass each lane keeps a shortlist of its best classes that reach the cutoff.
// Few do, so insertions are rare. The heads of the shortlists then compete for each rank.
//
// With RANGES, a row chooses only from its request's two ranges of classes: text and timestamps. One
// more pass then applies Whisper's rule, that only the timestamps remain if together they are likelier
// than the best text token. It also gives the cutoff.
#include "top_k/logits.wgsl"

var<private> shortlist: array<Leader, COUNT>;

#if COUNT <= 16
// A short list stays sorted, best first. All its indices are constants, so it lives in registers.
fn clear_shortlist() {
  #for place in range(COUNT)
    shortlist[{{ place }}] = NO_LEADER;
  #endfor
}

fn worst() -> Leader { return shortlist[COUNT - 1u]; }

fn choose(kept: Leader, other: Leader, takes_other: bool) -> Leader {
    return Leader(select(kept.value, other.value, takes_other), select(kept.class_id, other.class_id, takes_other));
}

// A new class is inserted after those of equal value, so ties must arrive in order of increasing class.
fn replace_worst(newcomer: Leader) {
  #for place in range(COUNT) | reverse
    shortlist[{{ place }}] = choose(shortlist[{{ place }}], newcomer, newcomer.value > shortlist[{{ place }}].value);
    #if place > 0
    shortlist[{{ place }}] = choose(shortlist[{{ place }}], shortlist[{{ place - 1 }}], newcomer.value > shortlist[{{ place - 1 }}].value);
    #endif
  #endfor
}

fn sort_shortlist() {}

fn head() -> Leader { return shortlist[0]; }

fn remove_head() {
  #for place in range(1, COUNT)
    shortlist[{{ place - 1 }}] = shortlist[{{ place }}];
  #endfor
    shortlist[COUNT - 1u] = NO_LEADER;
}

#else
// A long list is a binary heap with its worst class at the root, until it is sorted. It is indexed at
// run time, which puts it in the thread's private memory.
var<private> removed = 0u;

fn clear_shortlist() {
    for (var place = 0u; place < COUNT; place++) { shortlist[place] = NO_LEADER; }
}

fn worst() -> Leader { return shortlist[0]; }

fn is_worse(a: Leader, b: Leader) -> bool {
    return (a.value < b.value) | ((a.value == b.value) & (a.class_id > b.class_id));
}

// Replaces the root of the heap in the first `length` places.
fn sift_down(newcomer: Leader, length: u32) {
    var place = 0u;
    while 2u * place + 1u < length {
        let left = 2u * place + 1u;
        let right = min(left + 1u, length - 1u);
        let child = select(left, right, is_worse(shortlist[right], shortlist[left]));
        if !is_worse(shortlist[child], newcomer) { break; }
        shortlist[place] = shortlist[child];
        place = child;
    }
    shortlist[place] = newcomer;
}

fn replace_worst(newcomer: Leader) { sift_down(newcomer, COUNT); }

fn sort_shortlist() {
    for (var last = COUNT - 1u; last > 0u; last--) {
        let displaced = shortlist[last];
        shortlist[last] = worst();
        sift_down(displaced, last);
    }
}

// Each rank removes at most one class, so this stays within the list.
fn head() -> Leader { return shortlist[removed]; }

fn remove_head() { removed++; }
#endif

// `cutoff_of` gives the COUNT-th largest of the lanes' values, or LOWEST if there are fewer lanes.
#if LANES < COUNT
fn cutoff_of(thread: Thread, value: f32) -> f32 { return LOWEST; }
#elif COUNT == 1
fn cutoff_of(thread: Thread, value: f32) -> f32 { return row_max(thread, value); }
#else
var<workgroup> lane_values: array<f32, LANES>;

fn cutoff_of(thread: Thread, value: f32) -> f32 {
    lane_values[lane_of(thread)] = value;
    workgroupBarrier();
    var reaching = vec4f();
    for (var lane = 0u; lane < LANES; lane += 4u) {
        let others = vec4f(lane_values[lane], lane_values[lane + 1u], lane_values[lane + 2u], lane_values[lane + 3u]);
        reaching += select(vec4f(), vec4f(1.0), others >= vec4f(value));
    }
    return row_max(thread, select(LOWEST, value, sum_of(reaching) >= f32(COUNT)));
}
#endif

// Moves the classes of a batch that belong on the shortlist there, the best first.
fn shortlist_batch(loaded: Batch, column: u32, cutoff: f32) {
    var batch = loaded;
    for (var taken = 0u; taken < min(COUNT, 4u * BATCH_QUADS); taken++) {
        var largest = vec4f(LOWEST);
      #for quad in range(BATCH_QUADS)
        largest = max(largest, batch.quads[{{ quad }}]);
      #endfor
        let best = max(max(largest.x, largest.y), max(largest.z, largest.w));
        if best < cutoff || best <= worst().value { break; }

        var leader = NO_LEADER;
      #for quad in range(BATCH_QUADS)
        leader = challenge(leader, batch.quads[{{ quad }}], column + {{ quad }}u * STRIDE);
      #endfor
        replace_worst(leader);
      #for quad in range(BATCH_QUADS)
        batch.quads[{{ quad }}] = select(batch.quads[{{ quad }}], vec4f(LOWEST), classes_at(column + {{ quad }}u * STRIDE) == vec4u(leader.class_id));
      #endfor
    }
}

#if RANGES
// The quad at `column`, with LOWEST for the classes outside `range`.
fn within(quad: vec4f, column: u32, range: vec2u) -> vec4f {
    let classes = classes_at(column);
    return select(vec4f(LOWEST), quad, (classes >= vec4u(range.x)) & (classes < vec4u(range.y)));
}

// The range of text that remains allowed, and the lane's largest logit among the classes that do.
struct Remaining { text: vec2u, largest: f32 }

fn apply_timestamp_rule(thread: Thread, row: u32, request: Request) -> Remaining {
    var text = vec4f(LOWEST);
    var timestamps = EMPTY_SOFTMAX;
    for (var column = 4u * lane_of(thread); column < p.classes; column += BATCH_QUADS * STRIDE) {
        let batch = batch_at(row, column);
      #for quad in range(BATCH_QUADS)
        {
            let first = column + {{ quad }}u * STRIDE;
            text = max(text, within(batch.quads[{{ quad }}], first, request.text));
            timestamps = softmax_add(timestamps, within(batch.quads[{{ quad }}], first, request.timestamps), vec4(true));
        }
      #endfor
    }
    let best_text = max(max(text.x, text.y), max(text.z, text.w));
    // Without a timestamp the total is LOWEST, since the logarithm of a count is too small to change it.
    let timestamps_win = log_sum_exp(thread, timestamps) > row_max(thread, best_text);
    return Remaining(
        select(request.text, vec2u(), timestamps_win),
        max(timestamps.largest, select(best_text, LOWEST, timestamps_win)),
    );
}
#endif

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread, {{ subgroup_argument }}) {
    let row = row_of(group, thread);
    if row >= p.rows { return; }
    // The rows of other strategies are left to their own dispatches.
    let request = request_of(row);
    if request.temperature > 0.0 || (request.top_k > 1u) != BEAMS { return; }
    let unedited = lane_softmax(thread, row);
    var log_total = log_sum_exp(thread, unedited);
  #if RANGES
    edit_logits(thread, row, request, log_total);
    let remaining = apply_timestamp_rule(thread, row, request);
    let cutoff = cutoff_of(thread, remaining.largest);
    let may_reach_cutoff = remaining.largest >= cutoff;
  #else
    // An edit may have lowered a lane's largest logit, or raised another above it.
    let is_edited = edit_logits(thread, row, request, log_total);
    let cutoff = cutoff_of(thread, select(unedited.largest, LOWEST, is_edited));
    let may_reach_cutoff = is_edited || unedited.largest >= cutoff;
  #endif

    clear_shortlist();
    var edited = EMPTY_SOFTMAX;
    if RENORMALISE || may_reach_cutoff {
        for (var column = 4u * lane_of(thread); column < p.classes; column += BATCH_QUADS * STRIDE) {
            var batch = batch_at(row, column);
          #if RANGES
            #for quad in range(BATCH_QUADS)
            {
                let first = column + {{ quad }}u * STRIDE;
                let loaded = batch.quads[{{ quad }}];
                batch.quads[{{ quad }}] = max(within(loaded, first, remaining.text), within(loaded, first, request.timestamps));
            }
            #endfor
          #endif
            if RENORMALISE { edited = softmax_add_batch(edited, batch, column); }
            shortlist_batch(batch, column, cutoff);
        }
    }
    if RENORMALISE { log_total = log_sum_exp(thread, edited); }

    sort_shortlist();
    for (var rank = 0u; rank < COUNT; rank++) {
        let winner = row_leader(thread, head());
        if winner.class_id == head().class_id { remove_head(); }
        if lane_of(thread) == 0u {
            choices[at(p.choices, row, 2u * rank)] = f32(winner.class_id);
            choices[at(p.choices, row, 2u * rank + 1u)] = winner.value - log_total;
        }
    }
}
