// What the fused attention shaders share: one head's vector, the mask, and the bias.
//
// Queries are [rows, heads · HEAD_WIDTH], and keys and values likewise, each read in place by its
// View. Sentences lie end to end, and `spans` holds three numbers for each row: the first and the
// count of the rows on the other side that it meets, and its own position in its sentence. That is
// the whole mask. Rows outside the span are never visited, so no padding exists to be masked.
#include "common/views.wgsl"
#set parts = range(HEAD_WIDTH // PART_WIDTH // LANES)

// A head moves as quads where its width allows, and as single floats otherwise. LANES threads share
// it, part by part in turn, and a Head is one thread's share. Four lanes need a quarter of the
// registers, and read neighbouring quads.
alias Part = {{ "vec4f" if PART_WIDTH == 4 else "f32" }};
alias StoredPart = {{ "vec4<Input>" if PART_WIDTH == 4 else "Input" }};
const PARTS = HEAD_WIDTH / PART_WIDTH;
alias Head = array<Part, PARTS / LANES>;

fn to_stored(part: Part) -> StoredPart {
    return to_output(vec4f(part)){{ "" if PART_WIDTH == 4 else ".x" }};
}

fn head_at(view: View, row: u32, head: u32) -> u32 {
    return at(view, row, head * HEAD_WIDTH) / PART_WIDTH;
}

fn dot_heads(x: Head, y: Head) -> f32 {
    // Not `Part()`: beside a `vec4f()`, naga would define its HLSL function for zero twice.
    var products = Part(0.0);
#for i in parts
    products = fma(x[{{ i }}], y[{{ i }}], products);
#endfor
    var sum = {{ "sum_of(products)" if PART_WIDTH == 4 else "products" }};
#if LANES == 4
    // No subgroup is smaller than four, and a head's lanes all take the same branches.
    sum += subgroupShuffleXor(sum, 1u);
    sum += subgroupShuffleXor(sum, 2u);
#endif
    return sum;
}

fn scaled(x: Head, factor: f32) -> Head {
    return Head({% for i in parts %}x[{{ i }}] * factor, {% endfor %});
}

// total + x · factor
fn add_scaled(total: Head, x: Head, factor: f32) -> Head {
    return Head({% for i in parts %}fma(x[{{ i }}], Part(factor), total[{{ i }}]), {% endfor %});
}

// The rows on the other side that a row meets, and the one of them at its own position.
struct Span { first: u32, end: u32, level: u32 }

fn whole_span(row: u32) -> Span {
    let first = spans[at(p.spans, row, 0u)];
    return Span(first, first + spans[at(p.spans, row, 1u)], first + spans[at(p.spans, row, 2u)]);
}

// The keys that a query sees: with CAUSAL, none after its own position.
fn keys_of(query: u32) -> Span {
    let span = whole_span(query);
    return Span(span.first, select(span.end, min(span.end, span.level + 1u), CAUSAL), span.level);
}

// The queries that see a key: with CAUSAL, none before its own position.
fn queries_of(key: u32) -> Span {
    let span = whole_span(key);
    return Span(select(span.first, span.level, CAUSAL), span.end, span.level);
}

// With a REACH, `bias` is [2 · REACH + 1, heads]: what to add to a score whose key lies that many
// positions before or after its query. Keys further away get the outermost row's.
fn relative_bias(key: u32, query: u32, head: u32) -> f32 {
#if REACH
    let distance = clamp(i32(key) - i32(query), -i32(REACH), i32(REACH));
    return bias[at(p.bias, u32(distance + i32(REACH)), head)];
#else
    return 0.0;
#endif
}
