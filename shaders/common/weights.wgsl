// Declares a binding of weights, and `NAME_weights(index)`, which gives one vec4 of them as f32.
// WEIGHT_FORMAT says how they are stored. Unpacking needs no optional feature.
//
// `NAME_packed` and `NAME_unpack` are its two halves. A prefetch calls only the first, since any use
// of a loaded value waits for it.
#macro declare_weights(name, binding)
  #set F32, F16 = 0, 1
  #if WEIGHT_FORMAT == F32
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<vec4f>;
fn {{ name }}_packed(index: u32) -> vec4f { return {{ name }}[index]; }
fn {{ name }}_unpack(packed: vec4f) -> vec4f { return packed; }

  #elif WEIGHT_FORMAT == F16 and HALF
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<vec4<f16>>;
fn {{ name }}_packed(index: u32) -> vec4<f16> { return {{ name }}[index]; }
fn {{ name }}_unpack(packed: vec4<f16>) -> vec4f { return vec4f(packed); }

  #elif WEIGHT_FORMAT == F16
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<vec2u>;
fn {{ name }}_packed(index: u32) -> vec2u { return {{ name }}[index]; }
fn {{ name }}_unpack(packed: vec2u) -> vec4f { return vec4f(unpack2x16float(packed.x), unpack2x16float(packed.y)); }

  #else
// Blocks of nine words: a scale, and then eight vec4s of signed bytes that it multiplies.
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<u32>;
fn {{ name }}_packed(index: u32) -> vec2u {
    let block = index / 8u * 9u;
    return vec2u({{ name }}[block], {{ name }}[block + 1u + index % 8u]);
}
fn {{ name }}_unpack(packed: vec2u) -> vec4f { return unpack4x8snorm(packed.y) * bitcast<f32>(packed.x); }
  #endif

fn {{ name }}_weights(index: u32) -> vec4f { return {{ name }}_unpack({{ name }}_packed(index)); }
#endmacro
