//! Compares the ways to write a language: `en`, `EN-US`, `eng_Latn`, `English`.
//!
//! `isolang` supplies ISO 639's codes and names, and `language_tags` parses BCP 47.

use std::collections::HashMap;
use std::sync::LazyLock;

use isolang::Language;
use language_tags::LanguageTag;

/// The spellings that `isolang` does not relate to a two-letter code, each after that code.
const ALIASES: [&str; 4] = [
    // ISO 639-2's bibliographic codes.
    "sq=alb hy=arm eu=baq my=bur zh=chi cs=cze nl=dut fr=fre ka=geo de=ger el=gre is=ice mk=mac \
     mi=mao ms=may fa=per ro=rum sk=slo bo=tib cy=wel",
    // The standard form of each macrolanguage, by which NLLB names it.
    "sq=als ar=arb ay=ayr az=azj zh=cmn et=ekk ff=fuv om=gaz mn=khk ku=kmr lv=lvs ne=npi or=ory \
     ps=pbt fa=pes mg=plt qu=quy sw=swh uz=uzn yi=ydd ms=zsm tl=fil",
    // Plain Norwegian means Bokmål.
    "nb=no nb=nor nb=norwegian nb=norsk nb=bokmål",
    // Common names that are neither ISO's English name nor the language's own.
    "el=greek fa=farsi zh=mandarin tl=filipino pa=punjabi ps=pashto ky=kyrgyz ug=uyghur or=odia \
     sl=slovene en=englisch en=anglais en=inglés en=inglês en=inglese en=engels en=английский \
     en=英文 en=英语 en=英語 de=allemand de=alemán fr=französisch fr=francés es=spanisch es=espagnol",
];

/// Maps lower-case language names and ISO codes to ISO 639-1's two letters, where those exist.
static CODES: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
    let mut codes = HashMap::new();
    for language in isolang::languages() {
        let Some(code) = language.to_639_1() else { continue };
        let own_name = language.to_autonym().unwrap_or(code);
        for spelling in [code, language.to_639_3(), language.to_name(), own_name] {
            codes.insert(spelling.to_lowercase(), code);
        }
    }
    let aliases = ALIASES.iter().flat_map(|list| list.split(' '));
    for (code, alias) in aliases.filter_map(|entry| entry.split_once('=')) {
        codes.insert(alias.into(), code);
    }
    codes
});

/// The two-letter code for a code or name in lower case, if its language has one.
pub(super) fn code(word: &str) -> Option<&'static str> {
    CODES.get(word).copied()
}

/// Whether a text is the English name of any language, or has a common language's name in it.
pub(super) fn is_named_in(text: &str) -> bool {
    let is_name = |word: &str| word.len() > 3 && code(&word.to_lowercase()).is_some();
    Language::from_name(text).is_some() || text.split(' ').any(is_name)
}

/// Gives a tag one spelling: `EN_us` becomes `en-us`.
pub(super) fn normalize(tag: &str) -> String {
    tag.trim().to_lowercase().replace('_', "-")
}

/// Also replaces deprecated subtags, as in `iw` for `he`.
fn parse(text: &str) -> Option<LanguageTag> {
    LanguageTag::parse(&normalize(text)).ok()?.canonicalize().ok()
}

/// The language without its region or script: `EN-US`, `eng_Latn` and `English (UK)` give `en`.
pub(super) fn primary(text: &str) -> String {
    let tag = parse(text).map_or_else(|| normalize(text), LanguageTag::into_string);
    let first = tag.split(['-', '(']).next().unwrap_or_default().trim();
    code(first).unwrap_or(first).into()
}

/// The script that a tag names or, for Chinese, that its region implies.
fn script(text: &str) -> Option<String> {
    let tag = parse(text)?;
    let implied = match tag.region() {
        _ if primary(text) != "zh" => None,
        Some("TW" | "HK" | "MO") => Some("Hant"),
        Some("CN" | "SG" | "MY") => Some("Hans"),
        _ => None,
    };
    // NLLB writes Korean's script as `Hang`, where BCP 47 tags have `Kore`.
    Some(tag.script().or(implied)?.replace("Kore", "Hang"))
}

/// The short BCP 47 tag for a model's code or a name: `deu_Latn`, `de_DE` and `German` give `de`. Only
/// Chinese keeps its script, as in `zh-Hant`.
pub fn language_tag(code: &str) -> String {
    match (primary(code), script(code)) {
        (language, Some(script)) if language == "zh" => format!("zh-{script}"),
        (language, _) => language,
    }
}

/// Whether two codes or names can mean the same language. Regions do not matter, but scripts do:
/// `zho_Hant` matches `zh` and `zh-TW`, and not `zh-CN`.
pub(crate) fn same_language(one: &str, other: &str) -> bool {
    primary(one) == primary(other)
        && script(one).zip(script(other)).is_none_or(|(one, other)| one == other)
}

/// Whether a code names one language, and not a group such as `mul`, `gem` or `de+nl`.
pub(crate) fn is_single_language(text: &str) -> bool {
    let primary = primary(text);
    let is_special = ["mul", "und", "mis", "zxx"].contains(&&*primary);
    !is_special && (code(&primary).is_some() || Language::from_639_3(&primary).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_language_match() {
        let groups = [
            "ga ga-IE gle_Latn Irish Gaeilge",
            "no nb nob_Latn nb-NO nor Norwegian",
            "de ger deu DE_at Deutsch de-1996",
            "he iw heb_Hebr iw-IL",
            "ar arb_Arab ara ar-EG",
            "zho_Hant zh-TW zh-Hant-HK zh-cmn-Hant zh-HK",
            "zho_Hans zh-CN cmn-Hans zh-SG",
            "kor_Hang ko-KR ko-Kore",
            "ceb ceb_Latn ceb-PH",
            "srp_Cyrl sr-Cyrl-RS",
            "sr-Latn sr_Latn_RS",
            "nn nno_Latn",
        ];
        for (index, group) in groups.iter().enumerate() {
            for (other_index, others) in groups.iter().enumerate() {
                for one in group.split(' ') {
                    for other in others.split(' ') {
                        assert_eq!(
                            same_language(one, other),
                            index == other_index,
                            "{one} {other}"
                        );
                    }
                }
            }
        }
        assert!(same_language("zh", "zh-TW") && same_language("English (UK)", "en"));
    }

    #[test]
    fn a_tag_is_short() {
        let tags = ["deu_Latn", "en_XX", "pt-BR", "zho_Hant", "zh", "ceb"].map(language_tag);
        assert_eq!(tags, ["de", "en", "pt", "zh-Hant", "zh", "ceb"]);
    }

    #[test]
    fn a_group_of_languages_is_not_a_single_one() {
        assert!(["de", "deu", "ceb", "pt_br", "zho_Hans"].into_iter().all(is_single_language));
        assert!(!["mul", "ROMANCE", "gem", "roa", "de+nl", ""].into_iter().any(is_single_language));
    }
}
