// The activation functions (`activate`) and their derivatives (`slope`). ACTIVATION picks one.
#set NONE, RELU, GELU, GELU_TANH, SILU, TANH, SIGMOID = 0, 1, 2, 3, 4, 5, 6

// No exponent is ever positive, so nothing overflows. `tanh` does, on Metal and Mali.
fn sigmoid(x: vec4f) -> vec4f {
    let small = exp(-abs(x));
    return select(small, vec4f(1.0), x >= vec4f()) / (1.0 + small);
}

#if ACTIVATION == NONE
fn activate(x: vec4f) -> vec4f { return x; }
fn slope(x: vec4f) -> vec4f { return vec4f(1.0); }

#elif ACTIVATION == RELU
// Unlike `max`, this lets a NaN through, for the optimiser to notice.
fn activate(x: vec4f) -> vec4f { return select(x, vec4f(), x < vec4f()); }
fn slope(x: vec4f) -> vec4f { return select(vec4f(), vec4f(1.0), x > vec4f()); }

#elif ACTIVATION == GELU
// The normal distribution's Φ, by formula 7.1.26 of Abramowitz and Stegun, good to 1e-7.
fn normal_share(x: vec4f) -> vec4f {
    let t = 1.0 / (1.0 + 0.3275911 * 0.70710678 * abs(x));
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let tail = 0.5 * series * exp(-0.5 * x * x);
    return select(tail, 1.0 - tail, x >= vec4f());
}
fn activate(x: vec4f) -> vec4f { return x * normal_share(x); }
fn slope(x: vec4f) -> vec4f { return normal_share(x) + x * 0.39894228 * exp(-0.5 * x * x); }

#elif ACTIVATION == TANH
fn activate(x: vec4f) -> vec4f { return 2.0 * sigmoid(2.0 * x) - 1.0; }
fn slope(x: vec4f) -> vec4f { return 4.0 * sigmoid(2.0 * x) * sigmoid(-2.0 * x); }

#elif ACTIVATION == SIGMOID
fn activate(x: vec4f) -> vec4f { return sigmoid(x); }
fn slope(x: vec4f) -> vec4f { return sigmoid(x) * sigmoid(-x); }

#else
// GELU_TANH and SILU both are x · sigmoid(x · (LINEAR + CUBIC · x²)), since (1 + tanh(z)) / 2 = sigmoid(2z).
const LINEAR = {{ "1.5957691216" if ACTIVATION == GELU_TANH else "1.0" }};
const CUBIC = {{ "0.0713548163" if ACTIVATION == GELU_TANH else "0.0" }};
fn activate(x: vec4f) -> vec4f { return x * sigmoid(x * (LINEAR + CUBIC * x * x)); }
fn slope(x: vec4f) -> vec4f {
    let share = sigmoid(x * (LINEAR + CUBIC * x * x));
    return share + x * share * (1.0 - share) * (LINEAR + 3.0 * CUBIC * x * x);
}
#endif
