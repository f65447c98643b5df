//! The part of an attention map that the report draws: the last layer, averaged over its heads.

use serde::Serialize;

use crate::infer::AttentionMap;

/// The most tokens that are drawn for each side. With more, the cells would be too small to read.
const MAX_TOKENS: usize = 48;
const MAX_LABEL_CHARS: usize = 14;

#[derive(Serialize)]
pub(super) struct HeatMap {
    source: Vec<String>,
    target: Vec<String>,
    /// `[target token][source token]`, as fractions of the largest weight.
    shades: Vec<Vec<f32>>,
    largest: f32,
    is_cut: bool,
}

impl HeatMap {
    pub fn of(map: &AttentionMap) -> Option<Self> {
        let heads = map.weights.last()?;
        let (source, target) = (labels(&map.source), labels(&map.target));
        let mean = |row: usize, column: usize| {
            let sum: f32 = heads.iter().map(|head| head[row][column]).sum();
            if sum.is_finite() { sum / heads.len() as f32 } else { 0.0 }
        };
        let mut shades: Vec<Vec<_>> = (0..target.len())
            .map(|row| (0..source.len()).map(|column| mean(row, column)).collect())
            .collect();
        let largest = shades.iter().flatten().copied().reduce(f32::max).filter(|&w| w > 0.0)?;
        shades.iter_mut().flatten().for_each(|weight| *weight /= largest);
        let is_cut = map.source.len().max(map.target.len()) > MAX_TOKENS;
        Some(Self { source, target, shades, largest, is_cut })
    }
}

fn labels(tokens: &[String]) -> Vec<String> {
    let label = |token: &String| match token.char_indices().nth(MAX_LABEL_CHARS) {
        Some((end, _)) => format!("{}…", &token[..end]),
        None => token.clone(),
    };
    tokens.iter().take(MAX_TOKENS).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shades_are_the_mean_of_the_last_layers_heads() {
        let layer =
            |first: f32, second: f32| [first, second].map(|w| vec![vec![w, 1.0 - w]]).into();
        let map = AttentionMap {
            source: vec!["a".into(), "b".into()],
            target: vec!["x".into()],
            weights: vec![layer(1.0, 1.0), layer(0.0, 0.5)],
        };
        let drawn = HeatMap::of(&map).unwrap();
        assert_eq!((drawn.shades, drawn.largest), (vec![vec![1.0 / 3.0, 1.0]], 0.75));
        assert!(!drawn.is_cut);
    }

    #[test]
    fn long_sentences_and_tokens_are_cut() {
        let tokens = vec!["ü".repeat(100); 200];
        let weights = vec![vec![vec![vec![0.005; 200]; 200]]];
        let map = AttentionMap { source: tokens.clone(), target: tokens, weights };
        let drawn = HeatMap::of(&map).unwrap();
        assert!(drawn.is_cut);
        assert_eq!([drawn.shades.len(), drawn.shades[0].len()], [MAX_TOKENS; 2]);
        assert_eq!(drawn.source[0], "ü".repeat(MAX_LABEL_CHARS) + "…");
    }
}
