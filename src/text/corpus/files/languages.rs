//! The many ways to write one language: `en`, `EN-US`, `eng_Latn`, `English`.

/// Each language's ISO 639-1 code, then its three-letter codes (NLLB's among them) and its names.
const LANGUAGES: &[&[&str]] = &[
    &["ar", "ara", "arb", "arabic"],
    &["bg", "bul", "bulgarian"],
    &["bn", "ben", "bengali"],
    &["ca", "cat", "catalan"],
    &["cs", "ces", "czech"],
    &["da", "dan", "danish"],
    &["de", "deu", "german", "deutsch", "allemand", "alemán"],
    &["el", "ell", "greek"],
    &["en", "eng", "english", "englisch", "anglais", "inglés", "英文", "英语"],
    &["es", "spa", "spanish", "español", "spanisch", "espagnol"],
    &["et", "est", "estonian"],
    &["fa", "fas", "pes", "persian"],
    &["fi", "fin", "finnish"],
    &["fr", "fra", "french", "français", "französisch", "francés"],
    &["he", "heb", "hebrew"],
    &["hi", "hin", "hindi"],
    &["hr", "hrv", "croatian"],
    &["hu", "hun", "hungarian"],
    &["id", "ind", "indonesian"],
    &["it", "ita", "italian", "italiano"],
    &["ja", "jpn", "japanese", "日本語"],
    &["ko", "kor", "korean"],
    &["lt", "lit", "lithuanian"],
    &["lv", "lav", "lvs", "latvian"],
    &["nb", "nob", "norwegian"],
    &["nl", "nld", "dutch", "nederlands"],
    &["pl", "pol", "polish"],
    &["pt", "por", "portuguese", "português"],
    &["ro", "ron", "romanian"],
    &["ru", "rus", "russian", "русский"],
    &["sk", "slk", "slovak"],
    &["sl", "slv", "slovenian"],
    &["sr", "srp", "serbian"],
    &["sv", "swe", "swedish"],
    &["sw", "swa", "swh", "swahili"],
    &["th", "tha", "thai"],
    &["tr", "tur", "turkish"],
    &["uk", "ukr", "ukrainian"],
    &["vi", "vie", "vietnamese"],
    &["zh", "zho", "cmn", "chinese", "中文"],
];

/// The two-letter code for a word in lower case, if it names a language above.
pub(super) fn code(word: &str) -> Option<&'static str> {
    LANGUAGES.iter().find(|spellings| spellings.contains(&word)).map(|spellings| spellings[0])
}

/// One spelling for a tag: `EN_us` gives `en-us`.
pub(super) fn tag(text: &str) -> String {
    text.trim().to_lowercase().replace('_', "-")
}

/// The language without its region or script: `EN-US` and `eng_Latn` both give `en`.
pub(super) fn primary(text: &str) -> String {
    let tag = tag(text);
    let first = tag.split(['-', '(']).next().unwrap_or_default().trim();
    code(first).unwrap_or(first).into()
}
