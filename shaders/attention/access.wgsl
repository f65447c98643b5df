// WGSL cannot pass a buffer or a loop's body to a function, so these macros write the code out.
// Each expects `place`, the thread's Place, and names a matrix by its View.

#macro buffer(view)
{{- {"keys": "keys_and_values", "values": "keys_and_values", "d_keys": "gradients", "d_values": "gradients"}[view] | default(view) -}}
#endmacro

// This thread's share of the head whose first part is `source[first]`.
#macro share(source, first)
{{- "Head(" }}{% for i in range(HEAD_WIDTH // PART_WIDTH // LANES) %}Part({{ source }}[{{ first }} + place.lane + {{ i * LANES }}u]), {% endfor %}{{ ")" -}}
#endmacro

#macro load(view, row="place.row")
{{- share(buffer(view), "head_at(p." ~ view ~ ", " ~ row ~ ", place.head)") -}}
#endmacro

#macro store(view, head)
    let {{ view }}_share = {{ head }};
  #for i in range(HEAD_WIDTH // PART_WIDTH // LANES)
    {{ buffer(view) }}[head_at(p.{{ view }}, place.row, place.head) + place.lane + {{ i * LANES }}u] = to_stored({{ view }}_share[{{ i }}]);
  #endfor
#endmacro

// Runs its body for each row `other` in `span`, which `span_of` gave, with the heads of that row
// in two matrices under two names. See walk.wgsl.
#macro for_each_other(span_of, first_name, first, second_name, second)
  #if WALK == 0
    for (var other = span.first; other < select(0u, span.end, place.live); other++) {
        let other_row = {{ "key_rows[p.key_rows.x + other]" if KEY_ROWS else "other" }};
        let {{ first_name }} = {{ load(first, "other_row") }};
        let {{ second_name }} = {{ load(second, "other_row") }};
{{ caller() }}
    }
  #else
    // Packed sentences' spans never step back, so the outer rows' bound them all.
    let all_first = {{ span_of }}(rows_of(group).x).first;
    let all_end = {{ span_of }}(rows_of(group).y).end;
  #endif
  #if WALK == 1
    for (var other = all_first; other < all_end; other++) {
        let {{ first_name }} = {{ load(first, "other") }};
        let {{ second_name }} = {{ load(second, "other") }};
        if other >= span.first && other < span.end {
{{ caller() }}
        }
    }
  #elif WALK == 2
    for (var tile = all_first; tile < all_end; tile += TILE) {
        for (var i = index_of(thread); i < min(TILE, all_end - tile) * PARTS; i += THREADS) {
            first_tile[i] = Part({{ buffer(first) }}[head_at(p.{{ first }}, tile + i / PARTS, place.head) + i % PARTS]);
            second_tile[i] = Part({{ buffer(second) }}[head_at(p.{{ second }}, tile + i / PARTS, place.head) + i % PARTS]);
        }
        workgroupBarrier();
        for (var other = max(tile, span.first); other < min(tile + TILE, span.end); other++) {
            let {{ first_name }} = {{ share("first_tile", "(other - tile) * PARTS") }};
            let {{ second_name }} = {{ share("second_tile", "(other - tile) * PARTS") }};
{{ caller() }}
        }
        // The next round overwrites tiles that slower threads may still be reading.
        workgroupBarrier();
    }
  #endif
#endmacro
