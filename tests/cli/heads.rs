//! `classify` and `rerank`, and `--json-lines` on every command that reads lines.

use serde_json::Value;

use crate::workspace::Workspace;

fn with_head(name: &str) -> Workspace {
    Workspace::new().with_copy(&format!("heads/{name}"), "model")
}

fn case(workspace: &Workspace, key: &str, index: usize) -> Value {
    serde_json::from_slice::<Value>(&workspace.read("model/expected.json")).unwrap()[key][index]
        .take()
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|each| each.as_str().unwrap()).collect()
}

fn assert_near(found: &Value, expected: &Value) {
    assert!((found.as_f64().unwrap() - expected.as_f64().unwrap()).abs() < 1e-4, "{found}");
}

#[test]
fn classify_labels_each_line_or_pair() {
    let workspace = with_head("distilbert_classifier");
    for (index, flag) in [(0, ""), (4, "--pairs")] {
        let case = case(&workspace, "classify", index);
        workspace.write("in.txt", strings(&case["texts"]).join("\t") + "\r\n");
        let line = format!("classify --model model in.txt {flag}");
        let record = &workspace.json(&line)[0];
        assert_near(&record["scores"]["green"], &case["scores"][1]);
        let label = record["label"].as_str().unwrap();
        assert_eq!(record["score"], record["scores"][label]);
        assert_eq!(workspace.succeed(&line).stdout, format!("{label}\n"));
    }
    workspace.write("in.txt", "w5\tw6\nw7 alone\n");
    workspace.fail_after_lines(1, "classify --model model --pairs in.txt", &["line 2", "one tab"]);
    workspace.fail(2, "embed --model model in.txt", &["classify or rerank"]);
}

#[test]
fn rerank_puts_the_best_line_first() {
    let workspace = with_head("reranker");
    let case = case(&workspace, "rerank", 0);
    let texts = strings(&case["texts"]);
    workspace.write("in.txt", texts.join("\n"));
    let rerank = |flags: &str| {
        let mut command = workspace.command(&format!("rerank --model model in.txt {flags}"));
        let output = command.args(["--query", case["query"].as_str().unwrap()]).output().unwrap();
        assert!(String::from_utf8(output.stderr).unwrap().contains("line 2: the text was cut"));
        String::from_utf8(output.stdout).unwrap()
    };
    let records: Vec<Value> = serde_json::from_str(&rerank("--json")).unwrap();
    assert_eq!(records.len(), texts.len());
    assert!(records.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
    let index = |record: &Value| record["index"].as_u64().unwrap() as usize;
    records.iter().for_each(|each| assert_near(&each["score"], &case["scores"][index(each)]));
    assert_eq!(rerank("--top 1").trim_end().split_once('\t').unwrap().1, texts[index(&records[0])]);
}

#[test]
fn with_json_lines_a_bad_line_gives_an_error_record_and_the_rest_are_done() {
    let workspace = with_head("bert_classifier")
        .with_copy("heads/reranker", "reranker")
        .with_copy("transformers/bart", "bart");
    let huge = "w5 ".repeat(1 << 19);
    let lines = [&b"w5 w6"[..], b"w7 \xff w8", b"", huge.as_bytes(), b"w9"];
    workspace.write("in.txt", lines.join(&b'\n'));
    workspace.write("good.txt", "w5 w6\n\n\n\nw9\n");
    for (command, key) in [
        ("translate --model bart --max-length 4", "text"),
        ("embed --model bart", "vector"),
        ("classify --model model", "label"),
        ("rerank --model reranker --query w5", "index"),
    ] {
        let records = |stdout: String| -> Vec<Value> {
            stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        let outcome = workspace.run(&format!("{command} --json-lines in.txt"));
        assert!(outcome.code == Some(2) && outcome.stderr.contains("2 of the 5"), "{outcome:?}");
        let found = records(outcome.stdout);
        let clean = records(workspace.succeed(&format!("{command} --json-lines good.txt")).stdout);
        assert_eq!(found.len(), 5);
        for index in [0, 2, 4] {
            assert!(found[index] == clean[index], "{command}: line {index}");
            assert!(found[index].is_array() || !found[index][key].is_null(), "{}", found[index]);
        }
        for (line, words) in [(2, "UTF-8"), (4, "1 MiB")] {
            let record = &found[line - 1];
            assert_eq!(record["line"], line);
            assert!(record["error"].as_str().unwrap().contains(words), "{record}");
        }
    }

    workspace.write("in.txt", format!("w5\n{}\nw6\n", "w7 ".repeat(200)));
    let outcome = workspace.run("translate --model bart --max-length 4 --json-lines in.txt");
    let has_error = Vec::from_iter(outcome.stdout.lines().map(|line| line.contains("\"error\"")));
    assert_eq!(has_error, [false, true, false]);
}
