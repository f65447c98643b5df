//! However a corpus was saved, it gives the same pairs as a clean file, or an error that says why.

mod bilingual;
mod columns;
mod formats;
mod properties;
mod refusals;
mod tmx;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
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
