//! However a corpus was saved, it gives the same pairs as a clean file, or an error that says why.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use wgformer::{Corpus, CorpusOptions, CorpusSummary, Error};

const CLEAN: [&str; 2] = ["say \"hi\"|café", "yes, no|ja"];
const TSV: &str = "say \"hi\"\tcafé\nyes, no\tja\n";
const CSV: &str = "source,target\n\"say \"\"hi\"\"\",café\n\"yes, no\",ja\n";
const JSON_LINES: &str = r#"{"source": "say \"hi\"", "target": "caf\u00e9"}
{"target": "ja", "source": "yes, no"}
"#;
const TMX: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="EN-US"/><body>
<tu><tuv xml:lang="de"><seg>café</seg></tuv><tuv xml:lang="EN-US"><seg>say &quot;hi&#34;</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>yes, <hi>no</hi></seg></tuv><tuv xml:lang="de"><seg>ja</seg></tuv></tu>
</body></tmx>
"#;
const JSON_ARRAY: &str = r#"[
 {"source": "say \"hi\"", "target": "café"},
 {"target": "ja", "source": "yes, no"}
]
"#;
const FORMATS: [(&str, &str); 5] = [
    ("a.tsv", TSV),
    ("a.csv", CSV),
    ("a.jsonl", JSON_LINES),
    ("a.tmx", TMX),
    ("a.json", JSON_ARRAY),
];

type Visited = Result<(Vec<String>, CorpusSummary), String>;

/// `choice` is written as `A,B` for columns, or `en>de` for languages, of which one may be left out.
fn visit(files: &[(&str, &[u8])], choice: &str) -> Visited {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    paths.iter().zip(files).for_each(|(path, (_, bytes))| std::fs::write(path, bytes).unwrap());
    let mut options = CorpusOptions::default();
    options.columns = choice.split_once(',').map(|(a, b)| [a.into(), b.into()]);
    let (source, target) = choice.split_once('>').unwrap_or_default();
    [options.source_lang, options.target_lang] =
        [source, target].map(|code| Some(code.to_string()).filter(|code| !code.is_empty()));
    let mut pairs = Vec::new();
    let summary = Corpus::open_with(&paths, &options).and_then(|corpus| {
        corpus.for_each::<Error>(|source, target| {
            pairs.push(format!("{source}|{target}"));
            Ok(())
        })
    });
    Ok((pairs, summary.map_err(|error| error.to_string())?))
}

#[track_caller]
fn read(name: &str, bytes: impl AsRef<[u8]>, choice: &str) -> Vec<String> {
    visit(&[(name, bytes.as_ref())], choice).unwrap().0
}

