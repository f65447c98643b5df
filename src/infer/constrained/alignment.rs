//! Word alignment: which part of a source each word of its translation comes from.

use std::collections::BTreeMap;
use std::ops::Range;

use super::aligner::Attention;
use crate::error::Result;
use crate::infer::preprocessor::Preprocessor;

/// Positions are byte offsets, in the source and in the translation.
pub(super) struct Alignment {
    /// The end of each target token's text.
    token_ends: Vec<usize>,
    /// For each position of interest in the source, each target token's attention to what is before it.
    attention_before: BTreeMap<usize, Vec<f32>>,
    /// Each target token's attention to the whole text, without its prefix and special tokens.
    totals: Vec<f32>,
}

impl Alignment {
    /// Without `attention`, as for a model with no encoder, the words are taken to keep their order.
    pub fn new(
        preprocessor: &Preprocessor,
        source: &str,
        positions: impl Iterator<Item = usize>,
        target: &[u32],
        attention: Option<&Attention>,
    ) -> Result<Self> {
        // Not every tokenizer gives offsets, so these come from encoding the start of the source, and
        // from decoding the start of the target.
        let encode = |text: &str| {
            Ok::<_, crate::Error>(preprocessor.encode_sources(&[text.trim_end()])?.concat())
        };
        let tokens = encode(source)?;
        let special = preprocessor.tokenizers.source.encode(&[""])?.concat();
        let end = tokens.len() - common_length(tokens.iter().rev(), special.iter().rev());
        let start = common_length(&tokens, &encode("")?).min(end);
        let attention_up_to = |split: usize| -> Vec<f32> {
            let sum = |row: usize| match attention {
                Some(attention) => attention[row][start..split].iter().sum(),
                None => f32::from(start + row * (end - start) / target.len() < split),
            };
            (0..target.len()).map(sum).collect()
        };
        let mut attention_before = BTreeMap::new();
        for position in positions {
            let split = common_length(&tokens, &encode(&source[..position])?);
            attention_before.insert(position, attention_up_to(split.clamp(start, end)));
        }

        let tokenizer = preprocessor.tokenizers.target();
        let text = tokenizer.decode(target)?;
        let mut token_ends = Vec::<usize>::new();
        for count in 1..=target.len() {
            let length = common_length(text.bytes(), tokenizer.decode(&target[..count])?.bytes());
            token_ends.push(length.max(token_ends.last().copied().unwrap_or(0)));
        }
        Ok(Self { token_ends, attention_before, totals: attention_up_to(end) })
    }

    /// The share of a word of the translation that comes from the source before `position`.
    pub fn share_before(&self, word: &Range<usize>, position: usize) -> f32 {
        let first = self.token_ends.partition_point(|&end| end <= word.start);
        let last = self.token_ends.partition_point(|&end| end < word.end);
        let tokens = first..self.token_ends.len().min(last + 1).max(first);
        let total: f32 = self.totals[tokens.clone()].iter().sum();
        let before: f32 = self.attention_before[&position][tokens].iter().sum();
        if total > 0.0 { before / total } else { 0.5 }
    }
}

fn common_length<T: PartialEq>(
    a: impl IntoIterator<Item = T>,
    b: impl IntoIterator<Item = T>,
) -> usize {
    a.into_iter().zip(b).take_while(|(a, b)| a == b).count()
}
