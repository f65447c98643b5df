//! What `bench` says about its results, and how saved ones are compared.

use serde_json::{Value, json};

use crate::lab::{assert_close, assert_holds, number, rows};
use crate::shaders::without_adapter;
use crate::workspace::Workspace;

const NORM: &str = "bench layer_norm --shape 8x16 --variant add_norm=naive";

#[test]
fn a_row_names_its_machine_and_its_passes_and_a_baseline_from_elsewhere_is_pointed_out() {
    let workspace = Workspace::new();
    let outcome = workspace.succeed(&format!("{NORM} --json --html page.html"));
    assert_holds(&outcome.stderr, &["\"layer_norm\" belongs to the operation add_norm"]);
    let mut list: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let (row, adapter) = (&list[0], &workspace.json("devices")[0]);
    assert_eq!(
        [&row["adapter"], &row["backend"], &row["driver"], &row["version"]],
        [
            &adapter["name"],
            &adapter["backend"],
            &adapter["driver"],
            &json!(env!("CARGO_PKG_VERSION"))
        ]
    );
    assert_eq!(row["includes_backward"], true);
    let passes = ["forward_milliseconds", "backward_milliseconds"].map(|key| number(row, key));
    assert_close(passes[0] + passes[1], number(row, "milliseconds"));
    let page = workspace.text("page.html");
    assert_holds(&page, &["forward and backward together", "There is no roofline"]);
    assert!(!page.contains("<polyline"));

    workspace.write("same.json", list.to_string());
    let same = workspace.json(&format!("{NORM} --compare same.json"));
    assert!(same[0]["change"].is_number() && same[0].get("change_note").is_none());
    list[0]["adapter"] = "Card\u{1b}[2J".into();
    list[0]["version"] = "0.0.1".into();
    workspace.write("other.json", list.to_string());
    let text = workspace.succeed(&format!("{NORM} --compare other.json")).stdout;
    assert_holds(&text, &["forward and backward together", "another adapter (\"Card", "0.0.1"]);
    assert!(!text.contains('\u{1b}') && !text.contains("another driver"), "{text}");

    let old =
        json!([{"operation": "add_norm", "variant": "naive", "shape": "8x16", "milliseconds": 1}]);
    workspace.write("old.json", old.to_string());
    let outcome = workspace.succeed(&format!("{NORM} --baseline old.json --json"));
    assert_holds(&outcome.stderr, &["adapter is unknown"]);
    assert_holds(&outcome.stdout, &["change_note"]);
}

#[test]
fn saved_files_are_shown_side_by_side_without_an_adapter_and_their_text_stays_text() {
    let workspace = without_adapter();
    let hostile = "<script>\u{1b}[2J";
    let row = |variant: &str, milliseconds: f64| {
        json!({"operation": "matmul", "variant": variant, "shape": "8x8x8",
               "milliseconds": milliseconds, "gflops": 4.0 / milliseconds})
    };
    workspace.write("old.json", json!([row("naive", 4.0), row("gone", 8.0)]).to_string());
    let mut new = json!([row("naive", 1.0), row(hostile, 1.01), row("dry", 1.0)]);
    for row in new.as_array_mut().unwrap() {
        (row["adapter"], row["rank"], row["tied"]) = (hostile.into(), 1.into(), true.into());
    }
    new[2]["milliseconds"] = Value::Null;
    let text = format!("\u{feff}{new:#}");
    workspace.write("new.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    let outcome = workspace.succeed("bench --show old.json new.json --html both.html");
    assert_holds(&outcome.stderr, &["1 of its 3 rows have no time"]);
    assert_holds(
        &outcome.stdout,
        &["[1] old.json: an unknown adapter", "[2] new.json: <script>\\u{1b}"],
    );
    assert!(!outcome.stdout.contains('\u{1b}'));
    let naive = outcome.stdout.lines().find(|line| line.starts_with("naive")).unwrap();
    let cells = Vec::from_iter(naive.split_whitespace()).join(" ");
    assert_eq!(cells, "naive 4.000 1.00 1 (tie) 1.000 4.00 4.00x");
    let page = workspace.text("both.html");
    assert_holds(&page, &["&lt;script&gt;", "gone", "4.00×", "1 (tie)"]);
    assert!(!page.contains("<script"));

    let list = workspace.json("bench gemm --show old.json new.json");
    let files = Vec::from_iter(rows(&list).iter().map(|row| &row["file"]));
    assert_eq!(files, ["old.json", "old.json", "new.json", "new.json"]);
    workspace.fail(2, "bench softmax --show old.json", &["old.json", "no times of softmax"]);
    workspace.fail(2, "bench --show pairs.tsv", &["pairs.tsv", "bench --json"]);
    workspace.fail(2, "bench --show old.json --shape 8", &["--shape"]);
}

#[test]
fn variants_that_do_not_fit_together_are_timed_apart_and_still_get_a_page() {
    let workspace = Workspace::new();
    // Each has about 1 MiB of scratch.
    let line = "bench muon --shape 128x128 --variant muon=workgroup --max-memory 2MiB";
    let outcome = workspace.succeed(&format!("{line} --html page.html --json"));
    assert_holds(
        &outcome.stderr,
        &["do not fit the memory together", "lacks one of the adapter's peaks"],
    );
    assert_eq!(rows(&serde_json::from_str(&outcome.stdout).unwrap()).len(), 2);
    assert_holds(&workspace.text("page.html"), &["workgroup", "peaks could not be measured"]);
}
