//! Markup and glossaries with random models, which copy nothing. So every term must be forced.

use crate::infer::family_tests::folder;
use crate::infer::{TranslateOptions, Translator};
use crate::kernels::Device;
use crate::text::Glossary;

fn load(family: &str) -> Translator {
    Translator::load_with(&Device::for_tests(), folder(family), &Default::default()).unwrap()
}

fn glossary() -> Glossary {
    [("w31 w42", "w20 w21"), ("w31", "w22"), ("w7", "w7")].into_iter().collect()
}

#[test]
fn every_search_uses_the_terms_and_leaves_other_texts_alone() {
    let plain = TranslateOptions::default();
    let searches = [
        plain.clone().beam(1),
        plain.clone().beam(3).n_best(2),
        plain.temperature(1.0).n_best(2).seed(1),
    ];
    for family in ["marian", "bart", "gpt2"] {
        let translator = load(family);
        for options in &searches[..if family == "marian" { 3 } else { 1 }] {
            let texts = ["w31 w42 w10 w7", "w11 w12 w311", "", "w9 w31"];
            let without = translator.translate(&texts, options).unwrap();
            let with = translator.translate(&texts, &options.clone().glossary(glossary())).unwrap();
            assert_eq!([&with[1].text, &with[2].text], [&without[1].text, &without[2].text]);
            assert!(with[1].terms.is_empty());
            for (translation, targets) in [(&with[0], &["w20 w21", "w7"][..]), (&with[3], &["w22"])]
            {
                assert_eq!(translation.alternatives.len() + 1, options.n_best.unwrap_or(1));
                for output in translation.alternatives.iter().chain([translation]) {
                    assert_eq!(
                        Vec::from_iter(output.terms.iter().map(|term| &term.target)),
                        targets
                    );
                    let is_there =
                        |target| format!(" {} ", output.text).contains(&format!(" {target} "));
                    assert!(
                        output.terms.iter().all(|term| term.used && is_there(&term.target)),
                        "{family}: {output:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_term_that_has_no_room_or_no_spelling_is_reported() {
    let glossary: Glossary = [("w31", "w20 w21 w22"), ("w9", "œuvre")].into_iter().collect();
    let options = TranslateOptions::default().beam(1).max_length(2).glossary(glossary);
    for translation in load("marian").translate(&["w31 w10", "w9 w10"], &options).unwrap() {
        assert!(!translation.terms[0].used && translation.token_ids.len() <= 2, "{translation:?}");
    }
}

#[test]
fn markup_survives_a_model_that_can_spell_none_of_it() {
    let source =
        "<p>w9 <b>w10 <i>%s</i></b> &amp; w31 <a href=\"x\">{name} w11</a> https://a.org</p>";
    let options = TranslateOptions::default().beam(1).keep_markup(true).glossary(glossary());
    for family in ["t5", "gpt2"] {
        let translation = load(family).translate(&[source], &options).unwrap().remove(0);
        let text = &translation.text;
        for markup in ["<b>", "<i>%s</i>", "&amp;", "<a href=\"x\">", "{name}", "https://a.org"] {
            assert_eq!(text.matches(markup).count(), 1, "{family}: {text}");
        }
        assert!(roxmltree::Document::parse(text).is_ok() && translation.terms[0].used, "{text}");
    }
}

#[test]
fn an_engine_mixes_such_requests_with_others_and_cancels_them() {
    let translator = load("marian");
    let options = TranslateOptions::default().beam(1).glossary(glossary());
    let texts = ["w9 w31", "w11 w12", "w7 w10", ""];
    let expected = translator.translate(&texts, &options).unwrap();
    let mut engine = translator.engine();
    let ids = texts.map(|text| engine.submit(text, &options).unwrap());
    let mut updates = engine.step();
    assert!(engine.cancel(ids[2]));
    // Its unfinished requests hold up no other caller.
    assert_eq!(translator.translate(&texts[..1], &options).unwrap()[0].text, expected[0].text);
    while !engine.is_idle() {
        updates.extend(engine.step());
    }
    for (index, id) in ids.into_iter().enumerate() {
        let text: String =
            updates.iter().filter(|each| each.id == id).map(|each| &*each.text).collect();
        assert_eq!(text, if index == 2 { "" } else { &expected[index].text });
    }
    assert_eq!(translator.core.used_slots(), [0, 0]);
}
