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
fn no_tune_is_a_flag_and_a_key_of_the_config_file() {
    let workspace = Workspace::new();
    workspace.write("run.toml", "no-tune = true");
    let outcome = workspace
        .succeed(&format!("{TRAIN} --config run.toml --no-tune --max-steps 1 --out model"));
    assert!(!outcome.stderr.contains("tuning"), "{}", outcome.stderr);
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
fn a_time_becomes_a_number_of_steps_that_resuming_keeps() {
    let (workspace, line) = (Workspace::new(), format!("{TRAIN} --out model --resume"));
    let steps = workspace.json(&format!("{line} --max-time 5s"))["steps"].clone();
    assert!(steps.as_u64().unwrap() >= 1);
    let notes = workspace.succeed(&format!("{line} --max-time 1h")).stderr;
    assert!(notes.contains(&format!("keeps its {steps} steps")), "{notes}");
    assert_eq!(workspace.saved_step("model"), steps);
    let capped = workspace.json(
        &format!("{TRAIN} --out capped --max-time 1h --max-steps 3 --warmup 1")
            .replace("--warmup 20", ""),
    );
    workspace.succeed(
        &format!("{TRAIN} --out plain --max-steps 3 --warmup 1").replace("--warmup 20", ""),
    );
    assert_eq!(capped["steps"], 3);
    let [capped, plain] =
        ["capped", "plain"].map(|run| workspace.read(&format!("{run}/model.safetensors")));
    assert!(capped == plain, "the trial steps leave no trace");
}

#[test]
fn without_a_preset_it_says_which_it_took_and_how_long_it_needs() {
    let line = format!("{} --max-steps 20 --out model", TRAIN.replace("--preset nano", ""));
    let notes = Workspace::new().succeed(&line).stderr;
    for words in ["preset nano", "should take about"] {
        assert!(notes.contains(words), "{notes}");
    }
}

#[test]
fn a_validation_set_with_every_pair_dropped_is_refused() {
    let workspace = Workspace::new();
    workspace.write("long.tsv", format!("{}\t1\n", "1".repeat(300)));
    workspace.fail(2, &format!("{TRAIN} --valid long.tsv --out model"), &["every validation pair"]);
}

#[test]
fn a_second_start_reuses_the_tokens_unless_they_are_damaged() {
    let mut workspace = Workspace::new().with_own_cache();
    workspace.environment.push(("RUST_LOG", "wgformer=info"));
    let start = || {
        let notes =
            workspace.succeed(&format!("{TRAIN} --max-steps 1 --out model --overwrite")).stderr;
        (notes.matches("reusing").count(), workspace.read("model/model.safetensors"))
    };
    let (first, second) = (start(), start());
    for entry in std::fs::read_dir(workspace.path("cache/corpora")).unwrap() {
        std::fs::File::options()
            .write(true)
            .open(entry.unwrap().path())
            .unwrap()
            .set_len(100)
            .unwrap();
    }
    let third = start();
    assert_eq!([first.0, second.0, third.0], [0, 2, 0]);
    assert!(first.1 == second.1 && first.1 == third.1);
}

#[test]
fn the_report_shows_markup_in_a_sample_as_text() {
    let workspace = Workspace::new();
    workspace.write("valid.tsv", "<script>1</script>\t<img src=x>\n");
    workspace.succeed(&format!("{TRAIN} --valid valid.tsv --max-steps 20 --out model"));
    let page = workspace.text("model/report.html");
    assert!(
        page.contains("&lt;script&gt;1") && !page.contains("<script>1") && !page.contains("<img")
    );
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

#[test]
fn every_recipe_flag_reaches_the_checkpoint() {
    let workspace = Workspace::new();
    workspace.succeed(
        "train --train pairs.tsv --out run --max-steps 2 --batch-tokens 32 --source-tokenizer chars \
         --target-tokenizer words --vocab-size 50 --max-sentence-tokens 9 --encoder-layers 1 --decoder-layers 3 \
         --lr 0.5e-3 --warmup 7 --schedule inverse-sqrt --dropout 0.25 --label-smoothing 0.5 --clip-norm 2 \
         --optimizer adamw --weight-decay 0.125 --precision mixed --seed 4 --validate-every 6 --tokenize none \
         --patience 8 --average 2 --keep-last --prefix 1",
    );
    let file = workspace.read("run/checkpoints/step-2.safetensors");
    let (_, header) = safetensors::SafeTensors::read_metadata(&file).unwrap();
    let record: Value =
        serde_json::from_str(&header.metadata().as_ref().unwrap()["wgformer"]).unwrap();
    let expected = serde_json::json!({
        "preset": "nano", "tokenizers": ["chars", "words"], "vocab_limit": 50, "max_sentence_tokens": 9,
        "model/encoder_layers": 1, "model/decoder_layers": 3, "learning_rate": 0.5e-3, "warmup": 7,
        "schedule": "inverse-sqrt", "dropout": 0.25, "label_smoothing": 0.5, "adam/max_norm": 2.0,
        "optimizer": "adamw", "weight_decay": 0.125, "precision": "mixed", "seed": 4, "validate_every": 6,
        "bleu_tokenizer": "none", "patience": 8, "average": 2, "keep_last": true, "prompt/prefix": "1",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(record["recipe"].pointer(&format!("/{key}")), Some(value), "{key}");
    }
}

#[test]
fn it_shows_the_first_pair_as_read_and_reports_overlap_with_the_validation_pairs() {
    let workspace = Workspace::new();
    workspace.write("valid.tsv", "1\t1\n001\t100\n2\t2\n");
    let line = format!("{TRAIN} --valid valid.tsv --columns 2,1 --max-steps 1 --out model");
    workspace.write("pairs.tsv", "001\t100\n21\t12\n");
    let notes = workspace.succeed(&line).stderr;
    for words in ["first pair:\n  source  100\n  target  001\n", "warning: 1 of the 3 validation"] {
        assert!(notes.contains(words), "no `{words}` in {notes}");
    }
}
