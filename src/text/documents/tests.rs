//! Each format, with a mock translator that writes the text outside markup in capitals.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::testing::mangling::seeded;
use crate::text::markup::tokens;

fn capitals(text: &str) -> String {
    let mut result = String::new();
    let mut position = 0;
    for token in tokens(text) {
        result.extend([
            &text[position..token.range.start].to_uppercase(),
            &text[token.range.clone()],
        ]);
        position = token.range.end;
    }
    result + &text[position..].to_uppercase()
}

fn translate_with(
    name: &str,
    bytes: impl Into<Vec<u8>>,
    model: impl Fn(&str) -> String,
) -> Result<String> {
    let document = Document::from_reader(name, Cursor::new(bytes.into()))?;
    let translations = Vec::from_iter(document.texts().into_iter().map(|(_, text)| model(text)));
    Ok(document
        .with_translations(&Vec::from_iter(translations.iter().map(String::as_str)), Some("de")))
}

fn translate(name: &str, bytes: impl Into<Vec<u8>>) -> String {
    translate_with(name, bytes, capitals).unwrap()
}

macro_rules! fixtures {
    ($($name:literal),+) => {
        [$((
            $name,
            include_str!(concat!("../../../tests/fixtures/documents/", $name)),
            include_str!(concat!("../../../tests/fixtures/documents/translated/", $name)),
        )),+]
    };
}

const FIXTURES: [(&str, &str, &str); 5] =
    fixtures!("app.po", "app.xlf", "app2.xliff", "film.srt", "film.vtt");

