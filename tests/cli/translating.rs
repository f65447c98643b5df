//! `translate` and `devices`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use crate::workspace::Workspace;

#[test]
fn each_line_gets_one_line_in_order() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", "\u{feff}123\r\n\r\n  \r\n987");
    assert_eq!(workspace.succeed("translate --model model in.txt").stdout, "321\n\n\n789\n");
    let answers = workspace.json("generate --model model in.txt --batch-tokens 1");
    assert_eq!(answers[3]["text"], "789");
    assert!((-0.5..0.0).contains(&answers[3]["score"].as_f64().unwrap()));
}

#[test]
fn an_output_that_is_cut_off_is_named() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", "\n123\n");
    let outcome = workspace.succeed("translate --model model in.txt --max-length 2");
    assert_eq!(outcome.stdout, "\n32\n");
    assert!(outcome.stderr.contains("in.txt, line 2: the output was cut off"), "{outcome:?}");
}

#[test]
fn a_short_line_gets_the_same_output_among_long_ones() {
    let workspace = Workspace::with_fixture("marian");
    let long = "w5 w6 w7 ".repeat(5);
    workspace.write("alone.txt", "1. \n");
    workspace.write("among.txt", format!("{long}\n1. \n{long}\n"));
    for beam in [1, 3] {
        let [alone, among] = ["alone", "among"].map(|name| {
            workspace.json(&format!("translate --model model {name}.txt --beam {beam}"))
        });
        assert_eq!(alone[0]["text"], among[1]["text"]);
    }
}

#[test]
fn sentences_are_translated_alone_when_asked_and_hinted_at_once_when_not() {
    let workspace = Workspace::with_fixture("marian");
    workspace.write("apart.txt", "W5 w6!\nW7 w8 w9\n");
    workspace.write("together.txt", "W5 w6! W7 w8 w9\n\nW5 w6! W7 w8 w9\n");
    let translate =
        |rest| workspace.succeed(&format!("translate --model model --max-length 4 {rest}"));
    let (apart, split) = (translate("apart.txt"), translate("together.txt --split-sentences"));
    let joined = apart.stdout.lines().collect::<Vec<_>>().join(" ");
    assert_eq!(split.stdout, format!("{joined}\n\n{joined}\n"));
    let hints =
        [apart, split, translate("together.txt"), translate("together.txt --prefix summarize:")];
    assert_eq!(hints.map(|each| each.stderr.matches("--split-sentences").count()), [0, 0, 1, 0]);
}

#[test]
fn a_line_past_the_models_positions_is_refused_or_split() {
    let workspace = Workspace::with_fixture("marian");
    let config: serde_json::Value =
        serde_json::from_str(&workspace.text("model/config.json")).unwrap();
    let words = config["max_position_embeddings"].as_u64().unwrap() as usize * 2 / 3;
    let [first, second] = ["w5 ", "w6 "].map(|word| word.repeat(words));
    workspace.write("halves.txt", format!("{first}\n{second}\n"));
    workspace.write("long.txt", format!("\n{first}{second}\n"));
    let translate = "translate --model model --max-length 4";
    workspace.fail_after_lines(
        1,
        &format!("{translate} long.txt"),
        &["line 2", "--split-sentences"],
    );
    let halves = workspace.succeed(&format!("{translate} halves.txt")).stdout;
    let split = workspace.succeed(&format!("{translate} long.txt --split-sentences")).stdout;
    assert_eq!(split, format!("\n{}\n", halves.lines().collect::<Vec<_>>().join(" ")));
}

/// Sends each line only once the one before it is answered, with the pipe still open.
fn converse<const N: usize>(
    workspace: &Workspace,
    line: &str,
    questions: [&str; N],
) -> [String; N] {
    let mut command = workspace.command(line);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output).lines().try_for_each(|line| sender.send(line))
    });
    let answers = questions.map(|question| {
        writeln!(input, "{question}").unwrap();
        // Only so that a failure is not a hang.
        lines.recv_timeout(Duration::from_secs(300)).expect("no answer came").unwrap()
    });
    drop(input);
    assert!(child.wait().unwrap().success());
    answers
}

#[test]
fn an_open_pipe_is_answered_line_by_line() {
    let workspace = Workspace::with_model();
    assert_eq!(
        converse(&workspace, "translate --model model", ["", "123", "987"]),
        ["", "321", "789"]
    );
    let [one, other, again] = converse(&workspace, "embed --model model", ["1", "2", "1"]);
    assert!(one.starts_with('[') && one != other && one == again);
}

