//! BLEU and chrF against sacreBLEU, whose scores `scripts/fixtures/sacrebleu_scores.py` recorded.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Deserialize)]
struct Recorded {
    pairs: Vec<(String, String)>,
    bleu: BTreeMap<String, f64>,
    chrf: f64,
}

#[test]
fn bleu_and_chrf_equal_sacrebleu() {
    let corpora: Vec<Recorded> =
        serde_json::from_str(include_str!("fixtures/sacrebleu.json")).unwrap();
    assert!(corpora.iter().filter(|corpus| corpus.bleu["13a"] > 1.0).count() > 10);
    for Recorded { pairs, bleu, chrf } in &corpora {
        let texts = || {
            pairs.iter().map(|(hypothesis, reference)| (hypothesis.as_str(), reference.as_str()))
        };
        for (name, expected) in bleu {
            let found =
                wgformer::bleu(texts(), serde_json::from_value(name.as_str().into()).unwrap());
            assert!(
                (found - expected).abs() < 1e-9,
                "BLEU {name}: {found} against {expected} on {pairs:?}"
            );
        }
        let found = wgformer::chrf(texts());
        assert!((found - chrf).abs() < 1e-9, "chrF: {found} against {chrf} on {pairs:?}");
    }
}
