//! `check`, `bench` and `tune`, at the smallest sizes. No test depends on how fast anything is.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::workspace::{TRAIN, Workspace};

const EXAMPLE: &str = include_str!("../../examples/shaders/four_by_four.wgsl");
/// Ranks a user's shader against naive alone, on more rows than `matrix_vector` takes.
const RANK: &str = "bench --shape 72x20x12 --variant matmul=naive --shader";
const SOFTMAX: &str = "bench softmax --shape 8x16 --variant softmax=workgroup";

pub fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
pub fn row<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    let found = rows(list).iter().find(|row| row[key] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[track_caller]
pub fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"))
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-6, "{found} is not {expected}");
}

#[track_caller]
pub fn assert_holds(text: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(text.contains(word), "no `{word}` in {text}"));
}

/// The cache's file of this kind.
fn cached(workspace: &Workspace, kind: &str) -> PathBuf {
    let mut paths = fs::read_dir(&workspace.cache).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.to_str().unwrap().ends_with(&format!(".{kind}.json"))).unwrap()
}

fn edit_cache(workspace: &Workspace, kind: &str, change: impl FnOnce(&mut Value)) {
    let path = cached(workspace, kind);
    let mut contents = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    change(&mut contents);
    fs::write(path, contents.to_string()).unwrap();
}

#[test]
fn check_reports_each_variant_and_overturns_an_old_verdict() {
    let workspace = Workspace::new().with_own_cache();
    let report = workspace.json("check softmax");
    assert_eq!(report["failed"], 0);
    assert_eq!(report["passed"], rows(&report["variants"]).len());
    assert_eq!(rows(&report["variants"]).len() + rows(&report["left_out"]).len(), 3);
    assert!(number(row(&report["variants"], "variant", "naive"), "cases") > 1.0);

    edit_cache(&workspace, "checked", |file| file["entries"]["softmax=workgroup"] = false.into());
    let outcome = workspace.succeed(SOFTMAX);
    assert_holds(&outcome.stderr, &["leaving out softmax=workgroup"]);
    assert!(outcome.stdout.contains("naive") && !outcome.stdout.contains("workgroup"));

    let text = workspace.succeed("check softmax --variant softmax=workgroup").stdout;
    let driver = report["adapter"]["driver"].as_str().unwrap();
    let version = env!("CARGO_PKG_VERSION");
    assert_holds(&text, &[version, std::env::consts::OS, driver, "limits:", "2 passed, 0 failed"]);
    assert_holds(&workspace.succeed(SOFTMAX).stdout, &["workgroup", "GB/s", "chosen"]);
}

#[test]
fn train_checks_its_variants_once_for_each_driver() {
    let mut workspace = Workspace::new().with_own_cache();
    workspace.environment.push(("RUST_LOG", "wgformer=info"));
    let line = format!("{TRAIN} --max-steps 1 --out model --overwrite");
    let checks = || workspace.succeed(&line).stderr.contains("checking matmul=");
    assert!(checks());
    assert!(!checks());
    edit_cache(&workspace, "checked", |file| file["driver"] = "an older one".into());
    assert!(checks());
}

#[test]
fn bench_ranks_variants_and_its_figures_agree() {
    let workspace = Workspace::new();
    let list = workspace.json("bench matmul --shape 24x20x12:nt --variant matmul=shared_tile");
    let [first, second] = rows(&list) else { panic!("{list}") };
    assert!(number(first, "milliseconds") <= number(second, "milliseconds"));
    let [naive, tiled] = ["naive", "shared_tile"].map(|name| row(&list, "variant", name));
    assert_eq!([&tiled["chosen"], &naive["chosen"]], [true, false]);
    assert_eq!((&tiled["shape"], tiled.get("gbps")), (&json!("24x20x12:nt"), None));
    let milliseconds = number(tiled, "milliseconds");
    assert_close(1e6 * number(tiled, "gflops") * milliseconds, 2.0 * 24.0 * 20.0 * 12.0);
    assert_close(number(tiled, "speedup") * milliseconds, number(naive, "milliseconds"));
    // Either both are first and tie, or neither ties.
    let is_tie = second["rank"] == 1;
    assert_eq!(
        [&first["rank"], &first["tied"], &second["tied"]],
        [&json!(1), &json!(is_tie), &json!(is_tie)]
    );
    assert_eq!(
        (&tiled["includes_backward"], tiled.get("forward_milliseconds")),
        (&json!(false), None)
    );
    assert!(number(tiled, "error") < 1e-5 && number(tiled, "spread") >= 0.0);
    assert!(number(tiled, "device_bytes") >= 4.0 * (24.0 * 12.0 + 20.0 * 12.0 + 24.0 * 20.0));
}

