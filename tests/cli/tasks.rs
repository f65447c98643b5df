//! `train --task classify` and `--task embed`, and GPT-2 from pairs.

use crate::workspace::Workspace;

/// The last word gives the label.
fn labelled() -> String {
    let row = |n: usize| format!("w{} w{},{}\n", 10 + n / 3, 5 + n % 3, ["a", "b", "c"][n % 3]);
    format!("text,label\n{}", String::from_iter((0..60).map(row)))
}

fn matching() -> String {
    String::from_iter((5..17).map(|n| format!("w{n} w40\tw41 w{}\n", n + 15)))
}

/// Trains into `tuned`, and checks that a run which is resumed halfway ends with the same bytes.
fn train_and_resume(workspace: &Workspace, flags: &str) -> serde_json::Value {
    let line = format!(
        "train --from model {flags} --max-steps 60 --save-every 30 --validate-every 60 --lr 0.007 \
         --resume --out tuned"
    );
    let summary = workspace.json(&line);
    let unbroken = workspace.read("tuned/model.safetensors");
    std::fs::remove_file(workspace.path("tuned/checkpoints/step-60.safetensors")).unwrap();
    assert!(workspace.succeed(&line).stderr.contains("resuming from step 30"));
    assert!(workspace.read("tuned/model.safetensors") == unbroken, "{flags}");
    workspace.succeed("export --model tuned --out exported");
    summary
}

/// The model and its export must score as the run's last validation did.
fn assert_learned(workspace: &Workspace, summary: &serde_json::Value, test: &str) {
    let [before, after] =
        ["valid_before", "valid"].map(|when| summary[when]["loss"].as_f64().unwrap());
    assert!(after < 0.7 * before, "{summary}");
    for model in ["tuned", "exported"] {
        let scores = workspace.json(&format!("evaluate --model {model} --test {test}"));
        assert!((scores["loss"].as_f64().unwrap() - after).abs() < 1e-3, "{model}: {scores}");
        assert_eq!(scores["accuracy"], summary["valid"]["accuracy"]);
    }
}

#[test]
fn an_encoder_learns_labels_and_resumes_and_exports() {
    for (base, method) in [
        ("transformers/sentence_bert", ""),
        ("transformers/roberta", "--lora 4"),
        ("heads/bart_classifier", "--dropout 0"),
    ] {
        let workspace = Workspace::new().with_copy(base, "model");
        workspace.write("texts.csv", labelled());
        let flags = format!("--task classify {method} --train texts.csv --valid texts.csv");
        let summary = train_and_resume(&workspace, &flags);
        assert_learned(&workspace, &summary, "texts.csv");
        assert!(summary["valid"]["accuracy"].as_f64().unwrap() > 90.0, "{base}: {summary}");
        workspace.write("in.txt", "w12 w6\n");
        assert_eq!(workspace.succeed("classify --model exported in.txt").stdout, "b\n");
        assert!(workspace.text("tuned/metrics.jsonl").contains("valid_accuracy"));
        assert!(workspace.text("tuned/report.html").to_lowercase().contains("accuracy"));
    }
}

#[test]
fn an_encoder_learns_which_texts_match_and_resumes_and_exports() {
    for (base, method) in [("transformers/mpnet", ""), ("heads/subfolder", "--lora 4")] {
        let workspace = Workspace::new().with_copy(base, "model");
        workspace.write("texts.tsv", matching());
        let flags = format!("--task embed {method} --train texts.tsv --valid texts.tsv");
        assert_learned(&workspace, &train_and_resume(&workspace, &flags), "texts.tsv");
        assert!(workspace.text("exported/modules.json").contains("Pooling"));
    }
}

#[test]
fn gpt2_learns_to_continue_its_prompts_and_to_stop() {
    let workspace = Workspace::with_fixture("gpt2");
    workspace.write("texts.tsv", "w5 w6\tw7 w8\nw9\tw10 w11 w12\n");
    train_and_resume(&workspace, "--train texts.tsv --valid texts.tsv");
    workspace.write("in.txt", "w5 w6\nw9\n");
    for model in ["tuned", "exported"] {
        let printed = workspace.succeed(&format!("generate --model {model} in.txt")).stdout;
        assert_eq!(Vec::from_iter(printed.lines().map(str::trim)), ["w7 w8", "w10 w11 w12"]);
    }
}

#[test]
fn data_that_a_task_cannot_learn_from_is_refused() {
    let workspace = Workspace::with_fixture("bert");
    workspace.write("same.tsv", "w5\tyes\nw6\tyes\n");
    workspace.write("two.tsv", "w5\tyes\nw6\tno\n");
    workspace.write("one.tsv", "w5\tmaybe\n");
    for (flags, words) in [
        ("--from model --task classify --train same.tsv", "same label"),
        ("--from model --task classify --train pairs.tsv", "--columns"),
        ("--from model --task classify --train two.tsv --valid one.tsv", "\"maybe\""),
        ("--from model --task embed --train one.tsv", "negatives"),
        ("--from model --train two.tsv", "--task"),
        ("--task embed --train two.tsv", "--from"),
    ] {
        workspace.fail(2, &format!("train {flags} --out tuned"), &[words]);
    }
}

#[test]
fn labels_are_found_however_the_table_is_laid_out() {
    let workspace = Workspace::new().with_copy("heads/bert_classifier", "model");
    workspace.write("clean.tsv", "w5 w6 w7\tred\nw8 w9 w10\tblue\nw11 w12 w13\tred\n");
    let clean = workspace.json("evaluate --model model --test clean.tsv");
    for (name, contents) in [
        ("swapped.csv", "\u{feff}label;text\r\nred;w5 w6 w7\r\nblue;w8 w9 w10\r\nRed ;w11 w12 w13"),
        ("ids.csv", "id,sentence,label\n1,w5 w6 w7,2\n2,w8 w9 w10,0\n3,w11 w12 w13,2\n"),
        (
            "rows.jsonl",
            "{\"label\":2,\"text\":\"w5 w6 w7\"}\n{\"label\":0,\"text\":\"w8 w9 w10\"}\n\
             {\"label\":2,\"text\":\"w11 w12 w13\"}\n",
        ),
    ] {
        workspace.write(name, contents);
        assert_eq!(
            workspace.json(&format!("evaluate --model model --test {name}")),
            clean,
            "{name}"
        );
    }
}
