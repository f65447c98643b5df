// Finishes the gradient norm from squares.wgsl's sums, and decides the update: how far to clip it,
// or to skip it because a gradient is not finite. One workgroup does it all.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "optimizer/state.wgsl"

struct Parameters { squares: View, state: View, betas: vec2f, rows: u32, max_norm: f32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> squares: array<f32>;
@group(0) @binding(2) var<storage, read_write> stored: array<f32>;

// By its bits, because fast-math compilers assume that comparisons never meet a NaN.
fn is_finite(value: f32) -> bool {
    return (bitcast<u32>(value) & 0x7f800000u) != 0x7f800000u;
}

fn advance(before: State, total: f32) -> State {
    var state = before;
    if !is_finite(total) {
        state.skipped_in_a_row += 1.0;
        state.skipped += 1.0;
        return state;
    }
    state.skipped_in_a_row = 0.0;
    state.gradient_norm = sqrt(total);
    // A limit of zero means no clipping.
    state.gradient_scale = select(1.0, min(1.0, p.max_norm / (sqrt(total) + 1e-6)), p.max_norm > 0.0);
    // 1 − βᵗ by recurrence: `pow` is too coarse on some GPUs for a difference this small.
    state.corrections = p.betas * state.corrections + (1.0 - p.betas);
    return state;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) lane: u32) {
    var partial = 0.0;
    for (var row = lane; row < p.rows; row += LANES) { partial += squares[at(p.squares, row, 0u)]; }
    let total = row_sum(lane, vec2f(partial)).x;
    if lane != 0u { return; }

    let state = advance(load_state(), total);
#for field in ["corrections.x", "corrections.y", "gradient_scale", "gradient_norm", "skipped_in_a_row", "skipped"]
    stored[p.state.x + {{ loop.index0 }}u] = state.{{ field }};
#endfor
}
