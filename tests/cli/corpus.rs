//! `corpus`, and the same formats in `evaluate` and `score`.

use serde_json::json;

use crate::workspace::Workspace;

#[test]
fn the_report_needs_no_gpu_and_says_each_thing_once() {
    let mut workspace = Workspace::new();
    workspace.environment.push(("WGPU_BACKEND", "noop"));
    workspace.write("in.tsv", "Hi.\t嗨。\tCC-BY\nhalf\t\tCC-BY\n\"Run\t跑\tCC-BY\n");
    let report = workspace.json("corpus in.tsv");
    assert_eq!((&report["pairs"], &report["dropped"]), (&json!(2), &json!(1)));
    assert!(workspace.succeed("corpus in.tsv").stdout.contains("first target    嗨。"));

    let printed = workspace.succeed("corpus in.tsv --print");
    let pairs =
        "{\"source\":\"Hi.\",\"target\":\"嗨。\"}\n{\"source\":\"\\\"Run\",\"target\":\"跑\"}\n";
    assert_eq!(printed.stdout, pairs);
    for note in ["first two columns of 3", "dropped 1 of 3 pairs", "on line 2"] {
        assert_eq!(printed.stderr.matches(note).count(), 1, "{printed:?}");
    }
    workspace.write("again.jsonl", pairs);
    let swapped = workspace.json("corpus again.jsonl --print --columns 2,1");
    assert_eq!(swapped[1], json!({"source": "跑", "target": "\"Run"}));
}

#[test]
fn pairs_that_are_too_long_are_dropped_as_training_drops_them() {
    let workspace = Workspace::new();
    let words = |count| "the ".repeat(count);
    workspace.write("in.tsv", format!("a\tb\n{}\tc\nd\t{}\n", words(100), words(300)));
    let report = workspace.json("corpus in.tsv");
    assert_eq!([&report["pairs"], &report["dropped"], &report["too_long"]], [2, 1, 1]);
    let trained = workspace.succeed("train --train in.tsv --max-steps 1 --out model");
    assert!(trained.stderr.contains("dropped 1 of 3"), "{trained:?}");
    let kept = workspace.json("corpus in.tsv --tokenizer chars --print");
    assert_eq!(kept, json!([{"source": "a", "target": "b"}]));
    workspace.fail(2, "corpus in.tsv --max-sentence-tokens 1", &["every pair is too long"]);
}

#[test]
fn a_guess_is_told() {
    let workspace = Workspace::new();
    let told = [
        ("a.jsonl", r#"{"translation": {"en": "a", "de": "b"}}"#, r#""en" as the source and "de""#),
        (
            "a.csv",
            "Title\nid,de,en\n1,a,b\n",
            r#"line 2 is the header; reading "de" as the source"#,
        ),
        ("a.tsv", "a\tb\nc\td\te\n", "line 2 has 3 cells"),
    ];
    for (name, text, words) in told {
        workspace.write(name, text);
        let outcome = workspace.succeed(&format!("corpus {name}"));
        assert!(outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
fn a_routine_choice_is_a_note_and_a_doubt_shows_the_columns_and_the_flag() {
    let workspace = Workspace::new();
    workspace.write("a.tsv", "1.24\tGood night.\tGute Nacht.\n");
    let stderr = workspace.succeed("corpus a.tsv").stderr;
    assert!(stderr.starts_with("note: a.tsv: reading columns 2 and 3 of 3"), "{stderr}");
    assert!(!stderr.contains("warning"), "{stderr}");
    workspace.write("a.csv", "source_lang,instruction,input,output\nen,Count.,One two.,Two.\n");
    workspace.fail(2, "corpus a.csv", &[r#"1 "source_lang" ("en")"#, "name two with --columns"]);
}

#[test]
fn bleu_counts_characters_in_japanese_and_says_so() {
    let workspace = Workspace::with_model();
    workspace.write("a.tsv", "123\t犬が走る。\n");
    let evaluate = "evaluate --model model --test a.tsv --columns 1,2";
    let stdout = workspace.succeed(evaluate).stdout;
    assert!(stdout.contains("0.00 (char)"), "{stdout}");
    assert_eq!(workspace.json(evaluate)["bleu_tokenizer"], "char");
}

#[test]
fn a_bad_corpus_prints_no_pair() {
    let workspace = Workspace::new();
    workspace.write("a.en", "a\nb\n");
    workspace.write("a.de", "x\n");
    workspace.fail(2, "corpus a.en a.de --print", &["has 2 lines", "a.de has 1"]);
    workspace.fail(2, "corpus absent.csv", &["absent.csv"]);
    workspace.fail(2, "corpus .", &["folder"]);
    workspace.fail(2, "corpus pairs.tsv --columns 2", &["such as 2,1"]);
    workspace.fail(2, "corpus pairs.tsv --columns 0,1", &["from 1"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_can_be_visited_twice() {
    use std::io::Write;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"source;target\na;b\n").unwrap();
    drop(writer);
    let workspace = Workspace::new();
    let output = workspace.command("corpus /dev/stdin --print").stdin(reader).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "{\"source\":\"a\",\"target\":\"b\"}\n");
}

#[test]
fn evaluate_and_score_read_the_same_formats() {
    let workspace = Workspace::with_model();
    workspace.write("a.tsv", "123\t321\n\n987\t780\n");
    workspace.write("a.csv", "id;back;front\n1;321;123\n2;780;987\n");
    let table = "--model model --test a.csv --columns front,back";
    assert_eq!(workspace.json(&format!("evaluate {table}"))["exact_match"], 50.0);
    let scores = workspace.succeed("score --model model --test a.tsv");
    assert_eq!(workspace.succeed(&format!("score {table}")).stdout, scores.stdout);
    assert!(scores.stderr.contains("blank rows get no score"), "{scores:?}");
}

#[test]
fn languages_choose_the_sides() {
    let workspace = Workspace::new();
    workspace.write("a.csv", "English,de,fr\na,b,c\n");
    let pairs = workspace.json("corpus a.csv --source-lang fr --target-lang en --print");
    assert_eq!(pairs, json!([{"source": "c", "target": "a"}]));
}
