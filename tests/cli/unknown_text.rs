//! Text that a model's vocabulary cannot spell is never lost in silence.

use serde_json::json;

use crate::workspace::Workspace;

#[track_caller]
fn assert_warns(stderr: &str, words: &[&str]) {
    let has_all =
        |line: &str| line.starts_with("warning") && words.iter().all(|w| line.contains(w));
    assert!(stderr.lines().any(has_all), "no warning with {words:?} in {stderr}");
}

#[test]
fn every_command_names_the_lines_and_the_characters() {
    // This model knows only digits.
    let workspace = Workspace::with_model();
    workspace.write("in.txt", "123\n4œ5œ{\n\u{200b}\n");
    let outcome = workspace.succeed("translate --model model in.txt --json");
    assert_warns(&outcome.stderr, &["in.txt, line 2", r#""œ", "{""#]);
    assert!(!outcome.stderr.contains("line 1") && !outcome.stderr.contains("line 3"));
    let lines: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert!(lines[0].get("unknown_input").is_none());
    assert_eq!(lines[1]["unknown_input"], json!(["œ", "{"]));
    // A line of invisible characters is blank.
    assert_eq!(lines[2]["text"], "");

    let stderr = workspace.succeed("embed --model model in.txt").stderr;
    assert_warns(&stderr, &["in.txt, line 2", "œ"]);

    workspace.write("test.tsv", "source\ttarget\n123\t321\n45é\t654\n789\t98😀\n");
    for command in ["score", "evaluate"] {
        let stderr = workspace.succeed(&format!("{command} --model model --test test.tsv")).stderr;
        assert_warns(&stderr, &["test.tsv, line 3", "é"]);
        assert_warns(&stderr, &["test.tsv, line 4", "😀"]);
    }
}

#[test]
fn many_lines_get_a_few_warnings_and_a_count() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", "1é\n".repeat(30) + "2ñ\n");
    let stderr = workspace.succeed("translate --model model in.txt").stderr;
    assert_eq!(stderr.matches("cannot spell").count(), 11);
    assert_warns(&stderr, &["31 lines", "é", "ñ"]);
}

#[test]
fn settings_that_cannot_be_spelled_are_reported() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", "123\n");
    let stderr = |flag| workspace.succeed(&format!("translate --model model in.txt {flag}")).stderr;
    assert_warns(&stderr("--prefix é"), &["line 1", "é"]);
    assert_warns(&stderr("--target-prefix é"), &["--target-prefix", "é"]);
    assert_warns(&stderr("--ban é"), &["--ban", "é"]);
    workspace.fail(2, "translate --model model in.txt --force-first é", &["cannot spell", "é"]);
}

#[test]
fn an_unknown_token_in_the_output_is_reported() {
    let workspace = Workspace::with_fixture("t5");
    workspace.write("in.txt", "w5 w6\n");
    let outcome = workspace.succeed("translate --model model in.txt --force-first <unk> --json");
    assert_warns(&outcome.stderr, &["in.txt, line 1", "unknown token"]);
    let lines: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert!(lines[0]["unknown_output_tokens"].as_u64() >= Some(1));
}
