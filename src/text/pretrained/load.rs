//! Builds a pretrained model's tokenizers from its files.

use serde_json::Value;

use super::family::TokenizerFamily;
use super::files::TokenizerFiles;
use super::folder::Folder;
use super::{bytes, pipeline, sentencepiece, vocabulary};
use crate::error::Result;
use crate::text::tokenizer::Tokenizers;

impl Tokenizers {
    /// `class` is the `tokenizer_class` in `config.json`. It applies if `tokenizer_config.json`
    /// names none.
    pub fn from_pretrained(
        files: &TokenizerFiles,
        family: TokenizerFamily,
        class: &Value,
    ) -> Result<Self> {
        let folder = Folder::open(files, family, class)?;
        let source = match family {
            _ if folder.is_generic() => pipeline::tokenizer(&folder)?,
            _ if folder.has_class("ByT5") => bytes::byt5(&folder, vocabulary::sentinels(&folder))?,
            TokenizerFamily::Marian => return sentencepiece::marian(&folder),
            TokenizerFamily::M2M100 if !folder.is_nllb() => sentencepiece::m2m100(&folder)?,
            _ => pipeline::tokenizer(&folder)?,
        };
        let mut tokenizers = Self { source, separate_target: None };
        tokenizers.set_stored_languages(&folder)?;
        Ok(tokenizers)
    }

    /// Applies `src_lang` and `tgt_lang`. The source is English by default.
    fn set_stored_languages(&mut self, folder: &Folder) -> Result<()> {
        let english = match folder.family {
            TokenizerFamily::MBart => "en_XX",
            _ if folder.is_nllb() => "eng_Latn",
            _ => "en",
        };
        let source = folder.settings["src_lang"].as_str().unwrap_or(english);
        let target = folder.settings["tgt_lang"].as_str();
        let codes = self.source.language_codes();
        for (key, code) in [("src_lang", Some(source)), ("tgt_lang", target)] {
            if let Some(code) = code
                && self.source.has_languages()
                && !codes.iter().any(|known| known == code)
            {
                let problem =
                    format!("its {key} is {code:?}, and the vocabulary has no such token");
                return Err(folder.inconsistent(problem));
            }
        }
        self.set_languages(Some(source), target).map(drop)
    }
}
