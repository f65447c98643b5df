//! Finds the language tokens in the vocabulary of M2M100, NLLB or mBART.

use super::folder::Folder;
use super::special_tokens::Role;
use crate::error::Result;
use crate::text::language_tokens::LanguageTokens;

/// In the order of their ids, which follow those in `vocab.json`.
const M2M100_CODES: &str = "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa \
    ff fi fr fy ga gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo \
    lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv \
    sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu";
const WMT21_CODES: &str = "en ha is ja cs ru zh de";

/// In the order of their ids. The first mBART has only the first 25.
const MBART_CODES: &str = "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX \
    kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN \
    fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN \
    te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI";

pub(super) fn mbart_tokens(folder: &Folder) -> Vec<String> {
    let count = if folder.has_class("MBart50") { usize::MAX } else { 25 };
    MBART_CODES.split(' ').take(count).map(String::from).collect()
}

/// mBART-50 puts the language first, as M2M100 does. The first mBART puts it after the end token.
pub(super) fn of_mbart(folder: &Folder, backend: &tokenizers::Tokenizer) -> Result<LanguageTokens> {
    let mut codes = mbart_tokens(folder);
    let listed = folder.extra_special_tokens().into_iter().map(|token| token.content);
    codes.extend(listed.filter(|token| token.starts_with(char::is_alphabetic)));
    let found =
        find(folder, backend, |token| codes.iter().any(|code| code == token).then_some(token))?;
    let is_first_mbart = !folder.has_class("MBart50");
    Ok(LanguageTokens { comes_last: is_first_mbart, starts_decoder: is_first_mbart, ..found })
}

pub(super) fn m2m100_tokens(folder: &Folder) -> Vec<String> {
    let is_wmt21 = folder.settings["language_codes"] == "wmt21";
    let codes = if is_wmt21 { WMT21_CODES } else { M2M100_CODES };
    codes.split(' ').map(|code| format!("__{code}__")).collect()
}

/// In M2M100 the code `de` has the token `__de__`.
pub(super) fn of_m2m100(
    folder: &Folder,
    backend: &tokenizers::Tokenizer,
) -> Result<LanguageTokens> {
    find(folder, backend, |token| token.strip_prefix("__")?.strip_suffix("__"))
}

/// In NLLB the token is the code itself, such as `deu_Latn`. A fine-tuned model may add codes of
/// any form, which its config lists as special tokens.
pub(super) fn of_nllb(folder: &Folder, backend: &tokenizers::Tokenizer) -> Result<LanguageTokens> {
    let mut listed: Vec<_> =
        folder.extra_special_tokens().into_iter().map(|token| token.content).collect();
    listed.retain(|token| token.starts_with(char::is_alphabetic));
    listed.extend(
        ["src_lang", "tgt_lang"]
            .iter()
            .filter_map(|&key| folder.settings[key].as_str())
            .map(String::from),
    );
    find(folder, backend, |token| {
        let is_usual = token
            .split_once('_')
            .is_some_and(|(language, script)| language.len() == 3 && script.len() == 4);
        (is_usual || listed.iter().any(|each| each == token)).then_some(token)
    })
}

fn find(
    folder: &Folder,
    backend: &tokenizers::Tokenizer,
    code_of: impl Fn(&str) -> Option<&str>,
) -> Result<LanguageTokens> {
    let added = backend.get_added_vocabulary().get_vocab().iter();
    Ok(LanguageTokens {
        ids: added.filter_map(|(token, &id)| Some((code_of(token)?.into(), id))).collect(),
        end: folder.special_id(backend, Role::Eos)?,
        comes_last: folder.flag("legacy_behaviour", false),
        starts_decoder: false,
        chosen: None,
    })
}
