// 1 / the L2 norm of a row of `vectors[rows, p.width]`. As in PyTorch, the norm is at least 1e-12.
fn inverse_length(row: u32) -> f32 {
    var squares = vec4f();
    for (var column = 0u; column < p.width; column += 4u) {
        let quad = zero_outside(vectors[quad_at(p.vectors, row, column)], column, p.width);
        squares += quad * quad;
    }
    return inverseSqrt(max(sum_of(squares), 1e-24));
}
