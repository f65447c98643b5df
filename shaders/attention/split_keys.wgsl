// Attention for decoding, where a query has no neighbour to share its keys with:
//
//     output = softmax(query · keysᵀ · scale + bias) · values
//
// A workgroup owns one head of one query, and takes its keys THREADS at a time. First each thread
// scores one key. Then the threads form teams with a thread for each vec4 of the head, and each team
// runs an online softmax over its share of the values, four at a time. At the end the teams' sums
// are joined. So a sentence's keys are all loaded at once, where one thread would wait for each in turn.
#set operands = ["queries", "keys", "values"]
#include "attention/operands.wgsl"
#include "attention/mask.wgsl"

struct Parameters {
    queries: View, keys: View, values: View, spans: View, bias: View,
    output: View, log_totals: View, key_rows: View,
    rows: u32, heads: u32, scale: f32, first_group: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> queries: array<Stored>;
@group(0) @binding(2) var<storage, read> keys_and_values: array<Stored>;
@group(0) @binding(3) var<storage, read> spans: array<u32>;
#if MAX_DISTANCE
@group(0) @binding(4) var<storage, read> bias: array<f32>;
#endif
@group(0) @binding(5) var<storage, read_write> results: array<Stored>;
@group(0) @binding(6) var<storage, read_write> log_totals: array<f32>;
#if KEY_ROWS
@group(0) @binding(7) var<storage, read> key_rows: array<u32>;
#endif

const TEAMS = THREADS / TEAM_THREADS;

var<workgroup> scores: array<f32, THREADS>;
var<workgroup> value_rows: array<u32, THREADS>;
var<workgroup> team_largest: array<f32, TEAMS>;
var<workgroup> team_totals: array<f32, TEAMS>;
var<workgroup> team_mixtures: array<vec4f, THREADS>;

fn query_dot_key(query: u32, key: u32, head: u32) -> f32 {
    var products = vec4f();
    for (var first = 0u; first < HEAD_QUADS; first += QUADS_IN_FLIGHT) {
#for i in range(QUADS_IN_FLIGHT)
        {
            let quad = min(first + {{ i }}u, HEAD_QUADS - 1u);
            let sum = fma(load_quad(QUERIES, query, head, quad), load_quad(KEYS, key, head, quad), products);
            products = select(products, sum, HEAD_QUADS % QUADS_IN_FLIGHT == 0u || first + {{ i }}u < HEAD_QUADS);
        }
#endfor
    }
    return sum_of(products);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group_in_grid(group) / p.heads;
    let head = group_in_grid(group) % p.heads;
    if row >= p.rows { return; }
    let span = keys_of(row);
    let team = thread / TEAM_THREADS;
    let quad = min(thread % TEAM_THREADS, HEAD_QUADS - 1u);

    var largest = LOWEST;
    var total = 0.0;
    var mixture = vec4f();
    for (var block = span.first; block < span.end; block += THREADS) {
        // A thread past the last key names that key's row, with a score that gives it no weight.
        let key = block + thread;
        let own_row = key_row(min(key, span.end - 1u));
        var score = LOWEST;
        if key < span.end {
            score = query_dot_key(row, own_row, head) * p.scale + relative_bias(key, span.diagonal, head);
        }
        scores[thread] = score;
        value_rows[thread] = own_row;
        workgroupBarrier();

        for (var first = 4u * team; first < min(THREADS, span.end - block); first += 4u * TEAMS) {
            let four = vec4f(scores[first], scores[first + 1u], scores[first + 2u], scores[first + 3u]);
            let raised = max(largest, max(max(four.x, four.y), max(four.z, four.w)));
            let shrink = exp(largest - raised);
            let weights = exp(four - raised);
            largest = raised;
            total = total * shrink + sum_of(weights);
            mixture *= shrink;
#for i in range(4)
            mixture = fma(load_quad(VALUES, value_rows[first + {{ i }}u], head, quad), vec4f(weights[{{ i }}]), mixture);
#endfor
        }
        // The next block overwrites what slower threads may still be reading.
        workgroupBarrier();
    }

    team_mixtures[thread] = mixture;
    if thread % TEAM_THREADS == 0u {
        team_largest[team] = largest;
        team_totals[team] = total;
    }
    workgroupBarrier();
    // The first team merges the other teams' results into its own.
    if thread >= HEAD_QUADS { return; }
    for (var other = 1u; other < TEAMS; other++) {
        let raised = max(largest, team_largest[other]);
        let shrink = exp(largest - raised);
        let weight = exp(team_largest[other] - raised);
        largest = raised;
        total = total * shrink + team_totals[other] * weight;
        mixture = mixture * shrink + team_mixtures[other * TEAM_THREADS + thread] * weight;
    }
    store_quad(p.output, row, head, quad, mixture / total);
    if thread == 0u { log_totals[at(p.log_totals, row, head)] = largest + log(total); }
}
