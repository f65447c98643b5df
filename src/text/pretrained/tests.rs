//! The fixtures come from `scripts/fixtures/tokenizer_cases.py`.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde_json::Value;

use super::TokenizerFamily::{Albert, Bert, Gpt2, M2M100, Marian, T5};
use super::*;
use crate::error::Result;
use crate::files::ModelFiles;
use crate::text::Tokenizers;

/// The texts, and the results that `transformers` gave for them.
#[derive(Deserialize)]
struct Cases {
    texts: Vec<String>,
    tokenizers: Vec<Expected>,
}

#[derive(Deserialize)]
struct Expected {
    folder: String,
    family: TokenizerFamily,
    languages: [Option<String>; 2],
    forced: Option<u32>,
    source: Vec<Vec<u32>>,
    /// Left out where it equals `source`.
    target: Option<Vec<Vec<u32>>>,
    decoded: Vec<String>,
    segments: Vec<ExpectedSegments>,
}

/// The indices of the two texts, the length limit, the ids, the token type ids, and whether the
/// texts were truncated.
type ExpectedSegments = (usize, Option<usize>, usize, Vec<u32>, Option<Vec<u32>>, bool);

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tokenizers")
}

fn read(folder: &Path, family: TokenizerFamily) -> Result<Tokenizers> {
    Tokenizers::from_pretrained(
        &TokenizerFiles::find(&ModelFiles::folder(folder))?,
        family,
        &Value::Null,
    )
}

fn load(folder: &str, family: TokenizerFamily) -> Tokenizers {
    read(&fixtures().join(folder), family).unwrap()
}

/// `scripts/fixtures/compare_tokenizers.py` runs this on a larger folder of cases.
#[test]
fn ids_and_text_equal_those_of_transformers() {
    let root = std::env::var_os("WGFORMER_TOKENIZER_CASES").map_or_else(fixtures, PathBuf::from);
    let Cases { texts, tokenizers } =
        serde_json::from_slice(&fs::read(root.join("cases.json")).unwrap()).unwrap();
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let mut wrong = 0;
    for expected in &tokenizers {
        let differences = differences(&root, &texts, expected);
        println!("{}: {} texts, {} differences", expected.folder, texts.len(), differences.len());
        differences.iter().take(4).for_each(|difference| println!("    {difference}"));
        wrong += differences.len();
    }
    assert!(!texts.is_empty() && !tokenizers.is_empty());
    assert_eq!(wrong, 0);
}

fn differences(root: &Path, texts: &[&str], expected: &Expected) -> Vec<String> {
    let mut sides = read(&root.join(&expected.folder), expected.family).unwrap();
    let [source, target] = expected.languages.each_ref().map(Option::as_deref);
    assert_eq!(sides.set_languages(source, target).unwrap(), expected.forced);
    let mut differences = Vec::new();
    macro_rules! compare {
        ($what:expr, $found:expr, $wanted:expr) => {
            if $found != $wanted {
                differences.push(format!("{:?}: {:?}, not {:?}", $what, $found, $wanted));
            }
        };
    }
    let sources = sides.source.encode(texts).unwrap();
    let targets = sides.target().encode(texts).unwrap();
    let wanted_targets = expected.target.as_ref().unwrap_or(&expected.source);
    for (index, text) in texts.iter().enumerate() {
        compare!(("source", text), sources[index], expected.source[index]);
        compare!(("target", text), targets[index], wanted_targets[index]);
        let decoded = sides.target().decode(&wanted_targets[index]).unwrap();
        compare!(("decoded", text), decoded, expected.decoded[index]);
    }
    for (first, second, limit, ids, segment_ids, was_cut) in &expected.segments {
        let (first, second) = (texts[*first], second.map(|index| texts[index]));
        let found = sides.source.encode_segments(first, second, *limit).unwrap();
        let found =
            (&found.ids, &segment_ids.as_ref().and(Some(found.segment_ids)), &found.was_cut);
        compare!((first, second, limit), found, (ids, segment_ids, was_cut));
    }
    differences
}

#[test]
fn plain_ids_lack_only_the_special_tokens_and_have_readable_labels() {
    for (folder, family) in [("marian", Marian), ("t5_old", T5), ("gpt2_old", Gpt2)] {
        let tokenizer = load(folder, family).source;
        let plain = tokenizer.encode_plain("the river").unwrap();
        let with_special = tokenizer.encode(&["the river"]).unwrap().remove(0);
        assert_eq!(plain, with_special[..with_special.len() - usize::from(family != Gpt2)]);
        let labels: String = plain.iter().map(|&id| tokenizer.token_text(id)).collect();
        assert_eq!(labels.replace('▁', ""), "theriver");
        assert_eq!(tokenizer.token_text(99_999), "<99999>");
    }
    assert_eq!(load("t5_old", T5).source.token_text(1), "</s>");
}

