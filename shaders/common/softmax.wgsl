// The online softmax: the largest value so far, and the sum of exp(value − largest). One pass
// over a row yields its log-sum-exp, and no exponent is ever positive. Needs common/rows.wgsl.

struct Softmax { largest: f32, total: f32 }

const EMPTY_SOFTMAX = Softmax(LOWEST, 0.0);

// Adds the elements of `quad` that `live` marks to the running softmax.
fn softmax_add(state: Softmax, quad: vec4f, live: vec4<bool>) -> Softmax {
    let values = select(vec4f(LOWEST), quad, live);
    let largest = max(state.largest, max(max(values.x, values.y), max(values.z, values.w)));
    let terms = select(vec4f(), exp(values - largest), live);
    return Softmax(largest, state.total * exp(state.largest - largest) + sum_of(terms));
}

// Combines the running softmaxes of all threads of a row.
fn log_sum_exp(thread: Thread, state: Softmax) -> f32 {
    let largest = row_max(thread, state.largest);
    return largest + log(row_sum(thread, vec2f(state.total * exp(state.largest - largest))).x);
}
