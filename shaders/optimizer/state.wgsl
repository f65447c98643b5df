// What the optimiser remembers between updates. It stays on the device, so that skipping an update
// needs no word from the host. A zeroed buffer is the state before the first.
struct State {
    // Adam's bias corrections, 1 − β₁ᵗ and 1 − β₂ᵗ.
    corrections: vec2f,
    // What this update multiplies gradients by, to clip their norm.
    gradient_scale: f32,
    gradient_norm: f32,
    // How many updates have been skipped: in a row up to now, and in all.
    skipped_in_a_row: f32,
    skipped: f32,
}

// The state lies in a buffer of floats, wherever its View says.
fn load_state() -> State {
    let i = p.state.x;
    return State(vec2f(stored[i], stored[i + 1u]), stored[i + 2u], stored[i + 3u], stored[i + 4u], stored[i + 5u]);
}
