// WGSL cannot pass a buffer to a function, so each buffer gets its own load or store of a Head.
#macro load_head(name)
fn load_{{ name }}(row: u32, head: u32) -> Head {
    let first = head_at(p.{{ name }}, row, head);
    return Head({% for i in range(HEAD_WIDTH // PART_WIDTH) %}{{ name }}[first + {{ i }}u], {% endfor %});
}
#endmacro
#macro store_head(name, buffer)
fn store_{{ name }}(row: u32, head: u32, value: Head) {
    let first = head_at(p.{{ name }}, row, head);
  #for i in range(HEAD_WIDTH // PART_WIDTH)
    {{ buffer }}[first + {{ i }}u] = value[{{ i }}];
  #endfor
}
#endmacro
