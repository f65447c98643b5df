//! Values to try for some constants, and their combinations.

use std::collections::HashSet;
use std::str::FromStr;

use serde::Deserialize;

use crate::error::{Error, Result, require};

/// The most combinations in one ranking, counted over all its shaders. Each is compiled for every
/// case of its operation.
const MAX_COMBINATIONS: usize = 64;
/// A loop that is unrolled further takes minutes to compile.
const MAX_VALUE: usize = 1_024;

/// The values to try for one constant. It parses from text such as `TILE_ROWS=32,64,128`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweep {
    /// The constant's name in the shader.
    pub constant: String,
    /// Each from 1 to 1,024.
    pub values: Vec<usize>,
}

impl FromStr for Sweep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.split_once('=').and_then(|(constant, values)| {
            let values =
                values.split(',').map(|each| each.trim().trim_end_matches('u').parse().ok());
            Some(Self { constant: constant.trim().into(), values: values.collect::<Option<_>>()? })
        });
        let remedy = "write a constant and whole numbers, such as TILE_ROWS=32,64,128";
        parsed.ok_or_else(|| Error::Setting(remedy.into()))
    }
}

/// A value for each swept constant.
pub(super) type Combination = Vec<(&'static str, usize)>;

/// Every combination, with the last constant changing fastest. No sweep gives one empty combination.
pub(super) fn combinations(sweep: &[Sweep]) -> Result<Vec<Combination>> {
    let count = sweep.iter().fold(1usize, |count, each| count.saturating_mul(each.values.len()));
    require_within_limit(count)?;
    let mut names = HashSet::new();
    let mut combinations = vec![Combination::new()];
    for Sweep { constant, values } in sweep {
        require!(names.insert(constant), "`sweep` names {constant:?} twice; list its values once");
        require!(
            !values.is_empty() && values.iter().all(|value| (1..=MAX_VALUE).contains(value)),
            "`sweep` needs values from 1 to {MAX_VALUE} for {constant:?}"
        );
        require!(
            values.iter().collect::<HashSet<_>>().len() == values.len(),
            "`sweep` has a value twice for {constant:?}"
        );
        let name: &str = constant.clone().leak();
        let extend = |earlier: Combination| {
            values.iter().map(move |&value| [&earlier[..], &[(name, value)]].concat())
        };
        combinations = combinations.into_iter().flat_map(extend).collect();
    }
    Ok(combinations)
}

pub(super) fn require_within_limit(count: usize) -> Result<()> {
    require!(
        count <= MAX_COMBINATIONS,
        "`sweep` has {count} combinations, and the limit is {MAX_COMBINATIONS}; try fewer values"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(texts: &[&str]) -> Result<Vec<Combination>> {
        combinations(&texts.iter().map(|text| text.parse()).collect::<Result<Vec<_>>>()?)
    }

    #[test]
    fn every_value_meets_every_other() {
        let values = |each: &Combination| Vec::from_iter(each.iter().map(|&(_, value)| value));
        let all = of(&["A=1, 2u", "B=3,4"]).unwrap();
        assert_eq!(Vec::from_iter(all.iter().map(values)), [[1, 3], [1, 4], [2, 3], [2, 4]]);
        assert_eq!(of(&[]).unwrap(), [[]]);
    }

    #[test]
    fn a_wrong_or_huge_sweep_is_refused_before_it_is_expanded() {
        for (texts, words) in [
            (&["A"][..], "such as"),
            (&["A=1,,2"], "such as"),
            (&["A=0"], "from 1 to"),
            (&["A=2,2"], "twice"),
            (&["A=1", "A=2"], "twice"),
            (&["A=1,2,3,4"; 40], "the limit is 64"),
        ] {
            assert!(of(texts).unwrap_err().to_string().contains(words), "{texts:?}");
        }
    }
}
