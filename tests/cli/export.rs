//! `export`. `scripts/compare_export.py` runs its results in `transformers` and CTranslate2.

use serde_json::json;

use crate::workspace::{Running, TRAIN, Workspace};

const EXPORT: &str = "export --model model --out exported";

#[test]
fn an_export_needs_no_adapter_and_translates_the_same() {
    let mut workspace = Workspace::with_model();
    // A back end that is not compiled in.
    workspace.environment.push(("WGPU_BACKEND", "gl"));
    let files = [
        "config.json",
        "generation_config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    ];
    assert_eq!(
        workspace.json(EXPORT),
        json!({"model_type": "pegasus", "files": files, "prefix": null})
    );

    workspace.environment.clear();
    workspace.write("in.txt", "102\n357\n986\n");
    let [ours, theirs] = ["model", "exported"]
        .map(|model| workspace.succeed(&format!("translate --model {model} in.txt")).stdout);
    assert!(ours == theirs && ours.trim().lines().count() == 3, "{ours} against {theirs}");
}

#[test]
fn only_overwrite_replaces_a_model_and_never_the_one_being_exported() {
    let workspace = Workspace::with_model();
    let before = workspace.read("model/config.json");
    for out in ["model", "./model/", "new/../model"] {
        workspace.fail(
            2,
            &format!("export --model model --out {out} --overwrite"),
            &["own folder"],
        );
    }
    assert!(workspace.read("model/config.json") == before);

    workspace.succeed(EXPORT);
    workspace.write("exported/special_tokens_map.json", "an earlier model's");
    workspace.write("exported/README.md", "the user's");
    workspace.fail(2, EXPORT, &["exported", "--overwrite"]);
    workspace.succeed(&format!("{EXPORT} --overwrite"));
    assert!(!workspace.path("exported/special_tokens_map.json").exists());
    assert_eq!(workspace.text("exported/README.md"), "the user's");
}

#[test]
fn a_live_runs_folder_is_refused_even_with_overwrite() {
    let workspace = Workspace::with_model();
    let train = workspace.command(&format!("{TRAIN} --max-steps 1000000 --save-every 1 --out run"));
    let _running = Running::start(train).until(|| workspace.saved_step("run") > 0);
    workspace.fail(2, "export --model model --out run --overwrite", &["a run is training here"]);
}

#[test]
fn a_failed_export_leaves_the_earlier_one_whole() {
    let workspace = Workspace::with_model();
    workspace.succeed(EXPORT);
    let (before, mut weights) =
        (workspace.read("exported/model.safetensors"), workspace.read("model/model.safetensors"));
    *weights.last_chunk_mut().unwrap() = f32::NAN.to_le_bytes();
    workspace.write("model/model.safetensors", weights);
    workspace.fail(2, &format!("{EXPORT} --overwrite"), &["model.safetensors", "not finite"]);
    assert!(workspace.read("exported/model.safetensors") == before);
    assert_eq!(std::fs::read_dir(workspace.path("exported")).unwrap().count(), 5);
}

#[test]
fn what_cannot_be_exported_is_named() {
    Workspace::new().fail(2, EXPORT, &["model: there is no such folder"]);
    Workspace::with_fixture("t5").fail(2, EXPORT, &["already loads"]);
    Workspace::with_model().fail(
        2,
        "export --model model --out pairs.tsv",
        &["pairs.tsv", "a file"],
    );
}
