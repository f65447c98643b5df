//! Translation memories: their inline codes, encodings and languages.

use crate::{CLEAN, TMX, read, refuse, tmx, visit};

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