#[test]
fn an_unknown_language_is_refused_with_the_nearest_codes() {
    for (folder, code, nearest) in [("m2m100", "deu", "such as de,"), ("nllb", "de", "deu_Latn")] {
        let mut sides = load(folder, M2M100);
        assert!(sides.source.has_languages());
        assert_eq!(sides.set_languages(None, None).unwrap(), None);
        let message = sides.set_languages(None, Some(code)).unwrap_err().to_string();
        assert!(message.contains("`target_lang`") && message.contains(nearest), "{message}");
    }
}

#[test]
fn a_limit_below_the_special_tokens_is_refused() {
    let error = load("bert", Bert).source.encode_segments("a", Some("b"), 2).unwrap_err();
    assert!(error.to_string().contains("at least 3"), "{error}");
}

const NONE: [char; 0] = [];
const SUBWORD_FOLDERS: [(&str, TokenizerFamily); 11] = [
    ("marian", Marian),
    ("marian_separate", Marian),
    ("nllb", M2M100),
    ("t5", T5),
    ("t5_old", T5),
    ("albert", Albert),
    ("albert_old", Albert),
    ("bert", Bert),
    ("bert_old", Bert),
    ("borrowed", Bert),
    ("m2m100", M2M100),
];

#[test]
fn every_family_reports_the_characters_that_it_cannot_spell() {
    for (folder, family) in SUBWORD_FOLDERS {
        let tokenizer = load(folder, family).source;
        assert_eq!(tokenizer.unknown_characters("the boat"), NONE, "{folder}");
        let unknown = tokenizer.unknown_characters("the aœa {a} 😀œ");
        assert_eq!(unknown, ['œ', '{', '}', '😀', 'œ'], "{folder}");
    }
    // This SentencePiece model has the piece `er`, and its vocabulary does not.
    assert_eq!(load("m2m100", M2M100).source.unknown_characters("œer"), ['œ', 'e', 'r']);
    assert_eq!(load("t5", T5).source.unknown_characters("ﬁrst\u{a0}</s>"), NONE);
    assert_eq!(load("gpt2", Gpt2).source.unknown_characters("the riœer {a} 😀"), NONE);
}

#[test]
fn a_byte_that_bpe_drops_in_silence_is_reported_as_its_character() {
    // In byte-level BPE, `Å` stands for the first byte of `œ`.
    let remove_byte = replace("\"Å\"", "\"unused\"");
    let sides = load_changed(("gpt2_old", Gpt2, "vocab.json"), remove_byte).unwrap();
    assert_eq!(sides.source.unknown_characters("é cœur"), ['œ']);
}

/// `WGFORMER_EXTENDED_TOKENIZERS` names a folder to keep the files in, with our ids and text for
/// `scripts/fixtures/compare_extended.py` to compare with those of `transformers`.
#[test]
fn added_characters_round_trip_without_spaces_and_move_no_other_token() {
    let text = "œ the riœer øa aø œøœ";
    for (folder, family) in SUBWORD_FOLDERS {
        let old = load(folder, family);
        let files = TokenizerFiles::find(&ModelFiles::folder(fixtures().join(folder))).unwrap();
        let unknown = [&old.source, old.target()].map(|side| side.unknown_characters(text));
        let extended = files.with_characters(family, &Value::Null, &unknown.concat());
        if folder == "m2m100" {
            assert!(extended.err().unwrap().to_string().contains("cannot grow"));
            continue;
        }
        let extended = extended.unwrap();
        let new = Tokenizers::from_pretrained(&extended, family, &Value::Null).unwrap();
        for (old, new) in [(&old.source, &new.source), (old.target(), new.target())] {
            assert_eq!(new.unknown_characters(text), NONE, "{folder}");
            assert_eq!(new.decode(&new.encode(&[text]).unwrap()[0]).unwrap(), text, "{folder}");
            for (token, id) in old.backend.get_vocab(true) {
                assert_eq!(new.backend.token_to_id(&token), Some(id), "{folder} {token}");
            }
            let others = ["The first boat, 0000 字 <extra_id_1> <mask> deu_Latn"];
            assert_eq!(new.encode(&others).unwrap(), old.encode(&others).unwrap(), "{folder}");
        }
        if let Some(root) = std::env::var_os("WGFORMER_EXTENDED_TOKENIZERS") {
            let root = Path::new(&root).join(folder);
            fs::create_dir_all(&root).unwrap();
            extended
                .contents
                .iter()
                .for_each(|(name, bytes)| fs::write(root.join(name), bytes).unwrap());
            let ids =
                [&new.source, new.target()].map(|side| side.encode(&[text]).unwrap().remove(0));
            fs::write(root.join("ours.json"), serde_json::json!([text, ids]).to_string()).unwrap();
        }
    }
}

