// Declares a binding of weights, and `NAME_weights(index)`, which gives one quad of them as f32.
// WEIGHT_FORMAT says how they are stored. Unpacking needs no optional feature.
#macro declare_weights(name, binding)
  #if WEIGHT_FORMAT == 0
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<vec4f>;
fn {{ name }}_weights(index: u32) -> vec4f { return {{ name }}[index]; }

  #elif WEIGHT_FORMAT == 1
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<vec2u>;
fn {{ name }}_weights(index: u32) -> vec4f {
    let halves = {{ name }}[index];
    return vec4f(unpack2x16float(halves.x), unpack2x16float(halves.y));
}

  #else
// Blocks of nine words: a scale, and then eight quads of signed bytes that it multiplies.
@group(0) @binding({{ binding }}) var<storage, read> {{ name }}: array<u32>;
fn {{ name }}_weights(index: u32) -> vec4f {
    let block = index / 8u * 9u;
    return unpack4x8snorm({{ name }}[block + 1u + index % 8u]) * bitcast<f32>({{ name }}[block]);
}
  #endif
#endmacro
