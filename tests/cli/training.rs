//! `train` and `evaluate`.

use serde_json::Value;

use crate::workspace::{TRAIN, Workspace};

#[test]
fn a_trained_model_answers_pairs_that_it_never_saw() {
    let scores = Workspace::with_model().json("evaluate --model model --test test.tsv --beam 1");
    assert!(scores["exact_match"].as_f64().unwrap() > 95.0, "{scores}");
    assert!(scores["chrf"].as_f64().unwrap() > 95.0, "{scores}");
    assert!(scores["loss"].as_f64().unwrap() < 0.1, "{scores}");
    assert!(scores["bleu"].is_f64());
}

#[test]
fn the_same_seed_gives_the_same_bytes() {
    let workspace = Workspace::new();
    let weights = |seed: u32| {
        let flags = "--max-steps 12 --dropout 0.1 --out model --overwrite";
        workspace.succeed(&format!("{TRAIN} {flags} --seed {seed}"));
        workspace.read("model/model.safetensors")
    };
    let first = weights(1);
    assert!(first == weights(1));
    assert!(first != weights(2));
}

#[test]
fn flags_win_over_a_config_file_and_the_run_is_reported() {
    let workspace = Workspace::new();
    workspace.write("run.toml", "\u{feff}max-steps = 3\r\nwidth = 64\r\nnorm = 'post'\r\n");
    let summary = workspace.json(&format!("{TRAIN} --config run.toml --out model"));
    assert_eq!(summary["steps"], 3);
    for figure in ["parameters", "train_loss", "target_tokens_per_second", "device_bytes"] {
        assert!(summary[figure].as_f64().unwrap() > 0.0, "{figure} in {summary}");
    }
    let config: Value = serde_json::from_str(&workspace.text("model/config.json")).unwrap();
    assert_eq!(config["format_version"], 1);
    assert_eq!(config["architecture"]["width"], 32);
    assert_eq!(config["architecture"]["norm"], "post");
    let metrics: Value = serde_json::from_str(&workspace.text("model/metrics.jsonl")).unwrap();
    assert_eq!(metrics["train_loss"], summary["train_loss"]);
}

#[test]
fn corpora_add_up_and_the_log_shows_the_choices() {
    let mut workspace = Workspace::new();
    workspace.environment.push(("RUST_LOG", "wgformer=info"));
    workspace.write("more.src", "12\n34\n");
    workspace.write("more.tgt", "21\n43\n");
    let flags = "--train more.src more.tgt --valid test.tsv --max-steps 1 --out model";
    let notes = workspace.succeed(&format!("{TRAIN} {flags}")).stderr;
    for words in ["on 849 pairs, with 53 for", "adapter: ", "matmul=", "memory plan for training"] {
        assert!(notes.contains(words), "no `{words}` in {notes}");
    }
}
