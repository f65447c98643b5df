// Copies new keys and values, [rows, columns], into a cache. `spans` is attention's table: a row
// goes to its sentence's first cache row plus its position. A thread owns one quad.
#include "common/cells.wgsl"

struct Parameters { fresh: View, spans: View, cache: View, rows: u32, columns: u32 }

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> fresh: array<vec4f>;
@group(0) @binding(2) var<storage, read> spans: array<u32>;
@group(0) @binding(3) var<storage, read_write> cache: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.columns);
    if cell.row >= p.rows { return; }
    let destination = spans[at(p.spans, cell.row, 0u)] + spans[at(p.spans, cell.row, 2u)];
    cache[quad_at(p.cache, destination, cell.column)] = fresh[quad_at(p.fresh, cell.row, cell.column)];
}
