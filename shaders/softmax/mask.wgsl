// The number of unmasked columns in a row. `spans` is attention's table, with an entry
// for every `rows_per_span` rows: one for each head.
#include "common/views.wgsl"
#include "common/rows.wgsl"

fn visible_columns(row: u32) -> u32 {
    let count = spans[at(p.spans, row / p.rows_per_span, 1u)];
    let position = spans[at(p.spans, row / p.rows_per_span, 2u)];
    return select(count, min(count, position + 1u), CAUSAL);
}
