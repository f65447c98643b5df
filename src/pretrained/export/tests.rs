//! Exports are loaded again by our own loader, which other tests hold to `transformers`.

use tempfile::TempDir;

use super::*;
use crate::pretrained::tests::{
    FAMILIES, TEXTS, briefly, disturb, edit_json, hugging_face, load, outputs, own, prompt,
    read_json, saved, with_tokenizer,
};
use crate::pretrained::{Model, WeightFile};
use crate::text::TokenizerKind::{Bpe, Chars, Words};
use crate::{TranslateOptions, Translator};

fn exported(model: &Model) -> (TempDir, ExportSummary) {
    let out = tempfile::tempdir().unwrap();
    let summary = export(saved(model), &out, &ExportOptions::default()).unwrap();
    assert_eq!(fs::read_dir(&out).unwrap().count(), summary.files.len());
    (out, summary)
}

#[test]
fn our_own_models_give_the_same_text_and_scores_at_any_width() {
    let cases = [
        (NormPlace::Post, 12, [Bpe; 2], "marian"),
        (NormPlace::Pre, 12, [Bpe; 2], "pegasus"),
        (NormPlace::Post, 9, [Words, Chars], "marian"),
        (NormPlace::Pre, 9, [Chars, Words], "pegasus"),
    ];
    for (norm, width, kinds, family) in cases {
        let ours = Translator::new(own(norm, width, kinds));
        let (out, summary) = exported(&ours.model);
        assert_eq!((&*summary.model_type, summary.prefix), (family, None));
        let theirs = load(out.path()).unwrap();
        let (config, pad) =
            (&theirs.model.network.transformer.config, ours.model.tokenizers.source.vocab_size());
        assert_eq!(
            (config.vocab_size, theirs.model.tokenizers.source.vocab_size()),
            (pad + 1, pad + 1)
        );
        assert_eq!(theirs.model.generation.bad_words, [[pad as u32]]);
        assert_eq!(theirs.model.generation.max_length, Some(Length::Total(512)));

        let texts = ["w9 </s> <pad>"];
        let ids =
            |translator: &Translator| translator.model.tokenizers.source.encode(&texts).unwrap();
        assert!(kinds[0] == Words || ids(&ours) == ids(&theirs));
        for (ours, theirs) in outputs(&ours).iter().zip(outputs(&theirs)) {
            assert_eq!(ours.text, theirs.text, "{family} with {kinds:?}");
            assert!((ours.score - theirs.score).abs() < 1e-4, "{ours:?} against {theirs:?}");
        }
    }
}

#[test]
fn pegasus_gets_its_table_of_positions() {
    let (out, _) = exported(&own(NormPlace::Pre, 3, [Chars; 2]));
    let row = WeightFile::find(&ModelFiles::folder(out.path()))
        .unwrap()
        .read("model.decoder.embed_positions.weight", 6..9)
        .unwrap();
    // sin 2, sin(2 / 10000^⅔) and cos 2.
    let expected = [0.909_297_4, 0.004_308_856, -0.416_146_84];
    assert!(
        row.iter().zip(expected).all(|(found, wanted)| (found - wanted).abs() < 1e-7),
        "{row:?}"
    );
}

#[test]
fn an_unchanged_model_goes_back_to_the_tensors_that_transformers_saved() {
    for family in FAMILIES {
        let source = hugging_face(family);
        let (out, _) = exported(&load(source.path()).unwrap().model);
        let [before, after] = [&source, &out]
            .map(|folder| WeightFile::find(&ModelFiles::folder(folder.path())).unwrap());
        let is_copy = |name: &str| name.contains("embed_tokens") && family != "marian_separate";
        let names = || before.names().filter(|name| !is_copy(name));
        assert_eq!(Vec::from_iter(names()), Vec::from_iter(after.names()), "{family}");
        for name in names() {
            assert_eq!(before.shape(name), after.shape(name), "{name}");
            let all = 0..before.shape(name).unwrap().iter().product();
            assert!(
                before.read(name, all.clone()).unwrap() == after.read(name, all).unwrap(),
                "{name}"
            );
        }
    }
}

#[test]
fn a_fine_tuned_model_gives_the_same_text() {
    let options = TranslateOptions { banned: vec!["<pad>".into()], ..briefly() };
    for family in FAMILIES {
        let ours = load(hugging_face(family).path()).unwrap();
        disturb(&ours.model.network);
        let theirs = load(exported(&ours.model).0.path()).unwrap();
        let [ours_config, theirs_config] =
            [&ours, &theirs].map(|each| &each.model.network.transformer.config);
        assert_eq!(ours_config, theirs_config);
        // CTranslate2 starts Marian from zero, whatever the checkpoint says.
        assert_eq!(theirs_config.start_token.is_none(), family.starts_with("marian"));
        let texts = |translator: &Translator| {
            Vec::from_iter(
                translator.translate(&TEXTS, &options).unwrap().into_iter().map(|each| each.text),
            )
        };
        assert_eq!(texts(&ours), texts(&theirs), "{family}");
    }
}

#[test]
fn the_prompt_is_carried_where_transformers_has_a_place_for_it() {
    let (out, summary) = exported(&Model {
        prompt: prompt("say: ", "en", "de"),
        ..with_tokenizer("marian", "marian")
    });
    assert_eq!(summary.prefix.unwrap(), ">>de<< say: ");
    assert_eq!(read_json(&out.path().join(CONFIG))["prefix"], ">>de<< say: ");

    let ours = Translator::new(Model {
        prompt: prompt("", "fr", "de"),
        ..with_tokenizer("m2m100", "m2m100")
    });
    let (out, _) = exported(&ours.model);
    let (theirs, pairs) = (load(out.path()).unwrap(), [("the river", "a")]);
    assert_eq!(
        theirs.model.encode_pairs(&pairs).unwrap(),
        ours.model.encode_pairs(&pairs).unwrap()
    );
    assert_eq!(
        theirs.model.generation.forced_bos_token,
        Some(ours.model.encode_pairs(&pairs).unwrap()[0].target[0])
    );
}

#[test]
fn an_old_configs_decoding_and_precision_are_not_exported() {
    let source = hugging_face("bart");
    fs::remove_file(source.path().join(GENERATION_CONFIG)).unwrap();
    edit_json(&source.path().join(CONFIG), |json| {
        (json["max_length"], json["num_beams"]) = (20.into(), 4.into());
        (json["torch_dtype"], json["architectures"]) = ("float16".into(), json!(["BartModel"]));
    });
    let (out, _) = exported(&load(source.path()).unwrap().model);
    let [config, generation] =
        [CONFIG, GENERATION_CONFIG].map(|name| read_json(&out.path().join(name)));
    assert!(
        ["max_length", "num_beams", "torch_dtype"].iter().all(|&key| config.get(key).is_none())
    );
    assert_eq!(config["architectures"][0], "BartForConditionalGeneration");
    assert_eq!([&generation["max_length"], &generation["num_beams"]], [32, 4]);
}

#[test]
fn a_model_that_no_family_fits_is_refused() {
    let edits = [
        (own(NormPlace::Pre, 6, [Chars; 2]), "no family"),
        (load(hugging_face("bart").path()).unwrap().into_model(), "not of the same"),
    ];
    for (model, words) in edits {
        let folder = saved(&model);
        edit_json(&folder.path().join(CONFIG), |json| {
            json["architecture"]["design"]["activation"] = "silu".into()
        });
        let out = folder.path().join("out");
        let message = export(&folder, &out, &ExportOptions::default()).unwrap_err().to_string();
        assert!(message.contains(words) && !out.exists(), "{message}");
    }
}
