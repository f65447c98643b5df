//! What goes wrong gets a message that names the cause, and damages nothing.

use crate::workspace::{TRAIN, Workspace};

#[test]
fn bad_corpora_are_refused_before_anything_is_written() {
    let workspace = Workspace::new();
    workspace.write("three.en", "a\nb\nc\n");
    workspace.write("two.de", "x\ny\n");
    workspace.write("empty.tsv", "");
    let refuse =
        |data, words| workspace.fail(2, &format!("train --out model --train {data}"), words);
    refuse("three.en two.de", &["three.en: it has 3 lines", "two.de has 2"]);
    refuse("empty.tsv", &["empty.tsv", "empty"]);
    refuse("three.en", &["three.en, line 1", "tab"]);
    refuse("absent.tsv", &["absent.tsv"]);
    refuse("pairs.tsv --tokenizer chars --max-sentence-tokens 2", &["every training pair"]);
    assert!(!workspace.path("model").exists());
}

#[test]
fn bad_settings_are_named() {
    let workspace = Workspace::new();
    workspace.write("typo.toml", "widht = 64\n");
    let refuse = |flags, words| {
        workspace.fail(2, &format!("train --train pairs.tsv --out model {flags}"), words);
    };
    refuse("--width 64 --heads 5", &["5 heads do not divide a width of 64", "1, 2, 4"]);
    refuse("--layers 1000000000", &["layers", "256"]);
    refuse("--dropout 1", &["dropout is 1"]);
    refuse("--lr nan", &["lr is NaN"]);
    refuse("--config typo.toml", &["typo.toml", "widht"]);
    refuse("--variant matmul=best", &["\"best\"", "naive"]);
    refuse("--device no-such-card", &["no-such-card", "0: "]);
    workspace.fail(
        1,
        "train --train pairs.tsv --out model --preset small --max-memory 8MiB",
        &["out of device memory", "--max-memory"],
    );
    assert!(!workspace.path("model").exists());
}

#[test]
fn a_missing_or_cut_model_file_is_named() {
    let translate = "translate --model model";
    Workspace::new().fail(2, translate, &["model: there is no such folder"]);
    for name in ["config.json", "model.safetensors", "tokenizer.json"] {
        let (workspace, path) = (Workspace::with_model(), format!("model/{name}"));
        let whole = workspace.read(&path);
        for length in [whole.len() - 2, 9, 0] {
            workspace.write(&path, &whole[..length]);
            workspace.fail(2, translate, &[name, "copy"]);
        }
        std::fs::remove_file(workspace.path(&path)).unwrap();
        workspace.fail(2, translate, &[name, "copy"]);
    }
}

#[test]
fn a_config_that_does_not_fit_its_weights_is_refused() {
    let workspace = Workspace::with_model();
    let config = workspace.text("model/config.json");
    let edits = [
        ("\"format_version\": 1", "\"format_version\": 99", "upgrade"),
        ("\"feed_forward\": 32", "\"feed_forward\": 48", "has the shape [32, 32]"),
        ("\"decoder_layers\": 1", "\"decoder_layers\": 2", "no tensor decoder.layers.1"),
    ];
    for (from, to, words) in edits {
        workspace.write("model/config.json", config.replace(from, to));
        workspace.fail(2, "translate --model model", &[words]);
    }
}

#[test]
fn a_model_outlives_a_refused_or_failed_run() {
    let workspace = Workspace::with_model();
    let before = workspace.read("model/model.safetensors");
    workspace.fail(2, &format!("{TRAIN} --out model"), &["--overwrite"]);
    let diverging = format!("{TRAIN} --out model --overwrite --lr 1e30 --max-steps 20");
    workspace.fail(1, &diverging, &["diverged", "learning rate"]);
    assert!(before == workspace.read("model/model.safetensors"));
}

#[test]
fn an_overlong_line_is_refused_by_its_number() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", format!("1\n{}\n", "2".repeat(9_000)));
    workspace.fail_after_lines(1, "translate --model model in.txt", &["in.txt, line 2", "8192"]);
}

#[test]
fn no_adapter_gets_a_remedy() {
    let mut workspace = Workspace::new();
    // A back end that is not compiled in.
    workspace.environment.push(("WGPU_BACKEND", "gl"));
    workspace.fail(1, "devices", &["no GPU adapter", "WGPU_BACKEND=gl"]);
    workspace.fail(1, &format!("{TRAIN} --out model"), &["no GPU adapter"]);
}
