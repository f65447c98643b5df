//! What the property tests of model and checkpoint loading share.

use proptest::sample::Index;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::{Value, json};

pub fn odd_values() -> Vec<Value> {
    let values = json!([
        null, true, false, 0, 1, 2, 3, 7, -1, 0.5, 256, 65_536, 1_000_000_000, u32::MAX, u64::MAX, 1e300,
        "", "A", "é", "(", "none", "../config.json", [], [0], [[]], [[4_000_000_000u32]], {}, {"kind": "learned", "offset": 1},
    ]);
    serde_json::from_value(values).unwrap()
}

/// Replaces the value that `path` leads to. Each level is chosen separately, so that a setting is
/// as likely to be hit as a whole vocabulary.
pub fn replace(json: &mut Value, path: &[Index], value: Value) {
    match (json, path) {
        (Value::Object(map), [next, rest @ ..]) if !map.is_empty() => {
            let place = next.index(map.len());
            replace(map.values_mut().nth(place).unwrap(), rest, value);
        }
        (Value::Array(list), [next, rest @ ..]) if !list.is_empty() => {
            replace(next.get_mut(list), rest, value)
        }
        (json, _) => *json = value,
    }
}

/// A seeded proptest configuration. Tests use few cases, since most of them build a decoder.
/// `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> ProptestConfig {
    let asked = ProptestConfig::default().cases;
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { asked } else { cases };
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    }
}
