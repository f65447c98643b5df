//! Files that cannot be read, and what their errors say.

use crate::{CLEAN, FORMATS, TMX, gzip, read, refuse, visit};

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
fn documents_with_markup_are_not_read_as_lines() {
    let documents = [
        ("<srcset setid=\"t\">\n<doc>\n<seg id=\"1\">Hi.</seg>\n</doc>\n</srcset>\n", "SGML"),
        ("<?xml version=\"1.0\"?>\n<mteval>\n", "not TMX"),
        ("1\n00:00:02,830 --> 00:00:05,560\nHi.\n", "subtitle"),
        ("msgid \"Open\"\nmsgstr \"Öffnen\"\n", "gettext"),
    ];
    for (text, kind) in documents {
        // Alone, a PO file is a corpus.
        if kind != "gettext" {
            refuse("a.en", text, "", kind);
        }
        let message =
            visit(&[("a.en", text.as_bytes()), ("a.de", text.as_bytes())], "").unwrap_err();
        assert!(message.contains(kind), "{message}");
    }
    let tagged = [("a.en", &b"<b>Save</b>\n"[..]), ("a.de", b"<b>Sichern</b>\n")];
    assert_eq!(visit(&tagged, "").unwrap().0, ["<b>Save</b>|<b>Sichern</b>"]);
    refuse("a.tsv.xz", b"\xfd7zXZ\0\0\x04", "", "compressed with xz");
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