/// Loads a copy of a fixture in which one file is changed, or removed if that leaves it empty.
fn load_changed(
    (folder, family, name): (&str, TokenizerFamily, &str),
    change: impl FnOnce(&mut Vec<u8>),
) -> Result<Tokenizers> {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixtures().join(folder)).unwrap().map(|file| file.unwrap()) {
        assert!(TOKENIZER_FILES.iter().any(|known| file.file_name() == *known));
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let path = copy.path().join(name);
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    if bytes.is_empty() { fs::remove_file(path) } else { fs::write(path, bytes) }.unwrap();
    read(copy.path(), family)
}

fn replace<'a>(old: &'a str, new: &'a str) -> impl FnOnce(&mut Vec<u8>) + 'a {
    move |bytes| {
        let text = String::from_utf8_lossy(bytes);
        assert!(text.contains(old), "{old}");
        *bytes = text.replace(old, new).into_bytes();
    }
}

#[test]
fn the_unknown_id_is_the_vocabularys_own_as_in_madlad() {
    let swap = replace(r#"["</s>",0.0],["<unk>",0.0]"#, r#"["<unk>",0.0],["</s>",0.0]"#);
    let tokenizer = load_changed(("t5", T5, "tokenizer.json"), swap).unwrap().source;
    assert_eq!(tokenizer.encode(&["a☃"]).unwrap()[0].last_chunk(), Some(&[1, 2]));
}

#[test]
fn a_tokenizer_with_its_own_code_is_refused_by_name() {
    let classes = [("m2m100", M2M100, "M2M100Tokenizer"), ("marian", Marian, "MarianTokenizer")];
    for (folder, family, class) in classes {
        let change = replace(class, "SMALL100Tokenizer");
        let error = load_changed((folder, family, "tokenizer_config.json"), change).err().unwrap();
        assert!(error.to_string().contains("is a SMALL100Tokenizer"), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tokenization_small100.py"), "").unwrap();
    let error = read(folder.path(), M2M100).err().unwrap();
    assert!(error.to_string().contains("is a SMALL100Tokenizer"), "{error}");
}

#[test]
fn nllb_takes_a_language_code_that_fine_tuning_added() {
    let config = ("nllb", M2M100, "tokenizer_config.json");
    let mut sides = load_changed(config, replace("zho_Hans", "qaa_Latn_north")).unwrap();
    let id = sides.source.backend.token_to_id("qaa_Latn_north");
    assert!(id.is_some() && sides.set_languages(None, Some("qaa_Latn_north")).unwrap() == id);
    let absent = replace(r#""src_lang": "eng_Latn""#, r#""src_lang": "qaa""#);
    let message = load_changed(config, absent).err().unwrap().to_string();
    assert!(message.contains(r#"its src_lang is "qaa", and the vocabulary has no"#), "{message}");
}

const FILES: [(&str, TokenizerFamily, &str); 8] = [
    ("marian", Marian, "source.spm"),
    ("marian", Marian, "vocab.json"),
    ("m2m100", M2M100, "sentencepiece.bpe.model"),
    ("nllb", M2M100, "tokenizer.json"),
    ("t5", T5, "tokenizer.json"),
    ("albert_old", Albert, "spiece.model"),
    ("gpt2_old", Gpt2, "vocab.json"),
    ("bert", Bert, "tokenizer.json"),
];

#[test]
fn a_cut_or_missing_file_is_named() {
    for file @ (_, _, name) in FILES {
        let cut = load_changed(file, |bytes| bytes.truncate(bytes.len() / 2));
        let message = cut.err().unwrap().to_string();
        assert!(message.contains(name) && message.contains("cut short"), "{message}");
        let message = load_changed(file, Vec::clear).err().unwrap().to_string();
        assert!(message.contains("copy the whole model folder"), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mangled_file_is_bad_input_and_never_a_panic(
        file in select(&FILES[..]),
        (place, byte) in any::<(Index, u8)>(),
    ) {
        let round_trip = load_changed(file, |bytes| *place.get_mut(bytes) = byte).and_then(|sides| {
            sides.source.decode(&sides.source.encode_plain("The ﬁrst\u{a0}café… Ａ 字")?)
        });
        prop_assert!(round_trip.err().is_none_or(|error| error.is_bad_input()));
    }
}
