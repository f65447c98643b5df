//! `train --from`

use crate::workspace::Workspace;

#[test]
fn each_family_gets_better_and_the_result_is_an_ordinary_model() {
    for (family, method) in [("t5", "--lora 4"), ("bart", ""), ("marian", "--lora 2")] {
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
fn a_model_that_is_not_an_encoder_decoder_is_refused() {
    for family in ["bert", "gpt2"] {
        let line = "train --from model --train pairs.tsv --out tuned";
        Workspace::with_fixture(family).fail(2, line, &["model"]);
    }
}
