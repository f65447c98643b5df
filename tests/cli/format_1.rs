//! Files that the first release wrote. Every later release must open them, so they may never be
//! written again. `tests/fixtures/format_1/README.md` says how they were made.

use serde_json::Value;

use crate::workspace::Workspace;

fn workspace() -> Workspace {
    Workspace::new().with_copy("format_1", "old")
}

#[track_caller]
fn assert_scores(workspace: &Workspace, model: &str, pairs: &str, name: &str, tolerance: f64) {
    let expected: Value = serde_json::from_str(&workspace.text("old/expected.json")).unwrap();
    let found = workspace.json(&format!("score --model {model} --test old/{pairs}"));
    let [expected, found] = [&expected[name], &found].map(|list| list.as_array().unwrap());
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found.as_f64().unwrap() - expected.as_f64().unwrap()).abs() < tolerance,
            "{found} against {expected}"
        );
    }
}

#[test]
fn a_model_translates_and_scores_as_it_did() {
    let workspace = workspace();
    workspace.write("numbers.txt", "123\n150\n");
    assert_eq!(
        workspace.succeed("translate --model old/model numbers.txt").stdout,
        "3 2 1\n0 5 1\n"
    );
    assert_scores(&workspace, "old/model", "valid.tsv", "model", 1e-3);
}

#[test]
fn a_checkpoint_in_mid_run_ends_where_its_run_did() {
    let workspace = workspace();
    let outcome = workspace
        .succeed("train --train old/train.tsv --valid old/valid.tsv --out old/run --resume");
    assert!(outcome.stderr.contains("resuming from step 38"), "{outcome:?}");
    assert_scores(&workspace, "old/run", "valid.tsv", "run", 2e-3);
}

#[test]
fn a_lora_run_scores_as_it_did_and_ends_where_it_did() {
    let workspace = workspace();
    assert_scores(&workspace, "old/lora", "words.tsv", "lora", 1e-3);
    std::fs::remove_file(workspace.path("old/lora/model.safetensors")).unwrap();
    let data = "--train old/words.tsv --valid old/words.tsv";
    workspace.succeed(&format!("train --from old/t5 {data} --out old/lora --resume"));
    assert_scores(&workspace, "old/lora", "words.tsv", "lora", 2e-3);
}
