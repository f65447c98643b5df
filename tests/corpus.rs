//! Corpora as people save them give the pairs of a clean file, or a message that names the cause.

use wgformer::Corpus;

fn read(files: &[&str]) -> Result<Vec<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("first"), folder.path().join("second")];
    paths.iter().zip(files).for_each(|(path, text)| std::fs::write(path, text).unwrap());
    let corpus = Corpus::open_with(&paths[..files.len()], &Default::default())
        .and_then(|corpus| corpus.pairs());
    let corpus = corpus.map_err(|error| error.to_string())?;
    Ok(corpus.iter().map(|(source, target)| format!("{source}|{target}")).collect())
}

#[test]
fn spreadsheets_and_editors_make_no_difference() {
    let saved = [
        "say \"hi\"\tcafé\nyes, no\tja\n",
        "\u{feff}say \"hi\"\tcafe\u{301}\r\n\r\nyes, no \t ja",
        "Source\tTarget\nsay \"hi\"\tcafé\n\t\nyes, no\tja\n",
        "My pairs\t\n\t\nEnglish\tGerman\nsay \"hi\"\tcafé\nyes, no\tja\n",
        "\"say \"\"hi\"\"\"\tcafé\n\"yes, no\"\tja\n",
        "say \"hi\"\tcafé\tCC-BY\nno target\t\nyes, no\tja\tCC-BY\n",
    ];
    for text in saved {
        assert_eq!(read(&[text]).unwrap(), ["say \"hi\"|café", "yes, no|ja"], "{text:?}");
    }
}

#[test]
fn an_opening_quote_is_text_and_swallows_no_line() {
    assert_eq!(read(&["\"Go\tLos\nnow\"\tjetzt\n"]).unwrap(), ["\"Go|Los", "now\"|jetzt"]);
}

#[test]
fn aligned_files_keep_their_tabs_and_drop_half_pairs_together() {
    assert_eq!(read(&["a\tb\n\nc\n", "x\ny\nz\n\n"]).unwrap(), ["a\tb|x", "c|z"]);
}

#[test]
fn what_cannot_be_read_is_explained() {
    let refused: [(&[&str], &str); 5] = [
        (&["a\tb\nc;d\n"], "line 2: there is no tab"),
        (&["a\tb\rc\td\re\tf\r"], "carriage return"),
        (&["\n\n"], "empty"),
        (&["a\t\n\tb\n"], "every pair has an empty side"),
        (&["a\nb\n", "x\n"], "it has 2 lines"),
    ];
    for (files, words) in refused {
        let message = read(files).unwrap_err();
        assert!(message.contains(words), "{files:?}: {message}");
    }
}
