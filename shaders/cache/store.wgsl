// Copies new keys and values, [rows, columns], into a cache. `places` holds the cache row for each
// of them. A thread owns one float, because the keys follow the queries in their rows and need not
// start on a vec4.
#include "common/views.wgsl"

struct Parameters { fresh: View, places: View, cache: View, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> fresh: array<f32>;
@group(0) @binding(2) var<storage, read> places: array<u32>;
@group(0) @binding(3) var<storage, read_write> cache: array<f32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = group_number(group) * THREADS + thread;
    let row = number / p.columns;
    let column = number % p.columns;
    if row >= p.rows { return; }
    let destination = places[at(p.places, row, 0u)];
    cache[at(p.cache, destination, column)] = fresh[at(p.fresh, row, column)];
}
