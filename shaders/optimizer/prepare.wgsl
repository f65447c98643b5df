// Finishes the gradient norm from squares.wgsl's sums, and decides the update: how far to clip it,
// or to skip it because a gradient is not finite. One workgroup does it all.
//
// With LOSS_SCALING, a skipped update halves the loss scale, and a long run without one doubles it.
#include "common/views.wgsl"
#include "common/rows.wgsl"
#include "optimizer/state.wgsl"

struct Parameters { squares: View, state: View, betas: vec2f, rows: u32, max_norm: f32, growth_interval: f32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> squares: array<u32>;
@group(0) @binding(2) var<storage, read_write> stored: array<vec4f>;

// Fast-math compilers assume that arithmetic never yields a NaN, so a sum is tested by its raw
// bits. The limit also leaves room to add the sums up.
const LARGEST_SUM_BITS = 0x72000000u;

fn advance(before: State, total: f32, is_finite: bool) -> State {
    var state = before;
    if !is_finite {
        state.skipped_in_a_row += 1.0;
        state.skipped += 1.0;
        state.steady_updates = 0.0;
        if LOSS_SCALING { state.loss_scale = max(state.loss_scale / 2.0, 1.0); }
        return state;
    }
    state.skipped_in_a_row = 0.0;
    state.gradient_norm = sqrt(total) / before.loss_scale;
    // A limit of zero means no clipping.
    let clipping = select(1.0, min(1.0, p.max_norm / (state.gradient_norm + 1e-6)), p.max_norm > 0.0);
    state.gradient_scale = clipping / before.loss_scale;
    if LOSS_SCALING {
        state.steady_updates += 1.0;
        if state.steady_updates >= p.growth_interval {
            state.steady_updates = 0.0;
            state.loss_scale = min(state.loss_scale * 2.0, 16777216.0);
        }
    }
    // 1 − βᵗ by recurrence: `pow` is too coarse on some GPUs for a difference this small.
    state.corrections = p.betas * state.corrections + (1.0 - p.betas);
    return state;
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread, {{ subgroup_argument }}) {
    let lane = lane_of(thread);
    var partial = vec2f(); // the sum of the finite rows, and the count of the others
    for (var row = lane; row < p.rows; row += LANES) {
        let bits = squares[at(p.squares, row, 0u)];
        partial += select(vec2f(0.0, 1.0), vec2f(bitcast<f32>(bits), 0.0), bits <= LARGEST_SUM_BITS);
    }
    let totals = row_sum(thread, partial);
    if lane != 0u { return; }

    let state = advance(load_state(), totals.x, totals.y == 0.0);
    stored[quad_at(p.state, 0u, 0u)] = vec4f(state.loss_scale, state.steady_updates, state.corrections);
    stored[quad_at(p.state, 0u, 4u)] = vec4f(state.gradient_scale, state.gradient_norm, state.skipped_in_a_row, state.skipped);
}
