//! Starters, rewritten shaders and sweeps, under `bench`. No test depends on how fast anything is.

use serde_json::{Value, json};

use crate::lab::{assert_holds, number, row, rows};
use crate::workspace::Workspace;

/// It shares only its first line with the starter, and was written from that file's header.
const REWRITTEN: &str = "// @replaces softmax/forward.wgsl in softmax=naive
struct Parameters { spans: vec2u, x: vec2u, y: vec2u, rows: u32, columns: u32, rows_per_span: u32 }
@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> spans: array<u32>;
@group(0) @binding(2) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
const STEP = 1u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = (group.y * GROUPS_PER_FOLD + group.x) * THREADS + thread;
    if row >= p.rows { return; }
    let span = p.spans.x + row / p.rows_per_span * p.spans.y;
    let seen = select(spans[span + 1u], min(spans[span + 1u], spans[span + 2u] + 1u), CAUSAL);
    let first = p.x.x + row * p.x.y;
    var top = x[first];
    for (var i = 1u; i < seen; i++) { top = max(top, x[first + i]); }
    var sum = 0.0;
    for (var i = 0u; i < seen; i += {{ STEP }}u) { sum += exp(x[first + i] - top); }
    for (var i = 0u; i < p.columns; i++) {
        y[p.y.x + row * p.y.y + i] = select(0.0, exp(x[first + i] - top) / sum, i < seen);
    }
}
";
const SOFTMAX: &str = "bench --shape 8x16 --variant softmax=naive --shader my.wgsl";

fn variants(list: &Value) -> Vec<&str> {
    let mut names = Vec::from_iter(rows(list).iter().map(|row| row["variant"].as_str().unwrap()));
    names.sort_unstable();
    names
}

#[test]
fn a_starter_is_ranked_as_it_is_even_for_an_operation_without_shaders() {
    let workspace = Workspace::new();
    workspace.write("my.wgsl", workspace.succeed("shaders feed_forward --starter").stdout);
    let list = workspace.json("bench --shader my.wgsl --shape 8 --variant feed_forward=naive");
    let own = row(&list, "variant", "my.wgsl");
    assert!(own["operation"] == "feed_forward" && number(own, "error") < 1e-5, "{own}");
    workspace.fail(2, "bench softmax --shader my.wgsl", &["my.wgsl, line 1", "of matmul"]);
}

#[test]
fn a_rewritten_shader_is_swept_and_its_wrong_combinations_are_skipped() {
    let workspace = Workspace::new();
    workspace.write("my.wgsl", REWRITTEN);
    let outcome =
        workspace.succeed(&format!("{SOFTMAX} --sweep STEP=1,2 --sweep THREADS=8 --json"));
    assert_holds(
        &outcome.stderr,
        &[
            "takes the place of softmax/forward.wgsl in softmax=naive\n",
            "leaving out softmax=my.wgsl STEP=2",
        ],
    );
    let list = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(variants(&list), ["my.wgsl STEP=1 THREADS=8", "naive"]);
    let own = row(&list, "variant", "my.wgsl STEP=1 THREADS=8");
    assert_eq!(own["constants"], json!({"STEP": 1, "THREADS": 8}));

    workspace.fail(2, &format!("{SOFTMAX} --sweep STRIDE=1"), &["\"STRIDE\"", "STEP"]);
    workspace
        .write("my.wgsl", REWRITTEN.replace("const STEP", "const CAUSAL = false;\nconst STEP"));
    workspace.fail(2, SOFTMAX, &["weights[", "CAUSAL is true in this case"]);
    workspace.write("my.wgsl", REWRITTEN.replace("forward.wgsl", "sideways.wgsl"));
    workspace.fail(2, SOFTMAX, &["my.wgsl, line 1", "softmax/backward.wgsl"]);
}

#[test]
fn our_variant_is_swept_and_a_combination_that_does_not_compile_is_skipped() {
    let line =
        "bench softmax --shape 8x16 --variant softmax=naive --like workgroup --sweep THREADS=32,48";
    let outcome = Workspace::new().succeed(&format!("{line} --json"));
    // Its tree of sums needs a power of two.
    assert_holds(&outcome.stderr, &["leaving out softmax=workgroup THREADS=48"]);
    assert_eq!(
        variants(&serde_json::from_str(&outcome.stdout).unwrap()),
        ["naive", "workgroup THREADS=32"]
    );
}
