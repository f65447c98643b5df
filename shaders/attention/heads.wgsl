// Shared code for the attention shaders in which a thread owns one whole head of one row, and
// visits the rows on the other side one at a time. They use no shared memory and no barrier, which
// suits software adapters. A GPU has too few registers for a wide head, and runs the shaders in
// tiled/.
//
// With LOCKSTEP, a workgroup owns one head of consecutive rows, and its threads walk all their spans
// together. Each load then has one address for all threads, so a software adapter needs no gather.
// Without it, each thread walks its own span, which may lie anywhere, as it does in a cache.
#include "attention/operands.wgsl"
#include "attention/mask.wgsl"
#set quads = range((HEAD_WIDTH + 3) // 4)

// The thread walks the other side's rows from `first` to `end`. A thread past the last row reads
// that last row, and is not `live`, so it stores nothing.
struct Place { row: u32, head: u32, live: bool, first: u32, end: u32 }

fn place_of(group: vec3u, thread: u32) -> Place {
    let last_row = p.rows - 1u;
#if LOCKSTEP
    let head = group_in_grid(group) % p.heads;
    let first_row = group_in_grid(group) / p.heads * THREADS;
    let row = first_row + thread;
    let first = span_of(min(first_row, last_row)).first;
    let end = span_of(min(first_row + THREADS - 1u, last_row)).end;
#else
    let number = group_in_grid(group) * THREADS + thread;
    let head = number % p.heads;
    let row = number / p.heads;
    let span = span_of(min(row, last_row));
    let first = span.first;
    let end = select(0u, span.end, row < p.rows);
#endif
    return Place(min(row, last_row), head, row < p.rows, first, end);
}

// Whether a row on a thread's walk lies in its own span.
fn meets(span: Span, other: u32) -> bool {
    return !LOCKSTEP || (other >= span.first && other < span.end);
}

alias Head = array<vec4f, HEAD_QUADS>;

fn load_head(operand: Operand, row: u32, head: u32) -> Head {
    return Head({% for i in quads %}load_quad(operand, row, head, {{ i }}u), {% endfor %});
}

#if stores is not defined or stores
fn store_head(view: View, place: Place, x: Head) {
  #for i in quads
    store_quad(view, place.row, place.head, {{ i }}u, x[{{ i }}]);
  #endfor
}
#endif

fn dot_heads(x: Head, y: Head) -> f32 {
    var products = vec4f();
#for i in quads
    products = fma(x[{{ i }}], y[{{ i }}], products);
#endfor
    return sum_of(products);
}

fn scaled(x: Head, factor: f32) -> Head {
    return Head({% for i in quads %}x[{{ i }}] * factor, {% endfor %});
}

// total + x · factor
fn add_scaled(total: Head, x: Head, factor: f32) -> Head {
    return Head({% for i in quads %}fma(x[{{ i }}], vec4f(factor), total[{{ i }}]), {% endfor %});
}
