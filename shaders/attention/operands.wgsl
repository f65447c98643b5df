// How the fused attention shaders read and write one head of one row, a vec4 at a time.
//
// Queries are [rows, heads · HEAD_WIDTH], and keys, values, the output and their gradients likewise,
// each found in place by its View. They are f32 or f16 in memory, and f32 once loaded. Where the
// head's width is no multiple of four, its elements move one by one, and zeros fill its last vec4.
//
// WGSL cannot pass a buffer to a function. So the including shader lists the Views that it reads in
// `operands`, and passes them by their names in capitals. It writes to a binding named `results`,
// unless it sets `stores` to false.
#include "common/views.wgsl"
#set aligned = HEAD_WIDTH % 4 == 0

const HEAD_QUADS = (HEAD_WIDTH + 3u) / 4u;

alias Stored = {{ "vec4<Input>" if aligned else "Input" }};

// A long pass is split into several dispatches. This is a workgroup's number in the whole pass.
fn group_in_grid(group: vec3u) -> u32 {
    return p.first_group + group_number(group);
}

alias Operand = u32;
#for name in operands
const {{ name | upper }}: Operand = {{ loop.index0 }}u;
#endfor

// The `index`-th element of a head in memory. Every caller passes a constant `operand`, so only one
// branch is compiled.
fn load_stored(operand: Operand, row: u32, head: u32, index: u32) -> Stored {
#for name in operands
  #set buffer = "keys_and_values" if name in ["keys", "values"] else name
  #if loop.last
    return {{ buffer }}[head_at(p.{{ name }}, row, head) + index];
  #else
    if operand == {{ name | upper }} { return {{ buffer }}[head_at(p.{{ name }}, row, head) + index]; }
  #endif
#endfor
}

fn head_at(view: View, row: u32, head: u32) -> u32 {
#if aligned
    return at(view / 4u, row, head * HEAD_QUADS);
#else
    return at(view, row, head * HEAD_WIDTH);
#endif
}

fn load_quad(operand: Operand, row: u32, head: u32, quad: u32) -> vec4f {
#if aligned
    return vec4f(load_stored(operand, row, head, quad));
#else
    let columns = min(4u * quad + vec4u(0u, 1u, 2u, 3u), vec4u(HEAD_WIDTH - 1u));
    let loaded = vec4f({% for i in range(4) %}f32(load_stored(operand, row, head, columns[{{ i }}])), {% endfor %});
    return zero_outside(loaded, 4u * quad, HEAD_WIDTH);
#endif
}

#if stores is not defined or stores
fn store_quad(view: View, row: u32, head: u32, quad: u32, value: vec4f) {
    let start = head_at(view, row, head);
    let stored = to_output(value);
  #if aligned
    results[start + quad] = stored;
  #else
    #for i in range(4)
    if 4u * quad + {{ i }}u < HEAD_WIDTH { results[start + 4u * quad + {{ i }}u] = stored[{{ i }}]; }
    #endfor
  #endif
}
#endif
