// Loads for the tiled matmuls, a vec4 at a time. A variant reads through these functions, which
// hide transposes and edges, and hands each finished vec4 to epilogue.wgsl's `store`.
#include "matmul/epilogue.wgsl"
#from "common/weights.wgsl" import declare_weights

@group(0) @binding(1) var<storage, read> a: array<vec4<Input>>;
{{ declare_weights("b", 2) }}

// A 4×4 piece of a matrix: block[i] is its row i.
alias Block = mat4x4f;

// Reads past an edge are moved inside it. Along m and n they feed outputs that are never stored;
// along k they would enter a sum, so `a_quad` and `b_quad` replace them with zero.
fn clamped(view: View, first_row: u32, row: u32, column: u32, size: vec2u) -> u32 {
    return quad_at(view, first_row + min(row, size.x - 1u), min(column, size.y - 1u) & ~3u);
}

// The index of the vec4 that holds element (row, k) of A. It runs along k unless transposed.
fn a_index(row: u32, k: u32) -> u32 {
    if TRANSPOSE_A { return clamped(p.a, first_rows.x, k, row, vec2u(p.k, p.m)); }
    return clamped(p.a, first_rows.x, row, k, vec2u(p.m, p.k));
}

// The index of the vec4 that holds element (k, column) of B. It runs along k if transposed.
fn b_index(k: u32, column: u32) -> u32 {
    if TRANSPOSE_B { return clamped(p.b, first_rows.y, column, k, vec2u(p.n, p.k)); }
    return clamped(p.b, first_rows.y, k, column, vec2u(p.k, p.n));
}

// How far those indices move when k grows by `depth`, a multiple of four.
fn a_step(depth: u32) -> u32 { return select(1u, p.a.y, TRANSPOSE_A) * (depth / 4u); }
fn b_step(depth: u32) -> u32 { return select(p.b.y, 1u, TRANSPOSE_B) * (depth / 4u); }

fn a_quad(row: u32, k: u32) -> vec4f {
    let quad = vec4f(a[a_index(row, k)]);
    if ALIGNED_K { return quad; }
    if TRANSPOSE_A { return select(vec4f(), quad, k < p.k); }
    return zero_outside(quad, k & ~3u, p.k);
}

fn b_quad(k: u32, column: u32) -> vec4f {
    let quad = b_weights(b_index(k, column));
    if ALIGNED_K { return quad; }
    if TRANSPOSE_B { return zero_outside(quad, k & ~3u, p.k); }
    return select(vec4f(), quad, k < p.k);
}

// The block of A whose corner is (row, k), both multiples of four.
fn a_block(row: u32, k: u32) -> Block {
    if TRANSPOSE_A {
        return transpose(Block(a_quad(row, k), a_quad(row, k + 1u), a_quad(row, k + 2u), a_quad(row, k + 3u)));
    }
    return Block(a_quad(row, k), a_quad(row + 1u, k), a_quad(row + 2u, k), a_quad(row + 3u, k));
}

// The block of B whose corner is (k, column), both multiples of four.
fn b_block(k: u32, column: u32) -> Block {
    if TRANSPOSE_B {
        return transpose(Block(b_quad(k, column), b_quad(k, column + 1u), b_quad(k, column + 2u), b_quad(k, column + 3u)));
    }
    return Block(b_quad(k, column), b_quad(k + 1u, column), b_quad(k + 2u, column), b_quad(k + 3u, column));
}

// total + left · right, for one row of four values.
fn row_times_block(left: vec4f, right: Block, total: vec4f) -> vec4f {
    var sum = fma(vec4f(left.x), right[0], total);
    sum = fma(vec4f(left.y), right[1], sum);
    sum = fma(vec4f(left.z), right[2], sum);
    return fma(vec4f(left.w), right[3], sum);
}

// total + left · right
fn multiply_add(left: Block, right: Block, total: Block) -> Block {
    return Block(
        row_times_block(left[0], right, total[0]),
        row_times_block(left[1], right, total[1]),
        row_times_block(left[2], right, total[2]),
        row_times_block(left[3], right, total[3]),
    );
}

fn store_block(row: u32, column: u32, products: Block) {
    store(row, column, products[0]);
    store(row + 1u, column, products[1]);
    store(row + 2u, column, products[2]);
    store(row + 3u, column, products[3]);
}