#[test]
fn bench_compares_with_what_powershell_saved() {
    let workspace = Workspace::new();
    let mut old = workspace.json(SOFTMAX);
    old[0]["milliseconds"] = 1000.into();
    old[1]["shape"] = "9x16".into();
    let text = format!("\u{feff}{old:#}\n").replace('\n', "\r\n");
    workspace.write("old.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let new = workspace.json(&format!("{SOFTMAX} --compare old.json"));
    let [matched, unmatched] =
        [0, 1].map(|at| row(&new, "variant", old[at]["variant"].as_str().unwrap()));
    assert_close(number(matched, "change"), number(matched, "milliseconds") / 1000.0 - 1.0);
    assert_eq!((unmatched.get("change"), unmatched.get("gflops")), (None, None));
}

#[test]
fn wrong_requests_are_refused_before_any_timing() {
    let workspace = Workspace::new();
    workspace.write("devices.json", r#"[{"name": "a card"}]"#);
    workspace.write("my.wgsl", EXAMPLE);
    workspace.write("empty.wgsl", "");
    for (line, words) in [
        ("bench convolution", &["matmul", "attention"][..]),
        ("bench matmul --shape 8 --shape 8x8", &["\"8x8\"", "MxNxK"]),
        ("bench matmul --shape 8 --shape 100000", &["GFLOP", "limit"]),
        ("bench softmax --shape 16384x1000000", &["GiB", "limit"]),
        ("bench matmul --shape 512 --max-memory 1MiB", &["--max-memory"]),
        ("bench --compare devices.json", &["devices.json", "bench --json"]),
        ("bench --compare missing.json", &["missing.json"]),
        ("bench attention --shape 1x8x1x8:biased --variant attention=naive", &["no variant"]),
        ("bench --html missing/report.html", &["folder that exists"]),
        ("bench --shader missing.wgsl", &["missing.wgsl"]),
        ("bench matmul --shader my.wgsl --like best", &["\"best\"", "split_k"]),
        ("bench norm_linear --shader empty.wgsl --like naive", &["no shader"]),
        ("bench matmul --like naive", &["--like", "--sweep"]),
        ("bench --sweep THREADS=32", &["--sweep", "operation"]),
        ("bench matmul --sweep DEPTH", &["TILE_ROWS=32,64,128"]),
        ("bench matmul --sweep DEPTH=8 --like naive", &["\"DEPTH\"", "TILE_COLUMNS"]),
        ("bench matmul --sweep SPLIT_K=1", &["\"SPLIT_K\""]),
        ("bench matmul --sweep A=1,2,3,4,5 --sweep B=1,2,3,4,5 --sweep C=1,2,3", &["75", "64"]),
        ("bench matmul --model nano --batch-tokens 0", &["batch-tokens"]),
        ("bench --dry-run", &["--model"]),
        ("tune --model huge", &["folder", "nano"]),
        ("tune --model .", &["config.json"]),
        ("tune --model nano --vocab-size 0", &["vocab-size"]),
    ] {
        workspace.fail(2, line, words);
    }
}

#[test]
fn a_users_shader_is_ranked_and_its_name_stays_text() {
    let workspace = Workspace::new().with_own_cache();
    let name = "r&d's.wgsl";
    // Only a grid from the file's own constants covers the result.
    let shader = EXAMPLE.replace("TILE_ROWS = 32u", "TILE_ROWS = 8u");
    workspace.write(name, format!("\u{feff}{}", shader.lines().collect::<Vec<_>>().join("\r\n")));
    let outcome = workspace.succeed(&format!("{RANK} {name} --html report.html --json"));
    assert_holds(&outcome.stderr, &["takes the place of matmul/", "TILE_ROWS = 8"]);
    let list = serde_json::from_str(&outcome.stdout).unwrap();
    let own = row(&list, "variant", name);
    assert!(number(own, "error") < 1e-5 && number(own, "speedup") > 0.0 && own["chosen"] == false);
    assert!(!fs::read_to_string(cached(&workspace, "checked")).unwrap().contains(name));

    let page = workspace.text("report.html");
    assert_holds(&page, &["r&amp;d&#x27;s.wgsl", "<polyline", "<circle", "<rect"]);
    for unwanted in [name, "<script", "http", "NaN"] {
        assert!(!page.contains(unwanted), "`{unwanted}` in {page}");
    }
}

#[test]
fn a_copy_of_an_attention_shader_is_launched_as_the_original_is() {
    let workspace = Workspace::new();
    workspace.write("my.wgsl", include_str!("../../shaders/attention/split_keys.wgsl"));
    let rows = workspace.json("bench attention --shape 2x9x2x16:cached --shader my.wgsl --like split_keys --variant attention=fused");
    assert!(rows.as_array().unwrap().iter().any(|row| row["variant"] == "my.wgsl"), "{rows}");
}

#[test]
fn a_faulty_shader_is_refused_with_the_reason() {
    let workspace = Workspace::new();
    let line = EXAMPLE.lines().position(|line| line.contains("store_block(")).unwrap() + 1;
    let at_line = format!("my.wgsl, line {line}:");
    for (right, wrong, words) in [
        ("column, sum);", "column, total);", &[&at_line, "`total`"][..]),
        ("k < p.k", "k + 4u < p.k", &["my.wgsl", "tolerance is 2e-5", "] is ", "should be"]),
        ("TILE_ROWS = 32u", "TILE_ROWS = 0u", &["my.wgsl", "TILE_ROWS", "from 1"]),
        ("const TILE_ROWS = 32u", "const SPLIT_K = 1u", &["SPLIT_K", "--like"]),
        ("fn main", "fn start", &["my.wgsl", "main"]),
    ] {
        workspace.write("my.wgsl", EXAMPLE.replace(right, wrong));
        workspace.fail(2, &format!("{RANK} my.wgsl"), words);
    }
}

#[test]
fn a_model_is_timed_and_split_by_kernel() {
    let workspace = Workspace::new();
    let line = "bench --model nano --batch-tokens 32 --vocab-size 50";
    let list = workspace.json(line);
    let [step, decoding] = ["training_step", "decoding"].map(|name| row(&list, "operation", name));
    for entry in [step, decoding] {
        let seconds = 1e-3 * number(entry, "milliseconds");
        assert_close(number(entry, "tokens_per_second") * seconds, number(entry, "tokens"));
        let total = |key| rows(&entry["kernels"]).iter().map(|each| number(each, key)).sum();
        assert_close(total("share"), 1.0);
        assert_close(total("dispatches"), number(entry, "dispatches"));
        assert_eq!(
            [&entry["architecture"]["vocab_size"], &entry["architecture"]["width"]],
            [50, 64]
        );
    }
    assert!((64.0..=1024.0).contains(&number(decoding, "tokens")));
    // A token's multiply-adds in an encoder layer and a decoder layer, twice, and in the output.
    let per_token = 2 * (34_816 + 52_288) + 64 * 50;
    assert_close(
        1e6 * number(step, "gflops") * number(step, "milliseconds"),
        6.0 * 32.0 * f64::from(per_token),
    );

    let dry = workspace.json(&format!("{line} --dry-run"));
    let [dry] = rows(&dry) else { panic!("{dry}") };
    assert!(dry["milliseconds"].is_null() && number(dry, "host_milliseconds") > 0.0);
    for key in ["dispatches", "device_bytes", "dropout", "label_smoothing"] {
        assert_eq!(number(dry, key), number(step, key), "{key}");
    }
}

#[test]
fn each_kind_of_model_is_timed_at_its_own_work() {
    for (fixture, entries, shader) in [
        ("heads/subfolder", &["training_step", "encoding"][..], "contrastive/cosines.wgsl"),
        ("heads/reranker", &["training_step", "encoding"], "cross_entropy/rows.wgsl"),
        ("whisper/model", &["encoding"], "add_norm/forward.wgsl"),
    ] {
        let workspace = Workspace::new().with_copy(fixture, "model");
        let list = workspace.json("bench --model model --batch-tokens 32");
        assert_eq!(Vec::from_iter(rows(&list).iter().map(|row| &row["operation"])), entries);
        row(&list[0]["kernels"], "shader", shader);
        assert!(
            rows(&list)
                .iter()
                .all(|row| number(row, "gflops") > 0.0 && row["description"].is_string())
        );
    }
}

#[test]
fn an_encoder_is_tuned() {
    let workspace = Workspace::new().with_copy("transformers/bert", "model").with_own_cache();
    let forced = "--variant matmul=register_tile --variant attention=fused --variant feed_forward=fused \
        --variant add_norm=naive --variant norm_linear=naive";
    let report = workspace.json(&format!("tune --model model --batch-tokens 32 {forced}"));
    row(&report["choices"], "operation", "optimizer");
}

#[test]
fn tuned_choices_are_used_until_the_cache_goes_stale() {
    let workspace = Workspace::with_model().with_own_cache();
    // Forced operations are passed over.
    let forced = "--variant matmul=register_tile --variant attention=fused --variant feed_forward=fused \
        --variant add_norm=naive --variant optimizer=naive --variant top_k=naive --variant norm_linear=naive";
    let report = workspace.json(&format!("tune --model model --batch-tokens 32 {forced}"));
    assert_eq!(report["cache"], cached(&workspace, "tuned").to_str().unwrap());
    let [tuned] = rows(&report["choices"]) else { panic!("{report}") };
    assert_eq!(tuned["operation"], "cross_entropy");
    assert!(number(tuned, "milliseconds") <= number(tuned, "default_milliseconds"));

    let chosen = || {
        let shape = tuned["shape"].as_str().unwrap();
        let outcome = workspace.succeed(&format!("bench cross_entropy --shape {shape} --json"));
        let list = serde_json::from_str(&outcome.stdout).unwrap();
        let chosen = rows(&list).iter().find(|row| row["chosen"] == true).unwrap();
        (chosen["variant"].clone(), outcome.stderr)
    };
    let other = if tuned["default"] == "naive" { "workgroup" } else { "naive" };
    edit_cache(&workspace, "tuned", |file| {
        assert_eq!(file["entries"][0]["variant"], tuned["variant"]);
        file["entries"][0]["variant"] = other.into();
    });
    assert_eq!(chosen().0, other);

    let assert_ignored = |problem| {
        let (variant, notes) = chosen();
        assert_eq!(variant, tuned["default"]);
        assert_holds(&notes, &["ignoring", problem, "wgformer tune"]);
    };
    edit_cache(&workspace, "tuned", |file| file["driver"] = "an older one".into());
    assert_ignored("another driver");
    // What a training run tuned by itself goes stale quietly.
    edit_cache(&workspace, "tuned", |file| file["entries"][0]["by"] = "run".into());
    let (variant, notes) = chosen();
    assert!(variant == tuned["default"] && !notes.contains("ignoring"), "{notes}");
    fs::write(cached(&workspace, "tuned"), "{\"adapter\": ").unwrap();
    assert_ignored("corrupt");
}
