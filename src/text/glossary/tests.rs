use super::*;
use crate::CorpusOptions;

fn found(pairs: &[(&str, &str)], text: &str) -> Vec<String> {
    let glossary: Glossary = pairs.iter().copied().collect();
    glossary
        .find(text)
        .into_iter()
        .map(|(range, term)| format!("{}={}", &text[range], term.target))
        .collect()
}

#[test]
fn whole_words_match_and_the_longest_wins() {
    let pairs = [("dog", "1"), ("hot dog", "2"), ("dog sled race", "3"), ("C++", "4")];
    assert_eq!(
        found(&pairs, "Dogs, hotdog, a Dog's hot  dog in C++"),
        ["Dog=1", "hot  dog=2", "C++=4"]
    );
    assert_eq!(found(&pairs, "a hot dog sled race"), ["dog sled race=3"]);
}

#[test]
fn a_capital_matches_only_a_capital() {
    let pairs = [("apple", "fruit"), ("Apple", "firm"), ("IT", "EDV")];
    assert_eq!(
        found(&pairs, "It is an apple from Apple IT"),
        ["apple=fruit", "Apple=firm", "IT=EDV"]
    );
}

#[test]
fn accents_apostrophes_and_scripts_without_spaces_match() {
    let pairs = [("café", "1"), ("user's guide", "2"), ("显卡", "3"), ("GPU", "4")];
    assert_eq!(found(&pairs, "cafe\u{301} user’s guide 我的显卡是GPU。").len(), 4);
}

#[test]
fn the_first_translation_of_a_term_counts() {
    assert_eq!(found(&[("a", "1"), ("a", "2"), ("b", ""), ("", "3")], "a b"), ["a=1"]);
}

fn open(
    name: &str,
    contents: &[u8],
    options: &CorpusOptions,
) -> Result<Vec<(String, String)>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), contents).unwrap();
    Glossary::open(folder.path().join(name), options)
        .map(Vec::from)
        .map_err(|error| error.to_string())
}

const TBX_2008: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd">
<martif type="TBX" xml:lang="en-US"><text><body>
<termEntry>
<langSet xml:lang="de"><tig><term>Köter</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<tig><term>Hund</term></tig><ntig><termGrp><term>Wauwau</term><termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></termGrp></ntig></langSet>
<langSet xml:lang="en-US"><tig><term>dog</term></tig></langSet>
</termEntry>
<termEntry><langSet xml:lang="en-US"><tig><term>cat</term></tig></langSet></termEntry>
<termEntry><langSet xml:lang="en-US"><tig><term>R&amp;D</term></tig></langSet><langSet xml:lang="de"><tig><term>R&amp;D</term></tig></langSet></termEntry>
</body></text></martif>"#;

#[test]
fn each_format_gives_the_same_terms() {
    let tbx_2019 = TBX_2008
        .replace("martif type", "martif xmlns=\"urn:iso:std:iso:30042:ed-2\" type")
        .replace("martif", "tbx")
        .replace("termEntry", "conceptEntry")
        .replace("langSet", "langSec");
    let utf16 = format!("\u{feff}{}", TBX_2008.replace("UTF-8", "UTF-16").replace('\n', "\r\n"));
    let files: [(&str, Vec<u8>); 7] = [
        ("a.tsv", "dog\tWauwau\nR&D\tR&D\n".into()),
        ("a.csv", "dog,Wauwau\nR&D,R&D".into()),
        ("a.csv", "\u{feff}English;German;Note\r\ndog;Wauwau;a pet\r\n\r\nR&D;R&D;\r\n".into()),
        ("a.csv", "Term,Translation\n dog , Wauwau\nR&D,R&D\n".into()),
        ("a.tbx", TBX_2008.into()),
        ("a.TBX", tbx_2019.into()),
        ("a.tbx", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    let expected = [("dog", "Wauwau"), ("R&D", "R&D")].map(|(a, b)| (a.to_owned(), b.to_owned()));
    for (name, contents) in files {
        assert_eq!(open(name, &contents, &CorpusOptions::default()).unwrap(), expected, "{name}");
    }
}

#[test]
fn languages_choose_among_those_of_a_term_base() {
    let into = |language| CorpusOptions::default().target_lang(language);
    assert_eq!(
        open("a.tbx", TBX_2008.as_bytes(), &into("en")).unwrap()[0],
        ("Köter".into(), "dog".into())
    );
    assert!(
        open("a.tbx", TBX_2008.as_bytes(), &into("fr")).unwrap_err().contains("but not \"fr\"")
    );
    let three = TBX_2008.replacen("\"de\"", "\"fr\"", 1);
    assert!(
        open("a.tbx", three.as_bytes(), &CorpusOptions::default())
            .unwrap_err()
            .contains("not one pair")
    );
    assert_eq!(open("a.tbx", three.as_bytes(), &into("fr")).unwrap().len(), 1);
}