#[test]
fn a_seed_gives_the_same_samples_on_a_pipe_as_from_a_file() {
    let (workspace, lines) = (Workspace::with_model(), ["123", "123", "987"]);
    let line = "translate --model model --temperature 20 --min-length 8 --max-length 8 --seed 1";
    workspace.write("in.txt", lines.join("\n"));
    let piped = converse(&workspace, line, lines);
    assert_ne!(piped[0], piped[1]);
    assert_eq!(workspace.succeed(&format!("{line} in.txt")).stdout, piped.join("\n") + "\n");
}

#[test]
fn json_stays_valid_after_a_late_error() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", format!("{}{}", "\n".repeat(1_024), "1".repeat(9_000)));
    let outcome = workspace.run("translate --model model in.txt --json");
    let results: Vec<serde_json::Value> = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!((outcome.code, results.len()), (Some(2), 1_024));
}

#[test]
fn lines_keep_their_order_and_numbers_across_windows() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", format!("12\n{}987\n", "\n".repeat(2_500)));
    let outcome = workspace.succeed("translate --model model in.txt --max-length 2");
    assert_eq!(outcome.stdout.lines().enumerate().last(), Some((2_501, "78")));
    assert!(outcome.stderr.contains("line 2502: the output was cut off"), "{outcome:?}");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", "123\n");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = workspace.command("translate --model model in.txt");
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success());
    assert!(!String::from_utf8_lossy(&output.stderr).contains("error"));
}

#[test]
fn devices_lists_the_default_first() {
    let first = &Workspace::new().json("devices")[0];
    assert_eq!(first["default"], true);
    assert!(["name", "backend", "kind"].iter().all(|key| first[key].is_string()), "{first}");
}

#[test]
fn evaluating_by_sentences_takes_a_line_past_the_models_positions() {
    let workspace = Workspace::with_fixture("marian");
    workspace.write("short.tsv", "w5 w6\tw7\n");
    workspace.write("long.tsv", format!("w5 w6\tw7\n{}\tw7\n", "W5 w6 w7! ".repeat(40)));
    let evaluate = |rest| format!("evaluate --model model --max-length 2 --test {rest}");
    workspace.fail(2, &evaluate("long.tsv"), &["long.tsv, line 2", "at most 32"]);
    let [long, short] =
        ["long.tsv --split-sentences", "short.tsv"].map(|rest| workspace.json(&evaluate(rest)));
    assert_eq!((&long["pairs"], &long["loss"]), (&2.into(), &short["loss"]));
}

#[test]
fn decoding_flags_reach_the_search() {
    let workspace = Workspace::with_model();
    workspace.write("in.txt", "123\n");
    let translate =
        |flags| workspace.succeed(&format!("translate --model model in.txt {flags}")).stdout;
    workspace.write("same.txt", "777\n");
    let translate_three =
        |flags| workspace.succeed(&format!("translate --model model same.txt {flags}")).stdout;
    assert_eq!(translate_three(""), "777\n");
    for flags in [
        "--weights f16",
        "--weights int8",
        "--device 0",
        "--top-k 1",
        "--top-p 0.1 --temperature 0.5",
    ] {
        assert_eq!(translate(flags), "321\n", "{flags}");
    }
    for flags in ["--no-repeat-ngram 1", "--repetition-penalty 1000"] {
        let output = translate_three(flags);
        assert!(output.matches('7').count() < 3, "{flags}: {output}");
    }
    assert!(translate("--target-prefix 98").starts_with("98"));
    assert!(translate("--force-first 7 --force-last 8 --max-length 2") == "78\n");
    assert!(
        translate("--min-length 5 --ban 3").trim().chars().filter(|&digit| digit != '3').count()
            >= 5
    );
}

#[test]
fn bleu_counts_chinese_by_the_character_unless_told_otherwise() {
    let workspace = Workspace::with_model();
    workspace.write("zh.tsv", "123\t三二一\n");
    let split = |rest| {
        workspace.json(&format!("evaluate --model model --test {rest}"))["bleu_tokenizer"].clone()
    };
    assert_eq!(["zh.tsv", "zh.tsv --tokenize none", "test.tsv"].map(split), ["zh", "none", "13a"]);
}
