//! Marian and M2M100, which split text with a SentencePiece model and take ids from `vocab.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use prost::Message;
use sentencepiece_rust::SentencePieceProcessor;
use serde_json::{Value, json};

use super::family::TokenizerFamily;
use super::folder::Folder;
use super::special_tokens::Role;
use super::{charsmap, languages};
use crate::error::Result;
use crate::text::backend::parse_tokenizer_json;
use crate::text::sentencepiece_model::SentencePieceModel;
use crate::text::template::Template;
use crate::text::tokenizer::{Conventions, Tokenizer, Tokenizers};

/// The fields of `sentencepiece_model.proto` that `sentencepiece_rust` does not expose.
#[derive(Message)]
pub(super) struct ModelFile {
    #[prost(message, repeated, tag = "1")]
    pub pieces: Vec<Piece>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
pub(super) struct Piece {
    #[prost(string, tag = "1")]
    pub text: String,
    #[prost(float, tag = "2")]
    pub score: f32,
    #[prost(int32, optional, tag = "3")]
    kind: Option<i32>,
}

/// Values of `Piece::kind`. A piece that has none is normal.
const NORMAL: i32 = 1;
const CONTROL: i32 = 3;

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    charsmap: Vec<u8>,
}

impl ModelFile {
    /// Parses the file, and checks that it is complete.
    pub fn read(folder: &Folder, name: &str) -> Result<Self> {
        let file =
            Self::decode(folder.files.bytes(name)?).map_err(|error| folder.damaged(name, error))?;
        // The normaliser follows the pieces, so a file that was cut between two pieces lacks it.
        if file.normalizer.is_none() {
            return Err(folder.damaged(name, "it has no normaliser"));
        }
        charsmap::check(file.charsmap()).map_err(|error| folder.damaged(name, error))?;
        Ok(file)
    }

    pub fn charsmap(&self) -> &[u8] {
        self.normalizer.as_ref().map_or(&[], |normalizer| &normalizer.charsmap)
    }

    fn pieces_of_kind(&self, kind: i32) -> impl Iterator<Item = &str> {
        let pieces = self.pieces.iter().filter(move |piece| piece.kind.unwrap_or(NORMAL) == kind);
        pieces.map(|piece| piece.text.as_str())
    }

    pub fn normal_pieces(&self) -> impl Iterator<Item = &str> {
        self.pieces_of_kind(NORMAL)
    }

    pub fn control_pieces(&self) -> impl Iterator<Item = String> {
        self.pieces_of_kind(CONTROL).map(String::from)
    }

    /// The bytes to append to the file, so that it has a piece for each character. Protobuf merges
    /// concatenated messages, which keeps the fields that this struct leaves out.
    pub fn encode_new_pieces(&self, characters: &BTreeSet<char>) -> Vec<u8> {
        let known: BTreeSet<_> = self.pieces.iter().map(|piece| &piece.text).collect();
        let score = self.pieces.iter().map(|piece| piece.score).fold(0.0, f32::min);
        let texts = characters.iter().map(char::to_string).filter(|text| !known.contains(text));
        let pieces = texts.map(|text| Piece { text, score, kind: None }).collect();
        Self { pieces, normalizer: None }.encode_to_vec()
    }
}

pub(super) fn marian(folder: &Folder) -> Result<Tokenizers> {
    folder.require_class("Marian")?;
    let read = |name| vocabulary(folder, name, Vec::new());
    let source = read("vocab.json")?;
    let is_separate = folder.flag("separate_vocabs", false);
    let target = if is_separate { read("target_vocab.json")? } else { source.clone() };
    Ok(Tokenizers {
        source: tokenizer(folder, "source.spm", source)?,
        separate_target: Some(tokenizer(folder, "target.spm", target)?),
    })
}

pub(super) fn m2m100(folder: &Folder) -> Result<Tokenizer> {
    folder.require_class("M2M100")?;
    let backend = vocabulary(folder, "vocab.json", languages::m2m100_tokens(folder))?;
    let languages = Some(languages::of_m2m100(folder, &backend)?);
    Ok(Tokenizer { languages, ..tokenizer(folder, "sentencepiece.bpe.model", backend)? })
}

/// Builds a backend that maps pieces to ids, finds added tokens and decodes. `appended` are
/// special tokens whose ids follow those in the file.
fn vocabulary(
    folder: &Folder,
    name: &str,
    appended: Vec<String>,
) -> Result<Arc<tokenizers::Tokenizer>> {
    let mut ids: BTreeMap<String, u32> = folder.files.json(name)?;
    let unknown = folder.special_text(Role::Unk);
    if !ids.contains_key(&unknown) {
        return Err(folder.damaged(name, format!("it has no {unknown}")));
    }
    let numbered = folder.added_tokens_by_id(&Value::Null)?;
    let with_ids = numbered.iter().map(|(&id, token)| (token.content.clone(), id));
    for (text, id) in appended.iter().cloned().zip(ids.len() as u32..).chain(with_ids) {
        ids.entry(text).or_insert(id);
    }
    let spaces = json!({"type": "Replace", "pattern": {"String": "▁"}, "content": " "});
    let json = json!({
        "model": {"type": "WordLevel", "vocab": ids, "unk_token": unknown},
        "decoder": {"type": "Sequence", "decoders": [spaces, {"type": "ByteFallback"}]},
    });
    let damaged = |error| folder.damaged(name, error);
    let mut backend = parse_tokenizer_json(&json).map_err(damaged)?;
    backend.set_encode_special_tokens(folder.flag("split_special_tokens", false));
    let appended = appended.into_iter().map(|text| tokenizers::AddedToken::from(text, true));
    let added = folder.all_added_tokens(numbered.into_values().chain(appended), Vec::new());
    backend.add_tokens(added).map_err(damaged)?;
    Ok(backend.into())
}

fn tokenizer(
    folder: &Folder,
    name: &str,
    backend: Arc<tokenizers::Tokenizer>,
) -> Result<Tokenizer> {
    ModelFile::read(folder, name)?;
    let sentencepiece = SentencePieceModel {
        model: SentencePieceProcessor::from_bytes(folder.files.bytes(name)?)
            .map_err(|error| folder.damaged(name, error))?,
        unknown: folder.special_id(&backend, Role::Unk)?,
        reads_language_tag: folder.family == TokenizerFamily::Marian,
    };
    let clean_up_spaces = folder.flag("clean_up_tokenization_spaces", false);
    Ok(Tokenizer {
        template: Template::new(&[], &[], &[folder.special_id(&backend, Role::Eos)?], 0),
        backend,
        sentencepiece: Some(sentencepiece.into()),
        conventions: Conventions::Transformers { clean_up_spaces },
        languages: None,
        language_tags: Default::default(),
    })
}
