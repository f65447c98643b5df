// The last dispatch of every compute pass. It counts the passes that ran to their end, so that the
// host can tell when a driver has dropped one. See src/gpu/completion.rs.

@group(0) @binding(0) var<storage, read_write> completed: u32;

@compute @workgroup_size(1)
fn main() {
    completed += 1u;
}
