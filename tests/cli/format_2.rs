//! Files that release 0.1.1 wrote, which every later one must open.
//! `tests/fixtures/format_2/README.md` says how they were made.

use serde_json::Value;

use crate::workspace::Workspace;

#[track_caller]
fn assert_loss(workspace: &Workspace, model: &str, test: &str) {
    let expected: Value = serde_json::from_str(&workspace.text("old/expected.json")).unwrap();
    let found = workspace.json(&format!("evaluate --model old/{model} --test old/{test}"));
    let [expected, found] = [&expected[model], &found["loss"]].map(|loss| loss.as_f64().unwrap());
    assert!((found - expected).abs() < 2e-3, "{model}: {found} against {expected}");
}

#[test]
fn a_checkpoint_in_mid_run_ends_where_its_run_did() {
    let workspace = Workspace::new().with_copy("format_2", "old");
    let outcome = workspace
        .succeed("train --train old/train.tsv --valid old/valid.tsv --out old/run --resume");
    assert!(outcome.stderr.contains("resuming from step 38"), "{outcome:?}");
    assert_loss(&workspace, "run", "valid.tsv");
}

#[test]
fn a_classifier_and_an_embedder_score_as_they_did_and_end_where_they_did() {
    let workspace = Workspace::new().with_copy("format_2", "old");
    for (model, pairs) in [("classifier", "labels.csv"), ("embedder", "matching.tsv")] {
        assert_loss(&workspace, model, pairs);
        std::fs::remove_file(workspace.path(&format!("old/{model}/model.safetensors"))).unwrap();
        let task = if model == "classifier" { "classify" } else { "embed" };
        let outcome = workspace.succeed(&format!(
            "train --task {task} --from old/bert --train old/{pairs} --valid old/{pairs} \
             --out old/{model} --resume"
        ));
        assert!(outcome.stderr.contains("resuming from step 28"), "{outcome:?}");
        assert_loss(&workspace, model, pairs);
    }
}
