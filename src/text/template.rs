//! The special tokens that a model expects around one text or two.

use tokenizers::{Encoding, PostProcessor, Token};

/// Placeholders for the two texts. No vocabulary has these ids.
const FIRST: u32 = u32::MAX;
const SECOND: u32 = u32::MAX - 1;

/// Like `TemplateProcessing` in `tokenizers`. Each entry is a token id and its token type id.
#[derive(Clone)]
pub(super) struct Template {
    single: Vec<(u32, u32)>,
    pair: Vec<(u32, u32)>,
}

impl Template {
    /// `before A after`, or `before A between B after` with `B after` in the given segment.
    pub fn new(before: &[u32], between: &[u32], after: &[u32], second_segment: u32) -> Self {
        let run = |ids: &[&[u32]], segment| -> Vec<_> {
            ids.concat().into_iter().map(|id| (id, segment)).collect()
        };
        let halves =
            [run(&[before, &[FIRST], between], 0), run(&[&[SECOND], after], second_segment)];
        Self { single: run(&[before, &[FIRST], after], 0), pair: halves.concat() }
    }

    /// Finds the template of a `tokenizer.json` by running its post-processor on the placeholders.
    pub fn from_post_processor(tokenizer: &tokenizers::Tokenizer) -> tokenizers::Result<Self> {
        let Some(processor) = tokenizer.get_post_processor() else {
            return Ok(Self::new(&[], &[], &[], 1));
        };
        let text = |id| Encoding::from_tokens(vec![Token::new(id, String::new(), (0, 0))], 0);
        let template = |second| {
            let with_special = processor.process(text(FIRST), second, true)?;
            let segments = with_special.get_type_ids().iter().copied();
            tokenizers::Result::Ok(with_special.get_ids().iter().copied().zip(segments).collect())
        };
        Ok(Self { single: template(None)?, pair: template(Some(text(SECOND)))? })
    }

    fn entries(&self, is_pair: bool) -> &[(u32, u32)] {
        if is_pair { &self.pair } else { &self.single }
    }

    pub fn special_token_count(&self, is_pair: bool) -> usize {
        self.entries(is_pair).iter().filter(|&&(id, _)| id < SECOND).count()
    }

    /// Adds the special tokens. Returns the token ids and the token type ids.
    pub fn apply(&self, first: &[u32], second: Option<&[u32]>) -> (Vec<u32>, Vec<u32>) {
        let second_ids = second.unwrap_or_default();
        let length = first.len() + second_ids.len() + self.special_token_count(second.is_some());
        let mut ids = Vec::with_capacity(length);
        let mut segments = Vec::with_capacity(length);
        for &(id, segment) in self.entries(second.is_some()) {
            match id {
                FIRST => ids.extend(first),
                SECOND => ids.extend(second_ids),
                special => ids.push(special),
            }
            segments.resize(ids.len(), segment);
        }
        (ids, segments)
    }
}
