//! Adds characters to the vocabulary of a pretrained tokenizer.
//!
//! They become ordinary pieces of the model. An added token would be simpler, but it splits the
//! word that it is in, and decoding then puts a space after it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::family::TokenizerFamily;
use super::files::TokenizerFiles;
use super::folder::{Folder, TOKENIZER};
use super::sentencepiece::ModelFile;
use crate::error::{Result, require};
use crate::text::backend::tokenizer_error;
use crate::text::tokenizer::{Tokenizer, Tokenizers};

/// The older files, which would contradict an extended `tokenizer.json`.
const SUPERSEDED: [&str; 5] =
    ["vocab.txt", "vocab.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model"];

impl TokenizerFiles {
    /// The files of a tokenizer that can also spell `characters`, which are as
    /// [`Tokenizer::unknown_characters`] gives them. Every existing token keeps its id, and the new
    /// ones follow. `family` and `class` are as for [`Tokenizers::from_pretrained`].
    pub fn with_characters(
        &self,
        family: TokenizerFamily,
        class: &Value,
        characters: &[char],
    ) -> Result<Self> {
        let mut extended = self.clone();
        if characters.is_empty() {
            return Ok(extended);
        }
        let characters: BTreeSet<char> = characters.iter().copied().collect();
        let folder = Folder::open(self, family, class)?;
        let old = Tokenizers::from_pretrained(self, family, class)?;
        if old.source.sentencepiece.is_none() {
            extended.contents.retain(|name, _| !SUPERSEDED.contains(name));
            let json = extend_tokenizer_json(&folder, &old.source, &characters)?;
            extended.contents.insert(TOKENIZER, json.to_string().into());
            return Ok(extended);
        }
        // `transformers` numbers M2M100's language tokens from the end of `vocab.json`.
        require!(
            family == TokenizerFamily::Marian,
            "M2M100's vocabulary cannot grow, because its language tokens would move; \
             leave out `extend_vocabulary`"
        );
        extend_marian(&folder, &old, &characters, &mut extended)?;
        Ok(extended)
    }
}

fn extend_tokenizer_json(
    folder: &Folder,
    tokenizer: &Tokenizer,
    characters: &BTreeSet<char>,
) -> Result<Value> {
    let mut json = match folder.files.json_if_present(TOKENIZER)? {
        Some(json) => json,
        None => serde_json::to_value(&*tokenizer.backend).map_err(tokenizer_error)?,
    };
    let model = &mut json["model"];
    // WordPiece needs `œ` for the start of a word, and `##œ` for inside one.
    let prefix = model["continuing_subword_prefix"].as_str().unwrap_or("").to_owned();
    let suffix = model["end_of_word_suffix"].as_str().unwrap_or("").to_owned();
    let mut new_tokens = BTreeSet::new();
    for character in characters {
        for (prefix, suffix) in [("", ""), (&*prefix, ""), ("", &*suffix), (&*prefix, &*suffix)] {
            new_tokens.insert(format!("{prefix}{character}{suffix}"));
        }
    }
    new_tokens.retain(|token| !tokenizer.has_token(token));

    // Added tokens are numbered from the end of the model's vocabulary, so they would move if it
    // grew. Putting them into it keeps their ids.
    let size = tokenizer.vocab_size() as u32;
    let old_token = |id| tokenizer.backend.id_to_token(id);
    match &mut model["vocab"] {
        Value::Array(pieces) => {
            // With the lowest score, a new piece changes no split of a text that lacks it.
            let score = pieces.iter().filter_map(|piece| piece[1].as_f64()).fold(0.0, f64::min);
            let added = (pieces.len() as u32..size).filter_map(old_token);
            pieces.extend(added.chain(new_tokens).map(|token| json!([token, score])));
        }
        ids => {
            let added = tokenizer.backend.get_added_vocabulary().get_vocab().clone();
            for (token, id) in added.into_iter().chain(new_tokens.into_iter().zip(size..)) {
                ids[token] = id.into();
            }
        }
    }
    Ok(json)
}

/// Marian needs each character both as a SentencePiece piece and as an entry of `vocab.json`.
fn extend_marian(
    folder: &Folder,
    old: &Tokenizers,
    characters: &BTreeSet<char>,
    extended: &mut TokenizerFiles,
) -> Result<()> {
    let mut pieces: BTreeSet<String> = characters.iter().map(char::to_string).collect();
    for name in ["source.spm", "target.spm"] {
        let model = ModelFile::read(folder, name)?;
        // A piece that the vocabulary lacks makes all of its characters unknown.
        let has_character = |piece: &&str| piece.contains(|each| characters.contains(&each));
        pieces.extend(model.normal_pieces().filter(has_character).map(String::from));
        let bytes = [folder.files.bytes(name)?, &model.encode_new_pieces(characters)].concat();
        extended.contents.insert(name, bytes);
    }
    let mut vocabularies = vec![("vocab.json", &old.source)];
    if folder.flag("separate_vocabs", false) {
        vocabularies.push(("target_vocab.json", old.target()));
    }
    for (name, tokenizer) in vocabularies {
        let mut ids: BTreeMap<_, _> = tokenizer.backend.get_vocab(true).into_iter().collect();
        let new_pieces = pieces.iter().filter(|piece| !tokenizer.has_token(piece));
        ids.extend(new_pieces.cloned().zip(tokenizer.vocab_size() as u32..));
        extended.contents.insert(name, json!(ids).to_string().into());
    }
    Ok(())
}
