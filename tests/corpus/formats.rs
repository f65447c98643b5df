//! Encodings, line endings, quotes and blank rows, in each format.

use wgformer::{Corpus, Error};

use crate::{CLEAN, FORMATS, TSV, gzip, read, utf16, visit};

#[test]
fn no_way_of_saving_a_format_changes_its_pairs() {
    for (name, text) in FORMATS {
        let (front, back) = text.as_bytes().split_at(9);
        let saved = [
            text.into(),
            text.replace('\n', "\r\n").into(),
            text.trim_end().into(),
            format!("\u{feff}{text}\n\n").into(),
            text.replace('é', "e\u{301}").into(),
            utf16(text, u16::to_le_bytes),
            utf16(text, u16::to_be_bytes),
            gzip(&utf16(text, u16::to_le_bytes)),
            [gzip(front), gzip(back)].concat(),
        ];
        for bytes in saved {
            for name in [name, &format!("{}.GZ", name.to_uppercase()), "no-extension"] {
                assert_eq!(read(name, &bytes, ""), CLEAN, "{name}");
            }
        }
    }
}

#[test]
fn only_a_line_feed_ends_a_row() {
    let text = "a\u{2028}b\u{85}c\rd";
    for (name, separator) in [("a.tsv", '\t'), ("a.csv", ',')] {
        assert_eq!(read(name, format!("{text}{separator}e\n"), ""), [format!("{text}|e")]);
    }
}

#[test]
fn spreadsheets_make_no_difference_to_tsv() {
    let saved = [
        "Source\tTarget\nsay \"hi\"\tcafé\n\t\nyes, no \t ja\n",
        "My pairs\t\n\t\nEnglish\tGerman\nsay \"hi\"\tcafé\nyes, no\tja\n",
        "My pairs\n\nen-US\tde-DE\nsay \"hi\"\tcafé\nyes, no\tja\n",
        "\"say \"\"hi\"\"\"\tcafé\n\"yes, no\"\tja\n",
        "say \"hi\"\tcafé\tCC-BY\nno target\t\nyes, no\tja\tCC-BY\n",
        "\t\tsay \"hi\"\tcafé\n\t\tyes, no\tja\n",
        "source\ttarget\nsay \"hi\"\tcafé\n\u{feff}source\ttarget\nyes, no\tja\n",
    ];
    for text in saved {
        assert_eq!(read("a.tsv", text, ""), CLEAN, "{text:?}");
    }
    assert_eq!(read("a.tsv", "a\t\"b\nc\"\nd\te\n", ""), ["a|b\nc", "d|e"]);
}

#[test]
fn an_opening_quote_in_tsv_is_text_and_swallows_no_line() {
    assert_eq!(read("a.tsv", "\"Go\tLos\nnow\"\tjetzt\n", ""), ["\"Go|Los", "now\"|jetzt"]);
    assert_eq!(read("a.tsv", "a\t\"b\nc\"\td\ne\tf\n", ""), ["a|\"b", "c\"|d", "e|f"]);
    assert_eq!(read("a.tsv", "\"Go\tLos\"\na\tb\n", ""), ["\"Go|Los\"", "a|b"]);
    assert_eq!(read("a.tsv", "\"Go\"\t\"Los\"\na\tb\n", ""), ["\"Go\"|\"Los\"", "a|b"]);
}

#[test]
fn spreadsheets_make_no_difference_to_csv() {
    let saved = [
        "\"say \"\"hi\"\"\",café\n\"yes, no\",ja\n",
        "say \"hi\", café\n \"yes, no\" , \"ja\"\n",
        "\"say \"\"hi\"\"\";café\n;\nyes, no;ja\n",
        "sep=;\nsay \"hi\";café\nyes, no;ja\n",
        "Pairs, March;\n;\nQuelle;Ziel\nsay \"hi\";café\nyes, no;ja\n",
        "Exported by,me\n\nsource,target\nsay \"hi\",café\n\"yes, no\",ja\n",
        ",id,en,de,note\n0,7,say \"hi\",café,\n1,8,\"yes, no\",ja,good\n",
        "target_text,source_text\ncafé,say \"hi\"\nja,\"yes, no\"\n",
        TSV,
    ];
    for text in saved {
        assert_eq!(read("a.csv", text, ""), CLEAN, "{text:?}");
    }
    assert_eq!(read("a.csv", "\"a\r\n\r\nb\",c\r\nd,e\r\n", ""), ["a\n\nb|c", "d|e"]);
}

#[test]
fn a_pair_of_invisible_characters_is_blank() {
    let (pairs, summary) =
        visit(&[("a.tsv", "\u{200b}\ta\n\u{200e}\t\u{ad}\nb\tc\n".as_bytes())], "").unwrap();
    assert_eq!((pairs, summary.dropped, summary.blank), (vec!["b|c".to_string()], 1, 1));
}

#[test]
fn a_pair_is_located_by_file_and_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "source\ttarget\nhalf\t\n\na\tb\n").unwrap();
    let mut corpus = Corpus::from_iter([("in", "memory")]);
    corpus.append(Corpus::open(&file).unwrap());
    let found = [0, 1, 2].map(|index| corpus.locate(index).unwrap());
    assert_eq!(found, [None, Some((file.path().into(), 4)), None]);
}

#[test]
fn aligned_files_keep_their_tabs_and_drop_half_pairs_together() {
    let files = [("a.en", &b"a\tb\n\n\nc\n"[..]), ("a.de", b"x\ny\n\nz\n\n")];
    let (pairs, summary) = visit(&files, "").unwrap();
    assert_eq!(pairs, ["a\tb|x", "c|z"]);
    assert_eq!((summary.pairs, summary.dropped, summary.blank), (2, 1, 1));
    assert_eq!(visit(&files, "2,1").unwrap().0, ["x|a\tb", "z|c"]);
}

#[test]
fn corpora_are_appended_and_visited_again_until_the_visitor_fails() {
    let mut corpus = Corpus::from_iter([(" a ", "e\u{301}"), ("half", "")]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "b\tc\n").unwrap();
    corpus.append(Corpus::open(&file).unwrap());
    let pairs = [("a".to_string(), "é".to_string()), ("b".into(), "c".into())];
    assert_eq!(corpus.pairs().unwrap(), pairs);
    let stopped = corpus.for_each(|source, _| Err(Error::Setting(source.into())));
    assert_eq!(stopped.unwrap_err().to_string(), "a");
    assert_eq!(corpus.clone().pairs().unwrap(), pairs);
}
