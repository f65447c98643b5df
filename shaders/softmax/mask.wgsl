// The number of unmasked columns in a row. `spans` is attention's table, so its entry serves
// `rows_per_span` rows: one for each head. forward.wgsl describes the mask.
#include "common/views.wgsl"
#include "common/rows.wgsl"

fn visible_columns(row: u32) -> u32 {
    let count = spans[at(p.spans, row / p.rows_per_span, 1u)];
    let position = spans[at(p.spans, row / p.rows_per_span, 2u)];
    return select(count, min(count, position + 1u), CAUSAL);
}
