//! The special tokens that a model expects around one text or two.

use tokenizers::{Encoding, PostProcessor, Token};

/// Where the texts go. No vocabulary has these ids.
const FIRST: u32 = u32::MAX;
const SECOND: u32 = u32::MAX - 1;

/// Each entry is an id and its segment.
#[derive(Clone)]
pub(super) struct Frame {
    single: Vec<(u32, u32)>,
    pair: Vec<(u32, u32)>,
}

impl Frame {
    /// `before A after`, or `before A between B after` with `B after` in the given segment.
    pub fn around(before: &[u32], between: &[u32], after: &[u32], second_segment: u32) -> Self {
        let run = |ids: &[&[u32]], segment| -> Vec<_> {
            ids.concat().into_iter().map(|id| (id, segment)).collect()
        };
        let halves =
            [run(&[before, &[FIRST], between], 0), run(&[&[SECOND], after], second_segment)];
        Self { single: run(&[before, &[FIRST], after], 0), pair: halves.concat() }
    }

    /// What a `tokenizer.json` says, found by having it frame the two placeholders.
    pub fn of(tokenizer: &tokenizers::Tokenizer) -> tokenizers::Result<Self> {
        let Some(processor) = tokenizer.get_post_processor() else {
            return Ok(Self::around(&[], &[], &[], 1));
        };
        let text = |id| Encoding::from_tokens(vec![Token::new(id, String::new(), (0, 0))], 0);
        let frame = |second| {
            let framed = processor.process(text(FIRST), second, true)?;
            let segments = framed.get_type_ids().iter().copied();
            tokenizers::Result::Ok(framed.get_ids().iter().copied().zip(segments).collect())
        };
        Ok(Self { single: frame(None)?, pair: frame(Some(text(SECOND)))? })
    }

    fn entries(&self, is_pair: bool) -> &[(u32, u32)] {
        if is_pair { &self.pair } else { &self.single }
    }

    pub fn special_tokens(&self, is_pair: bool) -> usize {
        self.entries(is_pair).iter().filter(|&&(id, _)| id < SECOND).count()
    }

    /// The framed ids, and the segment of each.
    pub fn fill(&self, first: &[u32], second: Option<&[u32]>) -> (Vec<u32>, Vec<u32>) {
        let second_ids = second.unwrap_or_default();
        let length = first.len() + second_ids.len() + self.special_tokens(second.is_some());
        let (mut ids, mut segments) = (Vec::with_capacity(length), Vec::with_capacity(length));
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
