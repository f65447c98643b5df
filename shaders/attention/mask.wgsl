// Which keys a query sees in the fused attention shaders, and what is added to their scores.
//
// Sentences lie end to end, and `spans` holds three numbers for each row: the first and the count
// of the rows on the other side (a query's keys, or a key's queries), and its own position in its
// sentence. That is the whole mask. Outside a cache, spans never step back from one row to the
// next, so those of the first and the last of some consecutive rows bound them all.

// For a query, the keys that it attends to, and for a key, its queries. `diagonal` is the one of
// them at the row's own position.
struct Span { first: u32, end: u32, diagonal: u32 }

fn whole_span(row: u32) -> Span {
    let first = spans[at(p.spans, row, 0u)];
    return Span(first, first + spans[at(p.spans, row, 1u)], first + spans[at(p.spans, row, 2u)]);
}

// The keys that a query sees. The causal mask hides those after its own position.
fn keys_of(query: u32) -> Span {
    let span = whole_span(query);
    return Span(span.first, select(span.end, min(span.end, span.diagonal + 1u), CAUSAL), span.diagonal);
}

// The queries that see a key: with CAUSAL, none before its own position.
fn queries_of(key: u32) -> Span {
    let span = whole_span(key);
    return Span(select(span.first, span.diagonal, CAUSAL), span.end, span.diagonal);
}

// A key's queries if this shader's threads own keys, and otherwise a query's keys.
fn span_of(row: u32) -> Span {
    return {{ "queries_of" if OWNS_KEYS else "keys_of" }}(row);
}

// With KEY_ROWS, a span counts entries of that table, each of which names a key's row in a cache.
fn key_row(entry: u32) -> u32 {
    return {{ "key_rows[p.key_rows.x + entry]" if KEY_ROWS else "entry" }};
}

// `bias` is [2 · MAX_DISTANCE + 1, heads]: what to add to a score, by the distance from its query to
// its key. Keys further away get the outermost row's. A MAX_DISTANCE of 0 means no bias.
fn relative_bias(key: u32, query: u32, head: u32) -> f32 {
#if MAX_DISTANCE
    let distance = clamp(i32(key) - i32(query), -i32(MAX_DISTANCE), i32(MAX_DISTANCE));
    return bias[at(p.bias, u32(distance + i32(MAX_DISTANCE)), head)];
#else
    return 0.0;
#endif
}
