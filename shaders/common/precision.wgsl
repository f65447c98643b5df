// Mixed precision keeps matmul's operands, and what the backward pass reads again, as f16 in memory.
// A shader declares such a binding with the element `Input` or `Output`, which are f32 otherwise. It
// widens what it loads with `vec4f(…)`, computes in f32, and stores through `to_output`.
#if F16_INPUT or F16_OUTPUT or HALF
enable f16;

// Some GPUs round a value past f16's range to its largest, which would hide an overflow from the
// loss scaling. So such a value is first given the bits of infinity.
fn to_f16(quad: vec4f) -> vec4<f16> {
    let bits = select(bitcast<vec4u>(quad), vec4u(0x7f800000u), abs(quad) > vec4f(65504.0));
    return vec4<f16>(bitcast<vec4f>(bits));
}
#endif

alias Input = {{ "f16" if F16_INPUT else "f32" }};
alias Output = {{ "f16" if F16_OUTPUT else "f32" }};

fn to_output(quad: vec4f) -> vec4<Output> { return {{ "to_f16(quad)" if F16_OUTPUT else "quad" }}; }
