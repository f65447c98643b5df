//! Results are never lost on the way, and never replace the user's own files.

use std::process::Stdio;

use serde_json::Value;

use crate::workspace::Workspace;

const EMBED: &str = "embed --model model in.txt";
const TRANSLATE: &str = "translate --model model in.txt --max-length 3";

fn workspace() -> Workspace {
    let workspace = Workspace::with_fixture("bart");
    workspace.write("in.txt", "w5 w6\nw7\n");
    workspace
}

#[test]
fn an_output_replaces_neither_an_input_nor_a_strangers_file() {
    let workspace = workspace();
    let kept = ["in.txt", "page.html", "notes.json", "vectors.npy", "model/config.json"];
    kept[1..4].iter().for_each(|name| workspace.write(name, "the user's"));
    let before = kept.map(|name| workspace.read(name));
    for (command, words) in [
        (format!("{EMBED} --out ./model/../in.txt"), "also an input"),
        (format!("{TRANSLATE} --attention in.txt"), "also an input"),
        ("bench softmax --shader page.html --html page.html".into(), "also an input"),
        (format!("{TRANSLATE} --attention page.html"), "did not write it"),
        ("bench softmax --html page.html".into(), "did not write it"),
        (format!("{EMBED} --out notes.json"), "did not write it"),
        (format!("{EMBED} --out vectors.npy"), "did not write it"),
        (format!("{EMBED} --out model/config.json"), "did not write it"),
    ] {
        workspace.fail(2, &command, &[words]);
    }
    assert!(kept.map(|name| workspace.read(name)) == before);
}

#[test]
fn an_edited_shader_is_replaced_only_with_overwrite() {
    let workspace = Workspace::new();
    let shaders = "shaders pooling --out shaders";
    let listing = workspace.json(shaders);
    let path = listing[0]["path"].as_str().unwrap();
    workspace.succeed(shaders);
    workspace.write(path, "edited");
    workspace.fail(2, shaders, &[path, "--overwrite"]);
    workspace.succeed(&format!("{shaders} --overwrite"));
    assert_ne!(workspace.text(path), "edited");
}

#[test]
fn a_file_has_the_format_that_its_name_says_and_replaces_an_earlier_result() {
    let workspace = workspace();
    let lines = workspace.succeed(EMBED).stdout;
    let vectors: Value =
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    for name in ["out.json", "out.JSONL", "out"].repeat(2) {
        workspace.succeed(&format!("{EMBED} --out {name}"));
    }
    assert_eq!(serde_json::from_str::<Value>(&workspace.text("out.json")).unwrap(), vectors);
    assert_eq!(workspace.text("out.JSONL"), lines);
    assert!(workspace.read("out").starts_with(b"\x93NUMPY"));
    workspace.fail(2, &format!("{EMBED} --out out.csv"), &["out.csv", ".jsonl"]);
    workspace.fail(2, &format!("{TRANSLATE} --attention out.png"), &["out.png", ".html"]);
}

#[test]
fn a_file_is_written_even_if_nobody_reads_standard_output() {
    let workspace = workspace();
    for (command, file) in [
        (format!("{EMBED} --json --out out.npy"), "out.npy"),
        (format!("{TRANSLATE} --attention out.html"), "out.html"),
    ] {
        workspace.succeed(&command);
        let expected = workspace.read(file);
        std::fs::remove_file(workspace.path(file)).unwrap();
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = workspace.command(&command).stdout(writer).stderr(Stdio::null()).status();
        assert!(status.unwrap().success() && workspace.read(file) == expected, "{command}");
    }
}

#[test]
fn the_results_before_a_bad_line_are_kept() {
    let workspace = workspace();
    let too_long = "w6 ".repeat(40).into_bytes();
    let cases: [(_, &[u8], _); 3] = [
        (TRANSLATE.to_owned(), &too_long, "42 tokens"),
        (TRANSLATE.to_owned(), b"\xff", "UTF-8"),
        (format!("{EMBED} --pairs"), b"w9", "tab"),
    ];
    for (command, bad_line, words) in cases {
        let good_lines = b"w5\tw6\nw7\tw8\n";
        workspace.write("in.txt", good_lines);
        let expected = workspace.json(&command);
        workspace.write("in.txt", [good_lines, bad_line, b"\nw5\tw5\n"].concat());
        let outcome = workspace.run(&format!("{command} --json"));
        let names_it = outcome.stderr.contains("in.txt, line 3") && outcome.stderr.contains(words);
        assert!(outcome.code == Some(2) && names_it, "{outcome:?}");
        assert_eq!(serde_json::from_str::<Value>(&outcome.stdout).unwrap(), expected);
    }
}
