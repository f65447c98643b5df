//! Gettext PO and XLIFF files as corpora.

use crate::visit;

fn pairs(name: &str, choice: &str) -> Result<Vec<String>, String> {
    let path = format!("{}/tests/fixtures/documents/{name}", env!("CARGO_MANIFEST_DIR"));
    let file_name = name.trim_start_matches("translated/");
    Ok(visit(&[(file_name, &std::fs::read(path).unwrap())], choice)?.0)
}

#[test]
fn only_finished_translations_are_pairs() {
    assert_eq!(pairs("app.po", "").unwrap(), ["Save|Speichern", "%d day|%d Tag"]);
    assert_eq!(pairs("translated/app.po", "").unwrap(), ["Save|Speichern"]);
    for folder in ["", "translated/"] {
        assert_eq!(pairs(&format!("{folder}app.xlf"), "").unwrap(), ["Save all|Alles speichern"]);
        assert_eq!(pairs(&format!("{folder}app2.xliff"), "").unwrap(), ["Save|Speichern"]);
    }
}

#[test]
fn languages_or_columns_swap_the_sides() {
    for choice in ["de>en", ">en-GB", "2,1"] {
        assert_eq!(pairs("app2.xliff", choice).unwrap(), ["Speichern|Save"]);
    }
    assert_eq!(pairs("app.po", "de>en").unwrap()[0], "Speichern|Save");
    assert!(pairs("app.po", "en>fr").unwrap_err().contains("it has \"de\""));
}
