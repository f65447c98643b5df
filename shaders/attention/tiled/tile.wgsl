// How the tiled (FlashAttention-style) shaders divide their work, and the small matmuls that they
// are made of.
//
// A workgroup owns one head of TILE_ROWS consecutive rows, which may belong to several sentences.
// It loops over their keys (or, for a tile of keys, their queries), called the "others", in blocks
// of BLOCK. A team of LANES threads owns four of the tile's rows, and every vec4f of a thread's has
// one component for each of the four. The lanes of a team take turns: over a block's others when
// they hold scores, and over the head's vec4s when they hold sums. No thread holds a whole head, so
// a wide one needs no more registers than a narrow one, and no subgroup operation is needed. Each
// vec4 read from shared memory serves four rows or LANE_OTHERS others.
// `src/kernels/operations/attention/tiles.rs` chooses the sizes.
//
// Everything that threads hand to each other goes through `scratch`. Each function that uses it
// writes, waits at a barrier, reads, and waits again, so that it is free for the next. All threads
// must therefore call those functions together.
#include "attention/operands.wgsl"
#include "attention/mask.wgsl"

var<workgroup> scratch: array<vec4f, SCRATCH_QUADS>;

// A number for each pair of one of the thread's rows and one of its others in a block.
alias Pairs = array<vec4f, LANE_OTHERS>;
// For each vec4 of the head that the thread owns, the sums of its four rows in those four columns.
alias Sums = array<mat4x4f, LANE_QUADS>;

// The values that are the same for a whole workgroup. Its rows attend to the others from
// `first_other` to `end_other`.
struct Tile { head: u32, first_row: u32, first_other: u32, end_other: u32 }

fn tile_of(group: vec3u) -> Tile {
    let first_row = group_in_grid(group) / p.heads * TILE_ROWS;
    let first_other = span_of(min(first_row, p.rows - 1u)).first;
    let end_other = span_of(min(first_row + TILE_ROWS, p.rows) - 1u).end;
    return Tile(group_in_grid(group) % p.heads, first_row, first_other, end_other);
}

// A thread's place in its tile, with the first of its team's rows, and the span of each as a first
// other and a count.
struct Place { tile: Tile, thread: u32, team: u32, lane: u32, row: u32, firsts: vec4u, counts: vec4u }

fn place_of(tile: Tile, thread: u32) -> Place {
    let team = thread / LANES;
    var place = Place(tile, thread, team, thread % LANES, tile.first_row + 4u * team, vec4u(), vec4u());
#for i in range(4)
    let span_{{ i }} = span_of(live_row(place, {{ i }}u));
    place.firsts[{{ i }}] = span_{{ i }}.first;
    place.counts[{{ i }}] = span_{{ i }}.end - span_{{ i }}.first;
#endfor
    return place;
}

// The team's i-th row, for loads. Rows past the last live one repeat it, and are not stored.
fn live_row(place: Place, i: u32) -> u32 {
    return min(place.row + i, p.rows - 1u);
}

fn is_live(place: Place, i: u32) -> bool {
    return place.row + i < p.rows;
}

// The thread's j-th other in the block that starts at row `block`.
fn other_of(place: Place, block: u32, j: u32) -> u32 {
    return block + j * LANES + place.lane;
}

// Whether any of the team's rows attends to one of `count` others from `first` on. Where a tile
// holds several sentences, or lies on the causal diagonal, whole subgroups skip the arithmetic by
// this.
fn meets(place: Place, first: u32, count: u32) -> bool {
    return first < place.firsts.w + place.counts.w && first + count > place.firsts.x;
}

// `rows` rows of `quads` vec4s each, in `scratch` from `start` on and `stride` apart.
struct Area { start: u32, rows: u32, quads: u32, stride: u32 }

// Fills an area from one head of an operand, with neighbouring threads on neighbouring vec4s. Rows
// from `end_row` on may hold NaN, so they repeat the row before. Vec4s past the head are zero.
fn stage(place: Place, area: Area, operand: Operand, first_row: u32, end_row: u32, first_quad: u32) {
    // A row gets a power of two of threads, so that each thread keeps to one column.
    let row_threads = 1u << firstLeadingBit(2u * area.quads - 1u);
    let rows_at_once = THREADS / row_threads;
    let column = place.thread % row_threads;
    let quad = first_quad + column;
    let is_inside = HEAD_QUADS % area.quads == 0u || quad < HEAD_QUADS;
    let top = place.thread / row_threads;
    let start = area.start + top * area.stride + column;
    if (area.quads == row_threads || column < area.quads) && (area.rows >= rows_at_once || top < area.rows) {
        for (var row = 0u; row < area.rows; row += rows_at_once) {
            let loaded = load_quad(operand, min(first_row + top + row, end_row - 1u), place.tile.head, select(0u, quad, is_inside));
            scratch[start + row * area.stride] = select(vec4f(), loaded, is_inside);
        }
    }
}

// An odd stride puts neighbouring lanes' rows in different banks.
const OWN_ROWS = Area(0u, TILE_ROWS, STAGED_QUADS, STAGED_QUADS | 1u);
const OTHER_ROWS = Area(TILE_ROWS * OWN_ROWS.stride, BLOCK, STAGED_QUADS, OWN_ROWS.stride);

