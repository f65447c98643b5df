//! Splits the tokens of one window at their timestamps, and finds where the next window starts.

use std::ops::Range;

use crate::model::FRAMES_PER_POSITION;

#[derive(Debug, PartialEq)]
pub(super) struct TimedTokens<'a> {
    /// Counted from the window's start.
    pub frames: Range<usize>,
    /// With their timestamps.
    pub tokens: &'a [u32],
}

/// Returns the complete segments, and the number of frames that they account for. `tokens` obey the
/// timestamp rules, and have no end token.
///
/// Two timestamps in a row end one segment and start the next. An output that stops after a single
/// one has covered the window. Otherwise its last segment runs past the window, and is left to the
/// next one, unless it is the only one.
pub(super) fn split(
    tokens: &[u32],
    first_timestamp: u32,
    live_frames: usize,
) -> (Vec<TimedTokens<'_>>, usize) {
    let frame =
        |token: u32| Some(token.checked_sub(first_timestamp)? as usize * FRAMES_PER_POSITION);
    let end_of = |tokens: &[u32]| match *tokens {
        [_, .., last] => frame(last),
        _ => None,
    };
    let parts: Vec<_> = tokens.chunk_by(|&a, &b| a.min(b) < first_timestamp).collect();
    if parts.len() < 2 {
        let frames = 0..end_of(tokens).unwrap_or(live_frames);
        return (vec![TimedTokens { frames, tokens }], live_frames);
    }
    let complete: Vec<_> = parts
        .iter()
        .map_while(|tokens| {
            Some(TimedTokens { frames: frame(tokens[0])?..end_of(tokens)?, tokens })
        })
        .collect();
    let covered = match complete.last() {
        Some(last) if complete.len() < parts.len() => last.frames.end.max(1),
        _ => live_frames,
    };
    (complete, covered)
}

#[test]
fn an_unfinished_segment_is_left_to_the_next_window() {
    let frames_of = |tokens: &[u32]| {
        let (segments, covered) = split(tokens, 100, 50);
        let ends = |segment: &TimedTokens| (segment.frames.start, segment.frames.end);
        (segments.iter().map(ends).collect::<Vec<_>>(), covered)
    };
    assert_eq!(frames_of(&[101, 7, 105, 106, 8, 109]), (vec![(2, 10), (12, 18)], 50));
    assert_eq!(frames_of(&[101, 7, 105, 106, 8]), (vec![(2, 10)], 10));
    assert_eq!(frames_of(&[101, 7, 105, 106]), (vec![(2, 10)], 10));
    assert_eq!(frames_of(&[101, 7, 105]), (vec![(0, 10)], 50));
    assert_eq!(frames_of(&[101, 7]), (vec![(0, 50)], 50));
    assert_eq!(frames_of(&[101]), (vec![(0, 50)], 50));
}
