//! `train --from`

use serde_json::{Value, json};

use crate::workspace::Workspace;

#[test]
fn each_family_gets_better_and_the_result_is_an_ordinary_model() {
    for (family, method) in
        [("t5", "--lora 4"), ("bart", ""), ("marian", "--lora 2"), ("mbart", "")]
    {
        let workspace = Workspace::with_fixture(family);
        workspace.write(
            "words.tsv",
            String::from_iter((5..25).map(|n| format!("w{n} w30\tw31 w{n}\n"))),
        );
        let data = "--train words.tsv --valid words.tsv";
        let summary =
            workspace.json(&format!("train --from model {method} {data} --prefix w40 --out tuned"));
        let [before, after] =
            ["valid_before", "valid"].map(|when| summary[when]["loss"].as_f64().unwrap());
        assert!(after < 0.95 * before, "{family}: {summary}");

        std::fs::remove_dir_all(workspace.path("model")).unwrap();
        let evaluated = workspace.json("evaluate --model tuned --test words.tsv --max-length 3");
        assert!(
            (evaluated["loss"].as_f64().unwrap() - after).abs() < 1e-4,
            "{family}: {evaluated}"
        );
    }
}

#[test]
fn a_target_language_gives_t5_the_prefix_that_it_has_in_inference() {
    let workspace = Workspace::with_fixture("t5");
    let mut config: Value = serde_json::from_slice(&workspace.read("model/config.json")).unwrap();
    config["task_specific_params"] = json!({"translation_en_to_de": {"prefix": "w11 "}});
    workspace.write("model/config.json", config.to_string());
    workspace.write("bare.tsv", "w5 w6\tw7\nw8\tw9 w10\n");
    workspace.write("prefixed.tsv", "w11 w5 w6\tw7\nw11 w8\tw9 w10\n");
    let train = |file: &str, flags: &str| {
        format!("train --from model --train {file} --valid {file} --out tuned {flags}")
    };
    let loss_before = |file: &str, flags: &str| {
        let summary = workspace.json(&train(file, &format!("{flags} --max-steps 1 --overwrite")));
        summary["valid_before"]["loss"].as_f64().unwrap()
    };
    let base = workspace.json("evaluate --model model --test prefixed.tsv --max-length 1");
    let is_as_base = |loss: f64| (loss - base["loss"].as_f64().unwrap()).abs() < 1e-4;

    assert!(!is_as_base(loss_before("bare.tsv", "--target-lang es")));
    assert!(is_as_base(loss_before("prefixed.tsv", "--target-lang de")));
    assert!(is_as_base(loss_before("bare.tsv", "--target-lang de-AT")));

    let resumed = workspace.json(&train("bare.tsv", "--target-lang de-AT --resume --max-steps 2"));
    let tuned = workspace.json("evaluate --model tuned --test bare.tsv --max-length 1");
    let [validated, evaluated] = [&resumed["valid"], &tuned].map(|it| it["loss"].as_f64().unwrap());
    assert!((validated - evaluated).abs() < 1e-4, "{resumed} {tuned}");

    let said = workspace.succeed(&train("bare.tsv", "--max-steps 1 --overwrite")).stderr;
    assert!(said.contains(r#"set --prefix to one of ["w11 "]"#), "{said}");
}

#[test]
fn a_model_of_ours_learns_a_new_task_with_its_own_tokenizer() {
    let workspace = Workspace::with_model();
    workspace.write("copies.tsv", String::from_iter((100..600).map(|n| format!("{n}\t{n}\n"))));
    let line = "train --from model --train copies.tsv --out tuned";
    let printed = workspace.succeed(&format!("{line} --max-steps 80 --lr 0.01")).stdout;
    assert!(printed.contains("before: validation loss") && printed.contains("after:"), "{printed}");
    assert_eq!(workspace.read("tuned/tokenizer.json"), workspace.read("model/tokenizer.json"));
    assert!(
        workspace.json("evaluate --model tuned --test copies.tsv")["exact_match"].as_f64().unwrap()
            > 80.0
    );

    workspace.fail(2, &format!("{line} --width 8"), &["keeps its shape", "--width"]);
    workspace.fail(2, "train --from model --train copies.tsv --out model --overwrite", &["--from"]);
    workspace.fail(2, "train --lora 4 --train copies.tsv --out other", &["--from"]);
}

#[test]
fn unknown_text_is_reported_and_targets_that_are_mostly_unknown_are_refused() {
    let workspace = Workspace::with_model();
    let line = "train --from model --train new.tsv --max-steps 1 --out tuned";
    workspace.write("new.tsv", "123\tœœ1\n456\tÇœ4\n");
    workspace.fail(2, line, &[r#"66.7% of the targets' text ("œ" "Ç")"#, "--extend-vocabulary"]);
    assert!(!workspace.path("tuned").exists());
    workspace.write("new.tsv", "123\t32œ1\n4é6\t6544\n");
    let notes = workspace.succeed(line).stderr;
    for words in [r#"16.7% of the sources' text ("é")"#, r#"12.5% of the targets' text ("œ")"#] {
        assert!(notes.contains(words), "no `{words}` in {notes}");
    }
    let from_scratch = "train --train new.tsv --extend-vocabulary --out other";
    workspace.fail(2, from_scratch, &["--extend-vocabulary", "--from"]);
}

#[test]
fn a_model_with_an_extended_vocabulary_writes_the_new_characters() {
    let workspace = Workspace::with_model();
    workspace.write("new.tsv", "123\tœ21\n456\tÇ5À\n");
    let flags = "--extend-vocabulary --max-steps 80 --lr 0.01 --dropout 0";
    let notes = workspace
        .succeed(&format!("train --from model --train new.tsv {flags} --out tuned"))
        .stderr;
    assert!(notes.contains("added 3 characters") && !notes.contains("cannot spell"), "{notes}");
    workspace.write("sources.txt", "123\n456\n");
    assert_eq!(workspace.succeed("translate --model tuned sources.txt").stdout, "œ21\nÇ5À\n");
}

#[test]
fn each_family_with_an_extended_vocabulary_resumes_and_exports() {
    for (family, method) in [("t5", "--lora 2"), ("flan_t5", ""), ("marian", "")] {
        let workspace = Workspace::with_fixture(family);
        workspace.write("new.tsv", "w5 w6\tw7 œ\nw8 Ç\tÀ w9\n");
        let line = format!(
            "train --from model {method} --train new.tsv --extend-vocabulary --max-steps 2 \
             --save-every 1 --resume --out tuned"
        );
        workspace.succeed(&line);
        let unbroken = workspace.read("tuned/model.safetensors");
        std::fs::remove_file(workspace.path("tuned/checkpoints/step-2.safetensors")).unwrap();
        assert!(workspace.succeed(&line).stderr.contains("resuming from step 1"));
        assert!(workspace.read("tuned/model.safetensors") == unbroken, "{family}");

        workspace.succeed("export --model tuned --out exported");
        workspace.write("probe.tsv", "w5\tœ\nw5\tÇ\n");
        let [ours, exported] = ["tuned", "exported"].map(|model| {
            let scores = workspace.json(&format!("score --model {model} --test probe.tsv"));
            [0, 1].map(|pair| scores[pair].as_f64().unwrap())
        });
        assert_ne!(ours[0], ours[1], "{family}: the characters are different tokens");
        assert!((0..2).all(|pair| (ours[pair] - exported[pair]).abs() < 1e-4), "{family}");
    }
}