// own[row] · other[other row] for the thread's pairs, STAGED_QUADS of the head at a time.
fn dot_products(place: Place, own: Operand, other: Operand, block: u32) -> Pairs {
    var products = Pairs();
    for (var first_quad = 0u; first_quad < HEAD_QUADS; first_quad += STAGED_QUADS) {
        stage(place, OWN_ROWS, own, place.tile.first_row, p.rows, first_quad);
        stage(place, OTHER_ROWS, other, block, place.tile.end_other, first_quad);
        workgroupBarrier();
        if meets(place, block, BLOCK) {
            let own_start = 4u * place.team * OWN_ROWS.stride;
            let other_start = OTHER_ROWS.start + place.lane * OTHER_ROWS.stride;
            for (var quad = 0u; quad < STAGED_QUADS; quad++) {
                let columns = transpose(mat4x4f({% for i in range(4) %}scratch[own_start + {{ i }}u * OWN_ROWS.stride + quad], {% endfor %}));
#for j in range(LANE_OTHERS)
                let other_{{ j }} = scratch[other_start + {{ j * LANES }}u * OTHER_ROWS.stride + quad];
  #for k in range(4)
                products[{{ j }}] = fma(columns[{{ k }}], vec4f(other_{{ j }}[{{ k }}]), products[{{ j }}]);
  #endfor
#endfor
            }
        }
        workgroupBarrier();
    }
    return products;
}

// Applies the attention mask: masked pairs get LOWEST.
fn masked(place: Place, block: u32, pairs: Pairs) -> Pairs {
    // An other before the span wraps around to a large number.
    return Pairs(
#for j in range(LANE_OTHERS)
        select(vec4f(LOWEST), pairs[{{ j }}], other_of(place, block, {{ j }}u) - place.firsts < place.counts),
#endfor
    );
}

// Scales the products of queries and keys, adds the bias, and masks them.
fn scores_of(place: Place, block: u32, products: Pairs) -> Pairs {
    var scores: Pairs;
#for j in range(LANE_OTHERS)
    scores[{{ j }}] = products[{{ j }}] * p.scale;
  #for i in range(4 if MAX_DISTANCE else 0)
    scores[{{ j }}][{{ i }}] += bias_between(place.row + {{ i }}u, other_of(place, block, {{ j }}u), place.tile.head);
  #endfor
#endfor
    return masked(place, block, scores);
}

// Only self-attention has a bias, so rows on the two sides are as far apart as their positions.
fn bias_between(row: u32, other: u32, head: u32) -> f32 {
    return relative_bias({{ "row, other" if OWNS_KEYS else "other, row" }}, head);
}

// Writes the thread's pairs to the start of `scratch`, as [teams, BLOCK]. The caller sets the barriers.
fn share_pairs(place: Place, pairs: Pairs) {
#for j in range(LANE_OTHERS)
    scratch[place.team * BLOCK + other_of(place, 0u, {{ j }}u)] = pairs[{{ j }}];
#endfor
}

const TERMS = Area(THREADS * LANE_OTHERS, STAGED_TERMS, HEAD_QUADS, LANES * LANE_QUADS);

// before + Σ weight · terms[other row] over a block, STAGED_TERMS rows at a time. Sums past the
// head's width are undefined.
fn add_weighted(place: Place, before: Sums, weights: Pairs, terms: Operand, block: u32) -> Sums {
    var sums = before;
    share_pairs(place, weights);
    for (var first = 0u; first < BLOCK; first += STAGED_TERMS) {
        stage(place, TERMS, terms, block + first, place.tile.end_other, 0u);
        workgroupBarrier();
        if meets(place, block + first, STAGED_TERMS) {
            for (var other = 0u; other < STAGED_TERMS; other++) {
                let weight = scratch[place.team * BLOCK + first + other];
#for i in range(LANE_QUADS)
                let term_{{ i }} = scratch[TERMS.start + other * TERMS.stride + {{ i * LANES }}u + place.lane];
  #for k in range(4)
                sums[{{ i }}][{{ k }}] = fma(weight, vec4f(term_{{ i }}[{{ k }}]), sums[{{ i }}][{{ k }}]);
  #endfor
#endfor
            }
        }
        workgroupBarrier();
    }
    return sums;
}

fn scaled(sums: Sums, factor: vec4f) -> Sums {
    return Sums(
#for i in range(LANE_QUADS)
        mat4x4f({% for k in range(4) %}sums[{{ i }}][{{ k }}] * factor, {% endfor %}),
#endfor
    );
}

// Joins the values of a team's lanes in a fixed order, and gives the result to each of them.
fn over_lanes(place: Place, value: vec4f, take_max: bool) -> vec4f {
    scratch[place.thread] = value;
    workgroupBarrier();
    var joined = scratch[place.team * LANES];
    for (var lane = 1u; lane < LANES; lane++) {
        let next = scratch[place.team * LANES + lane];
        joined = select(joined + next, max(joined, next), take_max);
    }
    workgroupBarrier();
    return joined;
}

fn sum_over_lanes(place: Place, value: vec4f) -> vec4f { return over_lanes(place, value, false); }
fn max_over_lanes(place: Place, value: vec4f) -> vec4f { return over_lanes(place, value, true); }

#if stores is not defined or stores
fn store_sums(place: Place, view: View, sums: Sums) {
  #for i in range(LANE_QUADS)
    {
        let quad = {{ i * LANES }}u + place.lane;
        let by_row = transpose(sums[{{ i }}]);
    #for row in range(4)
        if quad < HEAD_QUADS && is_live(place, {{ row }}u) {
            store_quad(view, place.row + {{ row }}u, place.tile.head, quad, by_row[{{ row }}]);
        }
    #endfor
    }
  #endfor
}
#endif
