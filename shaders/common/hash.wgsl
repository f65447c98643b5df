// Random bits from a counter. Two rounds of xorshift and multiply, with the constants of lowbias32.
fn scramble(bits: vec4u) -> vec4u {
    var x = (bits ^ (bits >> vec4u(16u))) * 0x7feb352du;
    x = (x ^ (x >> vec4u(15u))) * 0x846ca68bu;
    return x ^ (x >> vec4u(16u));
}