#[track_caller]
fn refuse(name: &str, bytes: impl AsRef<[u8]>, choice: &str, words: &str) {
    let message = visit(&[(name, bytes.as_ref())], choice).unwrap_err();
    assert!(message.contains(name) && message.contains(words), "{message}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

/// A memory with one unit for each list of languages and their segments.
fn tmx(source: &str, units: &[&[(&str, &str)]]) -> String {
    let variant =
        |(tag, text): &(&str, &str)| format!("<tuv xml:lang='{tag}'><seg>{text}</seg></tuv>");
    let unit = |unit: &&[_]| format!("<tu>{}</tu>\n", unit.iter().map(variant).collect::<String>());
    let units: String = units.iter().map(unit).collect();
    format!("<tmx><header srclang='{source}'/><body>\n{units}</body></tmx>")
}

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
fn what_is_not_text_is_refused_by_line() {
    for ((name, text), line) in FORMATS.into_iter().zip([2, 3, 2, 5, 3]) {
        let (before, after) = text.rsplit_once("ja").unwrap();
        let bytes = [before.as_bytes(), b"j\xe4", after.as_bytes()].concat();
        refuse(name, bytes, "", &format!("line {line}: this is not UTF-8"));
        let packed = gzip(text.as_bytes());
        refuse(name, &packed[..packed.len() - 12], "", "");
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

#[test]
fn tmx_gives_text_without_native_markup_and_counts_incomplete_units() {
    let coded = "<bpt i='1'>&lt;a title='<sub>tip</sub>'></bpt>A<ept i='1'>&lt;/a></ept> \
        <hi>b<ph/></hi><it pos='end'>}</it><ut>{</ut> &amp; <![CDATA[<c>]]><!-- no -->";
    let units: [&[_]; 4] = [
        &[("en", coded), ("fr", "d")],
        &[("en", "alone")],
        &[("en", "<ph>x</ph>"), ("fr", "<ph>x</ph>")],
        &[],
    ];
    let text = tmx("en", &units).replace("<seg>", "<note>no</note><seg>");
    for text in [text.replace("xml:lang", "lang"), text] {
        let (pairs, summary) = visit(&[("a.tmx", text.as_bytes())], "").unwrap();
        assert_eq!((pairs, summary.dropped), (vec!["A b & <c>|d".to_string()], 3));
    }
}

#[test]
fn tmx_is_read_in_the_encoding_that_it_declares() {
    let latin: Vec<_> = TMX.replace("UTF-8", "ISO-8859-1").chars().map(|each| each as u8).collect();
    assert_eq!(read("a.tmx", latin, ""), CLEAN);
    assert_eq!(read("a.tmx", TMX.replace("UTF-8", "UTF-16"), ""), CLEAN);
    refuse("a.tmx", TMX.replace("UTF-8", "EBCDIC"), "", r#""EBCDIC" is unknown"#);
}

#[test]
fn tmx_languages_are_matched_however_they_are_written() {
    let three = tmx("en-US", &[&[("de-DE", "Hund"), ("EN-US", "dog"), ("fr", "chien")]]);
    for choice in ["en>de", ">de", "EN_us>de-AT", "eng_Latn>deu_Latn", "en-US,de-DE", "1,2"] {
        assert_eq!(read("a.tmx", &three, choice), ["dog|Hund"], "{choice}");
    }
    refuse("a.tmx", &three, "", r#"it has "de-de", "en-us", "fr", so more than one pair"#);
    refuse("a.tmx", &three, "en>es", r#"but not "es""#);

    let unnamed = tmx("*all*", &[&[("fr", "chien"), ("en", "dog")]]);
    assert_eq!(read("a.tmx", &unnamed, ""), ["chien|dog"]);
    assert_eq!(read("a.tmx", &unnamed, ">fr"), ["dog|chien"]);

    let regions = tmx("en-US", &[&[("en-GB", "colour"), ("en-US", "color")]]);
    for choice in ["", "en>en-GB", "en-US>en-GB"] {
        assert_eq!(read("a.tmx", &regions, choice), ["color|colour"], "{choice}");
    }
    let scripts = tmx(
        "en",
        &[&[("en", "a"), ("zh-CN", "简"), ("zh-TW", "繁")], &[("en", "b"), ("zh-CN", "体")]],
    );
    assert_eq!(read("a.tmx", &scripts, ">zh-TW"), ["a|繁"]);
    refuse("a.tmx", &scripts, "en>zh", r#"line 2: this unit has both "zh-cn", "zh-tw""#);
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
fn a_pair_of_invisible_characters_is_blank() {
    let (pairs, summary) =
        visit(&[("a.tsv", "\u{200b}\ta\n\u{200e}\t\u{ad}\nb\tc\n".as_bytes())], "").unwrap();
    assert_eq!((pairs, summary.dropped, summary.blank), (vec!["b|c".to_string()], 1, 1));
}

#[test]
fn languages_outside_the_largest_are_matched_and_scripts_are_kept_apart() {
    let units: [&[_]; 2] = [
        &[("en", "a"), ("ga-IE", "ga"), ("no", "no"), ("zh-CN", "简")],
        &[("en", "b"), ("zh-TW", "繁")],
    ];
    let memory = tmx("en", &units);
    let sheet = "English,Irish,no,zh-CN,zh_TW\na,ga,no,简,\nb,,,,繁\n";
    let choices = [
        ("en>gle_Latn", "a|ga"),
        ("en>nb", "a|no"),
        ("en>zho_Hans", "a|简"),
        ("en>zho_Hant", "b|繁"),
    ];
    for (choice, pair) in choices {
        assert_eq!(read("a.tmx", &memory, choice), [pair], "{choice}");
        assert_eq!(read("a.csv", sheet, choice), [pair], "{choice}");
    }
    refuse("a.tmx", tmx("en", &units[..1]), "en>zh-TW", r#"but not "zh-TW""#);
    let lacking = tmx("*all*", &[&[("de", "Hund")], &[("en", "cow"), ("de", "Kuh")]]);
    assert_eq!(read("a.tmx", lacking, ""), ["cow|Kuh"]);
}

#[test]
fn a_tmx_code_for_a_break_or_a_tab_is_one_space() {
    let breaks = [
        "<ph type='lb'/>",
        "<ph type='x-tab'>x</ph>",
        "<ph>&lt;BR /&gt;</ph>",
        "<ph>&lt;mq:ch val=\"\t\" /&gt;</ph>",
        "<ph><![CDATA[<w:tab/>]]></ph>",
        "<ut>{\\line }</ut>",
        "<ph>\\n</ph>",
        "<ph>&#10;</ph>",
        "<ph>&amp;nbsp;</ph>",
        "<ept i='1'>&lt;/li></ept><bpt i='2'>&lt;li></bpt>",
        " <ph type='lb'/>",
        "<ph type='lb'/> ",
    ];
    let others =
        ["<bpt i='1' type='bold'>&lt;b></bpt>", "<ut>{\\pard}</ut>", "<ph>&lt;path/></ph>"];
    for (codes, expected) in [(&breaks[..], "lid before|a"), (&others[..], "lidbefore|a")] {
        for code in codes {
            let text = tmx("en", &[&[("en", &format!("lid{code}before{code}")), ("de", "a")]]);
            assert_eq!(read("a.tmx", text, ""), [expected], "{code}");
        }
    }
}

#[test]
fn documents_with_markup_are_not_read_as_lines() {
    let documents = [
        ("<srcset setid=\"t\">\n<doc>\n<seg id=\"1\">Hi.</seg>\n</doc>\n</srcset>\n", "SGML"),
        ("<?xml version=\"1.0\"?>\n<mteval>\n", "not TMX"),
        ("1\n00:00:02,830 --> 00:00:05,560\nHi.\n", "subtitle"),
        ("msgid \"Open\"\nmsgstr \"Öffnen\"\n", "gettext"),
    ];
    for (text, kind) in documents {
        refuse("a.en", text, "", kind);
        let message =
            visit(&[("a.en", text.as_bytes()), ("a.de", text.as_bytes())], "").unwrap_err();
        assert!(message.contains(kind), "{message}");
    }
    let tagged = [("a.en", &b"<b>Save</b>\n"[..]), ("a.de", b"<b>Sichern</b>\n")];
    assert_eq!(visit(&tagged, "").unwrap().0, ["<b>Save</b>|<b>Sichern</b>"]);
    refuse("a.tsv.xz", b"\xfd7zXZ\0\0\x04", "", "compressed with xz");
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
fn files_of_unequal_length_are_refused_with_both_counts() {
    let (short, long) = ("a\n".repeat(1_997), "b\n".repeat(2_042));
    let message = visit(&[("a.en", short.as_bytes()), ("a.de", long.as_bytes())], "").unwrap_err();
    assert!(
        message.contains("it has 1997 lines") && message.contains("a.de has 2042"),
        "{message}"
    );
}

#[test]
fn what_cannot_be_read_is_explained() {
    let refused = [
        ("a.tsv", "a\tb\nc;d\n", "line 2: there is no tab"),
        ("a.txt", "Yes, please.\nNo, thanks.\n", "line 1: there is no tab"),
        ("a.tsv", "a\tb\rc\td\re\tf\r", "carriage return"),
        ("a.tsv", "a\t\n\tb\n", "every pair has an empty side"),
        ("a.xlsx", "PK\u{3}\u{4}", "workbook"),
        ("a.csv", "Yes, sir;Ja\n", "either `,` or `;`"),
        ("a.csv", "a,b\nyes, no,ja\n", "line 2: it has 3 cells"),
        ("a.csv", "a,b\n\"Go,Los\nc,d\n", "line 2: a quote is never closed"),
        ("a.csv", "a,b\n\"Go,Los\n\"c, d\",e\n", "line 2: a cell starts with a quote"),
        ("a.csv", "a,b\n\"Go\" he said,Los\n", "line 2: a cell starts with a quote"),
        ("a.json", "\"a\"", "line 1: this is not a record"),
        ("a.json", r#"{"data": [{"source": "a", "target": "b"}]}"#, r#"inside "data""#),
        ("a.json", "[[\"a\", \"b\"],\n[\"c\", \"d\"]", "line 2: the file ends before"),
        ("a.json", "[[\"a\", \"b\"]\n[\"c\", \"d\"]]", "line 2: a comma is missing"),
        ("a.json", "[[\"a\", \"b\"]]\n[]", "line 2: more text follows"),
        ("a.json", "[\n{\"source\": \"a\",\n\"target\": b}]", "line 3: expected value"),
        ("a.tmx", &TMX.replace("ja", "R & D"), "line 5: it has a bare `&`"),
        ("a.tmx", &TMX.replace("ja", "R & D; Co"), "line 5: it has a bare `&`"),
        (
            "a.tmx",
            &TMX.replace("<seg>", "").replace("</seg>", ""),
            "line 4: a <tuv> has text outside any <seg>",
        ),
        ("a.jsonl", "{\"source\": \"a\", \"target\": [\"b\"]}", r#""target" is not a string"#),
        ("a.tmx", "<xliff/>", "not TMX"),
        ("a.tmx", TMX.split_once("</body>").unwrap().0, "cut short"),
        ("a.tmx", &TMX.replace("</hi>", ""), "line 5: this is not well-formed XML"),
    ];
    for (name, text, words) in refused {
        refuse(name, text, "", words);
    }
    for (name, _) in FORMATS {
        refuse(name, "\n\n", "", "it is empty");
    }
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let long = "a".repeat(2 << 20);
    for (name, text) in FORMATS {
        refuse(name, gzip(text.replace("ja", &long).as_bytes()), "", "limit of 1 MiB");
    }
    refuse("a.csv", format!("a,\"b\n{}", "c,d\n".repeat(300_000)), "", "limit of 1 MiB");
    refuse("a.jsonl", r#"{"a":"#.repeat(200), "", "limit of 127 levels");
    refuse("a.tmx", TMX.replace("ja", &"<hi>".repeat(99)), "", "limit of 64 levels");
    let entities = r#"[<!ENTITY a "ha"><!ENTITY b "&a;&a;">]"#;
    let laughs = TMX.replace(r#"SYSTEM "tmx14.dtd""#, entities);
    assert_eq!(read("a.tmx", &laughs, ""), CLEAN);
    refuse("a.tmx", laughs.replace("ja", "&b;"), "", r#"line 5: the entity "b" is not expanded"#);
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

fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

#[test]
fn mangled_files_give_whole_pairs_or_an_error_that_names_them() {
    let marks = prop::sample::select(b"\"\t\n\r,;<>/&#{}[]:=\\ \0\xff\xfe\xef\x1f\x8b".to_vec());
    let inserted = prop::collection::vec(prop_oneof![marks, any::<u8>()], 0..3);
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..9usize, inserted), 1..5);
    let choices = prop::sample::select(vec!["", "2,1", "en>de", ">de", "source,3"]);
    let cases = (0..FORMATS.len(), 0..4, choices, edits);
    let outcome = runner(3_000).run(&cases, |(format, saving, choice, edits)| {
        let (name, text) = FORMATS[format];
        let mut bytes = match saving {
            0 => gzip(text.as_bytes()),
            1 => utf16(text, u16::to_le_bytes),
            _ => text.into(),
        };
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + removed).min(bytes.len()), inserted);
        }
        match visit(&[(name, &bytes)], choice) {
            Ok((pairs, summary)) => {
                prop_assert!(!pairs.is_empty() && pairs.len() == summary.pairs);
                // UTF-16 that has slipped by a byte is valid, with three bytes a character in UTF-8.
                prop_assert!(pairs.concat().len() <= 3 * text.len());
            }
            Err(message) => prop_assert!(message.contains(name), "{}", message),
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn any_text_comes_back_from_a_file_that_escapes_it() {
    let text = || "[a-c字][a-c \"',;|\t\n<&\\\\]{0,8}[a-c\"]";
    let outcome = runner(300).run(&prop::collection::vec([text(), text()], 1..5), |pairs| {
        let wanted: Vec<_> = pairs.iter().map(|pair| pair.join("|")).collect();
        let (mut csv, mut json, mut xml) =
            ("source;target\n".to_string(), String::new(), Vec::new());
        for pair in &pairs {
            csv +=
                &pair.each_ref().map(|text| format!("\"{}\"", text.replace('"', "\"\""))).join(";");
            csv += "\n";
            json += &format!("{}\n", serde_json::json!({"source": pair[0], "target": pair[1]}));
            xml.push(pair.each_ref().map(|text| text.replace('&', "&amp;").replace('<', "&lt;")));
        }
        let units: Vec<_> = xml.iter().map(|[en, de]| [("en", &**en), ("de", &**de)]).collect();
        let xml = tmx("en", &units.iter().map(|unit| &unit[..]).collect::<Vec<_>>());
        for (name, text) in [("a.csv", csv), ("a.jsonl", json), ("a.tmx", xml)] {
            prop_assert_eq!(&read(name, text, ""), &wanted);
        }
        Ok(())
    });
    outcome.unwrap();
}
