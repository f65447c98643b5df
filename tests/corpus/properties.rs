//! Seeded property tests of all formats.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{FORMATS, gzip, read, tmx, utf16, visit};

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
