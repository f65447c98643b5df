// How every shader finds its data.
//
// A binding is a whole buffer, and a View places a row-major matrix inside it. Binding 0 holds a
// shader's `Parameters`, which start with one View for each further binding, in order.
//
// Rows of floats start on a multiple of four elements, so shaders load and store them as vec4s,
// which the code calls quads. The padding after a row's last column, and the rows past the live
// count, hold stale data that may be NaN. They are dropped with `select`, never multiplied by zero.
#include "common/precision.wgsl"

// x: the index of element (0, 0). y: the distance from one row to the next.
alias View = vec2u;

fn at(view: View, row: u32, column: u32) -> u32 {
    return view.x + row * view.y + column;
}

// The vec4 that starts at `column`, which is a multiple of four.
fn quad_at(view: View, row: u32, column: u32) -> u32 {
    return at(view, row, column) / 4u;
}

// Which elements of the vec4 at `column` lie inside a row of `columns`.
fn inside(column: u32, columns: u32) -> vec4<bool> {
    return vec4u(column) + vec4u(0u, 1u, 2u, 3u) < vec4u(columns);
}

fn zero_outside(quad: vec4f, column: u32, columns: u32) -> vec4f {
    return select(vec4f(), quad, inside(column, columns));
}

fn quads_in(columns: u32) -> u32 {
    return (columns + 3u) / 4u;
}

fn sum_of(quad: vec4f) -> f32 {
    return (quad.x + quad.y) + (quad.z + quad.w);
}

// Used in place of minus infinity, because fast-math compilers assume that no value is infinite.
const LOWEST = -1.0e30f;

// A long list of workgroups is folded into two dimensions, since one holds at most 65,535.
fn group_number(group: vec3u) -> u32 {
    return group.y * GROUPS_PER_FOLD + group.x;
}