#[test]
fn only_the_text_changes_whatever_the_file_is_called() {
    for (name, source, expected) in FIXTURES {
        assert_eq!(translate(name, source), expected, "{name}");
        assert_eq!(translate("a.txt", source), expected, "{name}");
    }
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_result() {
    for (name, source, expected) in FIXTURES {
        let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
        let declared = windows.replace("UTF-8", "UTF-16");
        let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        let mut saved = vec![utf16(&windows), utf16(&declared), windows.into_bytes()];
        if source.contains("UTF-8") {
            saved.push(
                encoding_rs::WINDOWS_1252.encode(&source.replace("UTF-8", "windows-1252")).0.into(),
            );
        }
        for bytes in saved {
            assert_eq!(translate(name, bytes), expected, "{name}");
        }
    }
}

#[test]
fn a_document_with_nothing_to_translate_stays_the_same() {
    let translated = FIXTURES[..3].iter().map(|&(name, _, translated)| (name, translated));
    let wordless = [
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\n♪ ♪\n"),
        ("a.vtt", "WEBVTT\n"),
        ("a.po", ""),
        ("a.srt", ""),
    ];
    for (name, text) in translated.chain(wordless) {
        assert_eq!(
            translate_with(name, text, |text| panic!("it translated {text:?}")).unwrap(),
            text
        );
    }
}

#[test]
fn each_language_gets_its_plural_forms() {
    for (header, expected) in [
        (
            "nplurals=3; plural=n==1? 2 : n%10==1 && n%100!=11 ? 0 : 1;",
            &["%d FILES", "%d FILES", "ONE FILE"][..],
        ),
        ("nplurals=1; plural=0;", &["%d FILES"][..]),
        ("nplurals=2; plural=(n > 1);", &["ONE FILE", "%d FILES"]),
        ("nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n%10>=2 ? 1 : 2);", &["%d FILES"; 3]),
        ("nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;", &["%d FILES", "ONE FILE", "%d FILES"]),
    ] {
        let entry =
            "msgid \"One file\"\nmsgid_plural \"%d files\"\nmsgstr[0] \"\"\nmsgstr[1] \"\"\n";
        let result = translate(
            "a.po",
            format!("msgid \"\"\nmsgstr \"Plural-Forms: {header}\\n\"\n\n{entry}"),
        );
        let forms = result
            .lines()
            .filter(|line| line.starts_with("msgstr["))
            .map(|line| line.split('"').nth(1).unwrap());
        assert_eq!(Vec::from_iter(forms), expected);
    }
}

#[test]
fn a_sentence_over_several_cues_is_translated_whole_and_no_cue_is_left_empty() {
    let (name, source, _) = FIXTURES[3];
    let document = Document::from_reader(name, Cursor::new(source)).unwrap();
    assert_eq!(
        document.texts()[0],
        (3, "When the night came, we walked to the <b>old café</b> by the river.")
    );
    let result = translate_with(name, source, |_| "Ja".into()).unwrap();
    assert!(
        result.starts_with(
            "1\n00:00:01,000 --> 00:00:03,000\n<i>Ja</i>\n\n2\n00:00:03,100 --> 00:00:05,000\nJa\n"
        ),
        "{result}"
    );
    let result =
        translate_with(name, source, |_| "<b>夜幕降临，我们走到河边的老咖啡馆。</b>".into())
            .unwrap();
    assert!(
        result.contains("<i><b>夜幕降临，</b></i>\n\n") && result.contains("\n<b>我们"),
        "{result}"
    );
}

#[test]
fn xliffs_segments_and_angulars_elements_keep_their_shape() {
    let unit = |inner: &str| {
        format!("<xliff><file target-language='de'><trans-unit>{inner}</trans-unit></file></xliff>")
    };
    let source = "<seg-source><mrk mtype='seg' mid='1'>a;</mrk> <mrk mtype='seg' mid='2'>b</mrk></seg-source>";
    let partly = format!(
        "{source}<target><mrk mtype='seg' mid='1'>x</mrk> <mrk mtype='seg' mid='2'/></target>"
    );
    assert!(
        translate("a.xlf", unit(&partly))
            .contains("\"><mrk mtype='seg' mid='1'>x</mrk> <mrk mtype='seg' mid='2'>B</mrk>")
    );
    let kinds = |inner| {
        let document = Document::from_reader("a.xlf", Cursor::new(unit(inner))).unwrap();
        format!(
            "{:?}",
            Vec::from_iter(tokens(document.texts()[0].1).iter().map(|token| token.kind))
        )
    };
    assert_eq!(kinds(source), "[Boundary, Boundary, Boundary, Boundary]");
    let angular = kinds("<source><x id='START_LINK_1'/>a<x id='CLOSE_LINK'/></source>");
    assert_eq!(angular, r#"[Open("wgformer-code-0"), Close("wgformer-code-0")]"#);
}

#[test]
fn a_sentence_goes_on_with_its_speaker_and_through_a_number() {
    let cues = [
        "<v A>it cost</v>",
        "<v A>1,500</v>",
        "<v A>euros</v>",
        "<v B>and</v>",
        "♪",
        "so",
        "on<00:07.500> it",
    ];
    let cue = |(at, text)| format!("00:0{at}.000 --> 00:0{at}.900\n{text}\n\n");
    let file = format!("WEBVTT\n\n{}", String::from_iter(cues.into_iter().enumerate().map(cue)));
    let document = Document::from_reader("a.vtt", Cursor::new(file)).unwrap();
    let texts = Vec::from_iter(document.texts().into_iter().map(|(_, text)| text));
    assert_eq!(texts, ["it cost 1,500 euros", "and", "so", "on<00:07.500> it"]);
}

#[test]
fn the_models_text_stays_text() {
    let hostile = |_: &str| "\"\\ &amp; &lt;/target&gt; --&gt;".to_owned();
    let [po, xliff, _, srt, _] =
        FIXTURES.map(|(name, source, _)| translate_with(name, source, hostile).unwrap());
    assert!(po.contains(r#"msgstr "\"\\ & </target> -->""#), "{po}");
    assert!(xliff.contains(">\"\\ &amp; &lt;/target&gt; --&gt;</target>"), "{xliff}");
    assert_eq!(srt.matches("-->").count(), FIXTURES[3].1.matches("-->").count());
}

#[test]
fn a_malformed_or_foreign_document_is_refused_with_its_line() {
    let deep = format!("<xliff>{}", "<g>".repeat(100_000));
    let files: [(&str, &[u8], &str); 14] = [
        ("a.po", b"msgid \"a\"\nmsgstr \"b\n", "line 2: this is not valid PO"),
        ("a.po", b"msgid \"a\"\n\nmsgid \"b\"\nmsgstr \"\"", "line 3: this is not valid PO"),
        ("a.po", b"msgid \"a\"\nmsgstr[4000000000] \"\"", "out of place"),
        ("a.po", b"msgid \"a\"\n", "cut short"),
        ("a.xlf", b"<xliff>\n<file>", "cut short"),
        ("a.xlf", b"<xliff>\n<a></b></xliff>", "line 2: this is not well-formed"),
        ("a.xlf", b"<!DOCTYPE xliff [<!ENTITY a \"b\">]><xliff/>", "defines entities"),
        ("a.xlf", deep.as_bytes(), "limit of 64 levels"),
        ("a.srt", b"1\n00:00:01,000 --> 00:00:02,000\nCaf\xe9\n", "line 3: this is not UTF-8"),
        (
            "a.srt",
            b"1\n00:00:01,000 --> 00:00:02,000\nA\n\n2\n00:03 --> 00:04\nB\n",
            "line 6: these times",
        ),
        ("a.srt", b"Hello.\n", "no cue"),
        ("a.vtt", b"00:01.000 -> 00:02.000\nA\n", "not WebVTT"),
        ("a.txt", b"<!DOCTYPE html>\n<html>", "an HTML page"),
        ("a.docx", b"PK\x03\x04", "a document"),
    ];
    for (name, bytes, problem) in files {
        let message = translate_with(name, bytes, capitals).unwrap_err().to_string();
        assert!(message.starts_with(name) && message.contains(problem), "{message}");
    }
}

#[test]
fn lines_of_text_are_no_document() {
    for start in
        ["# of items\nmsgid is a keyword", "1\n2 --> 3", "<b>Save</b>", "{name} left", "[Music]"]
    {
        assert_eq!(DocumentFormat::detect("a.en", start).unwrap(), None);
    }
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_damaged_file_gives_an_error_or_a_file_that_opens(
        (name, source, _) in select(FIXTURES.to_vec()),
        at: Index,
        removed in 0..12_usize,
        inserted in select(vec!["", "\n", " ", "\"", "<", "é", "\n\n", "-"]),
    ) {
        let start = source.floor_char_boundary(at.index(source.len()));
        let end = source.floor_char_boundary(start + removed);
        if let Ok(result) = translate_with(name, [&source[..start], inserted, &source[end..]].concat(), capitals) {
            let reopened = Document::from_reader(name, Cursor::new(result.clone()));
            prop_assert!(reopened.is_ok(), "{:?} in {}", reopened, result);
        }
    }
}
