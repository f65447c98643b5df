//! `translate` with markup, a glossary or a document, and `evaluate --baseline`.

use serde_json::json;

use crate::workspace::Workspace;

const PO: &str = "msgid \"\"\nmsgstr \"Language: de\\n\"\n\n#, c-format\nmsgid \"w9 %s w31\"\nmsgstr \"\"\n\n\
    msgid \"w10\"\nmsgstr \"w11\"\n";

#[test]
fn markup_gets_a_hint_or_is_kept_and_terms_are_reported() {
    let workspace = Workspace::with_fixture("marian");
    workspace.write("in.txt", "w9 <b>w31</b> %s\nw10 %d\n");
    workspace.write("terms.csv", "source,target\nw31,w20\nw10,œuvre\n");
    let plain = workspace.succeed("translate --model model in.txt");
    assert_eq!(plain.stderr.matches("--keep-markup").count(), 1, "{plain:?}");

    let line = "translate --model model in.txt --keep-markup --glossary terms.csv";
    let kept = workspace.succeed(&format!("{line} --out out.txt"));
    assert!(kept.stdout.is_empty() && !kept.stderr.contains("--keep-markup"), "{kept:?}");
    assert!(kept.stderr.contains("line 2: the output lacks \"œuvre\""), "{kept:?}");
    assert!(workspace.text("out.txt").contains("<b>w20"), "{}", workspace.text("out.txt"));
    let records = workspace.json(line);
    assert_eq!(records[0]["terms"], json!([{"source": "w31", "target": "w20", "used": true}]));
    assert_eq!(records[1]["terms"][0]["used"], false);
    workspace.fail(2, "translate --model model in.txt --glossary none.csv", &["none.csv"]);
}

#[test]
fn a_document_is_translated_into_its_own_format_and_replaces_nothing() {
    let workspace = Workspace::with_fixture("marian");
    workspace.write("app.po", PO);
    let line = "translate --model model app.po";
    let records = workspace.json(&format!("{line} --out de.po"));
    assert_eq!((&records[0]["line"], &records[0]["source"]), (&json!(5), &json!("w9 %s w31")));
    let filled = format!("w31\"\nmsgstr {}", records[0]["text"]);
    let expected = PO.replace("#,", "#, fuzzy,").replace("w31\"\nmsgstr \"\"", &filled);
    assert_eq!(workspace.text("de.po"), expected);
    assert_eq!(workspace.succeed(line).stdout, expected);

    workspace.fail(2, &format!("{line} --out de.po"), &["--overwrite"]);
    workspace.fail(2, &format!("{line} --out app.po --overwrite"), &["also an input"]);
    workspace.fail(2, &format!("{line} --out de.srt"), &[".po"]);
    workspace.fail(2, &format!("{line} --n-best 2"), &["--n-best"]);
}

#[test]
fn another_kind_of_document_is_refused() {
    let workspace = Workspace::with_fixture("marian");
    for (name, contents, kind) in [
        ("page.html", "<p>w9</p>", "HTML"),
        ("strings.txt", "<?xml version=\"1.0\"?>\n<resources/>", "XML"),
        ("en.json", "{\"a\": \"w9\"}", "JSON"),
        ("pairs.tsv", "w9\tw10\n", "a table"),
        ("film.ass", "[Script Info]", "ASS"),
    ] {
        workspace.write(name, contents);
        workspace.fail(2, &format!("translate --model model {name} --keep-markup"), &[name, kind]);
    }
    workspace.write("app.po", PO);
    let mut piped = workspace.command("translate --model model");
    let output =
        piped.stdin(std::fs::File::open(workspace.path("app.po")).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}

#[test]
fn a_baseline_is_compared_with_a_paired_test() {
    let workspace = Workspace::with_model().with_copy("transformers/bert", "encoder");
    workspace.succeed(&format!("{} --max-steps 20 --out weak", crate::workspace::TRAIN));
    let line = "evaluate --model model --test test.tsv --tokenize char --baseline";
    let result = workspace.json(&format!("{line} weak"));
    let alone = workspace.json("evaluate --model weak --test test.tsv");
    assert_eq!(result["baseline"]["chrf"], alone["chrf"]);
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    assert!(number(&result["chrf_p_value"]) < 0.01, "{result}");
    assert!(
        number(&result["baseline"]["chrf_interval"][1]) < number(&result["chrf_interval"][0]),
        "{result}"
    );
    assert_eq!(result["largest_gains"][0]["output"], result["largest_gains"][0]["target"]);

    assert_eq!(workspace.json(&format!("{line} model"))["p_value"], 1.0);
    let text = workspace.succeed(&format!("{line} weak")).stdout;
    assert!(
        text.contains("By chrF, the model is better") && text.contains("The largest gains"),
        "{text}"
    );
    workspace.fail(2, &format!("{line} encoder"), &["embedder"]);
    let same = workspace.json("evaluate --model encoder --baseline encoder --test test.tsv");
    assert_eq!((&same["p_value"], &same["baseline"]["accuracy"]), (&json!(1.0), &same["accuracy"]));
}
