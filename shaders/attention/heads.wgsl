// What the attention shaders share: one head's vector, and the mask.
//
// Queries are [rows, heads · HEAD_WIDTH], and keys and values likewise, each read in place by its
// View. Sentences lie end to end, and `spans` holds three numbers for each row: the first and the
// count of the rows on the other side that it meets, and its own position in its sentence. That is
// the whole mask. Rows outside the span are never visited, so no padding exists to be masked.
#include "common/views.wgsl"
#set parts = range(HEAD_WIDTH // PART_WIDTH)

// A head moves as quads where its width allows, and as single floats otherwise.
alias Part = {{ "vec4f" if PART_WIDTH == 4 else "f32" }};
alias Head = array<Part, HEAD_WIDTH / PART_WIDTH>;

fn head_at(view: View, row: u32, head: u32) -> u32 {
    return at(view, row, head * HEAD_WIDTH) / PART_WIDTH;
}

fn dot_heads(x: Head, y: Head) -> f32 {
    var sum = Part();
#for i in parts
    sum = fma(x[{{ i }}], y[{{ i }}], sum);
#endfor
    return {{ "sum_of(sum)" if PART_WIDTH == 4 else "sum" }};
}

fn scaled(x: Head, factor: f32) -> Head {
    return Head({% for i in parts %}x[{{ i }}] * factor, {% endfor %});
}

// total + x · factor
fn add_scaled(total: Head, x: Head, factor: f32) -> Head {
    return Head({% for i in parts %}fma(x[{{ i }}], Part(factor), total[{{ i }}]), {% endfor %});
}

struct Span { first: u32, end: u32 }

// The keys that a query sees: with CAUSAL, none after its own position.
fn keys_of(query: u32) -> Span {
    let first = spans[at(p.spans, query, 0u)];
    var count = spans[at(p.spans, query, 1u)];
    if CAUSAL { count = min(count, spans[at(p.spans, query, 2u)] + 1u); }
    return Span(first, first + count);
}

// The queries that see a key: with CAUSAL, none before its own position.
fn queries_of(key: u32) -> Span {
    let first = spans[at(p.spans, key, 0u)];
    let skipped = select(0u, spans[at(p.spans, key, 2u)], CAUSAL);
    return Span(first + skipped, first + spans[at(p.spans, key, 1u)]);
}
