// The optimiser's scalar state. It stays on the device, so that skipping an update
// or changing the loss scale needs no read-back.
struct State {
    // What the backward pass multiplies the loss by, to keep small gradients within f16's range.
    loss_scale: f32,
    // The number of updates since the loss scale last changed.
    steady_updates: f32,
    // Adam's bias corrections, 1 − β₁ᵗ and 1 − β₂ᵗ.
    corrections: vec2f,
    // What this update multiplies gradients by, to undo the loss scale and clip their norm.
    gradient_scale: f32,
    gradient_norm: f32,
    // How many updates have been skipped: in a row up to now, and in all.
    skipped_in_a_row: f32,
    skipped: f32,
}

// The state is two vec4s, wherever its View says.
fn load_state() -> State {
    let first = stored[quad_at(p.state, 0u, 0u)];
    let second = stored[quad_at(p.state, 0u, 4u)];
    return State(first.x, first.y, first.zw, second.x, second.y, second.z, second.w);
}
