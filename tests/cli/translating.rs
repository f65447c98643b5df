//! `translate` and `devices`.

use std::process::Stdio;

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
