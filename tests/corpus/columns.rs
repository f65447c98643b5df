//! Which columns or keys are read as the source and the target.

use crate::{read, refuse, visit};

#[test]
fn a_pair_that_looks_like_a_header_stays_a_pair() {
    assert_eq!(read("a.tsv", "dog\tchien\nquestion\tréponse\ntext\ttext\n", "").len(), 3);
    assert_eq!(read("a.tsv", "it is\tes ist\n", ""), ["it is|es ist"]);
}

#[test]
fn columns_are_picked_by_number_name_or_language() {
    let table = "id,English,de,fr\n1,dog,Hund,chien\n";
    let object = r#"{"id": 1, "English": "dog", "de": "Hund", "fr": "chien"}"#;
    for (name, text) in [("a.csv", table), ("a.jsonl", object)] {
        for choice in ["4,2", "FR,english", "fr,2", "fr>en", "fra_Latn>eng_Latn"] {
            assert_eq!(read(name, text, choice), ["chien|dog"], "{name} {choice}");
        }
        refuse(name, text, "2,9", "no column 9, but only 4");
        refuse(name, text, "de,es", r#"no column "es", but only "id", "English", "de", "fr""#);
        refuse(name, text, "en>es", r#"no single one is "es""#);
    }
    assert_eq!(read("a.tsv", "a\tb\tc\n", "3,1"), ["c|a"]);
    assert_eq!(read("a.tsv", "a\tb\n", "en>de"), ["a|b"]);
    assert_eq!(read("a.csv", "Vorne,Hinten\na,b\n", "Hinten,Vorne"), ["b|a"]);
    refuse("a.tsv", "a\tb\n", "en,de", r#"no header row names a column "en""#);
}

#[test]
fn json_lines_follow_the_languages_or_else_the_files_order() {
    let text = r#"{"id": "1", "translation": {"en": "dog", "de": "Hund"}}
{"translation": {"de": "Katze", "en": "cat"}}
{"translation": {"en": "only", "de": null}}
{}"#;
    let (pairs, summary) = visit(&[("a.jsonl", text.as_bytes())], "").unwrap();
    assert_eq!((pairs, summary.dropped), (vec!["dog|Hund".to_string(), "cat|Katze".into()], 2));
    for choice in ["de>en", "de>", ">en", "de,en", "2,1"] {
        assert_eq!(read("a.jsonl", text, choice), ["Hund|dog", "Katze|cat"]);
    }
    let three = r#"{"translation": {"en": "a", "de": "b", "fr": "c"}}"#;
    refuse("a.jsonl", three, "", r#"3 "fr" ("c"); name two with `columns`, or with `source_lang`"#);
}

/// Writes a table with `|` between its cells as TSV.
fn table(rows: &str) -> String {
    rows.replace('|', "\t").replace(" / ", "\n") + "\n"
}

const PAIRS: [&str; 2] = ["The door is open.|Die Tür ist offen.", "Good night.|Gute Nacht."];

/// Puts the two sides of each of `PAIRS` in place of `{S}` and `{T}`, and then `{s}` and `{t}`.
fn with_pairs(layout: &str) -> String {
    let sides: Vec<_> = PAIRS.iter().flat_map(|pair| pair.split('|')).collect();
    ["{S}", "{T}", "{s}", "{t}"]
        .iter()
        .zip(sides)
        .fold(layout.into(), |text, (mark, side)| text.replace(mark, side))
}

#[test]
fn the_pair_is_the_two_columns_of_text() {
    let layouts = [
        "1.2431|{S}|{T} / 1.0622|{s}|{t}",
        "eng|deu|{S}|{T} / eng|deu|{s}|{t}",
        "#DIV/0!|{S}|{T} / 1.0622|{s}|{t}",
        "NaN|{S}|{T} / 1.0622|{s}|{t}",
        "en-US|{S}|de_DE|{T} / en-GB|{s}|de_DE|{t}",
        "17|{S}|4711|{T} / 18|{s}|4712|{t}",
        "https://a.example/1|{S}|{T}|2024-01-31 / https://a.example/2|{s}|{t}|2024-02-01",
        "3 May 2024|{S}|{T} / 4 May 2024|{s}|{t}",
        "menu.open|{S}|{T} / menu_close|{s}|{t}",
        "id|article|highlights / 0a1f|{S}|{T} / 0b2e|{s}|{t}",
        "|Lause|Käännös / 0|{S}|{T} / 1|{s}|{t}",
        "Nro|Englanti|Saksa / 1|{S}|{T} / 2|{s}|{t}",
        "Angielski|Polski / {S}|{T} / {s}|{t}",
        "Cebuano|Hawaiian / {S}|{T} / {s}|{t}",
        "English sentences|German sentences / {S}|{T} / {s}|{t}",
        "Irish|Cymraeg / {S}|{T} / {s}|{t}",
        "source|en|de / web|{S}|{T} / Le Monde|{s}|{t}",
        "source|target|text / web.example|{T}|{S} / news.example|{t}|{s}",
        "ts|en|de / 170001|{S}|{T} / 170002|{s}|{t}",
        "source_lang|source_text|target_lang|target_text / en|{S}|de|{T} / en|{s}|de|{t}",
        "domain|dialogue|gist / news|{S}|{T} / talk|{s}|{t}",
        "instruction|input|output / Translate this.|{S}|{T} / Translate this.|{s}|{t}",
        "instruction|input|output / {S}||{T} / {s}||{t}",
        "source|target|context / {S}|{T}|On the main page. / {s}|{t}|At the end.",
    ];
    for layout in layouts {
        assert_eq!(read("a.tsv", table(&with_pairs(layout)), ""), PAIRS, "{layout}");
    }
    let labelled = table(&with_pairs("news|{S}|{T} / news|{s}|{t}")).repeat(2);
    assert_eq!(read("a.tsv", labelled, ""), PAIRS.repeat(2));
    let coded = table(&with_pairs(layouts[1]));
    assert_eq!(read("a.tsv", coded, "3,4"), PAIRS);
    assert_eq!(
        read("a.tsv", table("eng|deu|dog|Hund / eng|deu|cow|Kuh"), ""),
        ["dog|Hund", "cow|Kuh"]
    );
    assert_eq!(read("a.csv", "text,label\nGood.,1\n", ""), ["Good.|1"]);

    let records = [
        r#"{"source": "web", "input": "Hello", "output": "Hallo"}"#,
        r#"{"id": "0a1f", "front": "Hello", "back": "Hallo", "score": 0.5, "tags": []}"#,
        "{\"translation\": {\"de\": \"Hund\"}}\n{\"translation\": {\"en\": \"Hello\", \"de\": \"Hallo\"}}",
        r#"["Hello", "Hallo"]"#,
        r#"[[7, "Hello", "Hallo"]]"#,
        r#"[{"translation": {"en": "Hello", "de": "Hallo"}}]"#,
    ];
    for text in records {
        assert_eq!(read("a.json", text, ""), ["Hello|Hallo"], "{text}");
    }
}

#[test]
fn short_words_and_numbers_are_still_pairs() {
    let layouts = [
        ("123|321 / 45|54", "123|321"),
        ("Hi.|สวัสดี|CC-BY 2.0 by a and b / Run!|วิ่ง|CC-BY 2.0 by c and d", "Hi.|สวัสดี"),
        ("1|one / 2|two", "1|one"),
        ("index|index / dog|chien", "index|index"),
        ("no|no / is|es", "no|no"),
        ("dog|Hund|an animal / cow|Kuh|another", "dog|Hund"),
        ("Go.|Va !|CC-BY 2.0 / Go.|Marche.|CC-BY 2.0 / Go.|Bouge !|CC-BY 2.0", "Go.|Va !"),
    ];
    for (layout, first) in layouts {
        assert_eq!(read("a.tsv", table(layout), "")[0], first, "{layout}");
    }
}

#[test]
fn doubtful_columns_are_shown_and_can_be_named() {
    let layouts = [
        ("instruction|input|output / Translate.|{S}|{T} / Shorten.|{s}|{t}", "input,output"),
        ("question|context|answer / Why?|{S}|{T} / How?|{s}|{t}", "2,3"),
        ("id|title|body|lead / 1|A door|{S}|{T} / 2|A night|{s}|{t}", "body,lead"),
        ("web|{S}|{T} / news|{s}|{t}", "2,3"),
        ("Ann Lee|{S}|{T} / Jo Kim|{s}|{t}", "2,3"),
        ("source|headline|translation / web|{S}|{T} / news|{s}|{t}", "2,3"),
        ("Englanti|Saksa / {S}|{T} / {s}|{t}", "Englanti,Saksa"),
        ("Not scored!|{S}|{T} / 1.0622|{s}|{t}", "2,3"),
    ];
    for (layout, choice) in layouts {
        let text = table(&with_pairs(layout));
        refuse("a.tsv", &text, "", "`columns`");
        assert_eq!(read("a.tsv", &text, choice), PAIRS, "{layout}");
    }
    assert_eq!(read("a.tsv", table(&with_pairs(layouts[6].0)), "1,2").len(), 3);
    let shown = r#"it has 1 "id" ("7"), 2 "text" ("Hello"); name two"#;
    let same_input = "instruction,input,output\nGreet.,,Hi.\nCount.,One.,1\nCopy.,One.,One.\n";
    refuse("a.csv", same_input, "", "not clear which columns");
    refuse("a.csv", "id,text\n7,Hello\n", "", shown);
    refuse("a.csv", "id,gist\n0a1f,A library opens.\n", "", "not clear which columns");
    refuse("a.jsonl", r#"{"id": 7, "text": "Hello"}"#, "", shown);
    refuse("a.jsonl", r#"{"source": "web", "text": "Good night."}"#, "", "not clear which columns");
    refuse("a.tsv", table(&with_pairs("1|{S} / 2|{s}")), "", "not clear which columns");
}

#[test]
fn a_source_and_a_target_that_are_named_so_need_no_choice_whatever_they_hold() {
    let rows = (0..60).map(|number| format!("\"<b>{number}; é\";{} €\n", number + 1));
    let table = format!("source;target\n{}", String::from_iter(rows));
    assert_eq!(read("a.csv", table, "")[0], "<b>0; é|1 €");
}

#[test]
fn a_file_in_memory_is_read_as_one_on_disk() {
    for (name, text) in crate::FORMATS {
        let corpus = wgformer::Corpus::from_bytes(name, text.into(), &Default::default()).unwrap();
        let pairs = corpus.pairs().unwrap().into_iter().map(|(a, b)| format!("{a}|{b}"));
        assert_eq!(Vec::from_iter(pairs), crate::CLEAN, "{name}");
    }
}
