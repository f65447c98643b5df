//! What `evaluate --baseline` prints.

use serde_json::{Value, json};
use wgformer::{AccuracyEvaluation, ChangedOutput, Comparison, Evaluation, PairedTest};

use crate::Outcome;
use crate::terminal::{one_line, print, print_json};

const SIGNIFICANCE: f64 = 0.05;
/// The largest gains, and the largest losses, that the text shows. JSON has more.
const SHOWN_CHANGES: usize = 3;
const JSON_CHANGES: usize = 20;

/// One metric of the model and of the baseline.
struct Row {
    name: &'static str,
    scores: [f64; 2],
    test: PairedTest,
}

pub fn print_translators(
    evaluations: [&Evaluation; 2],
    comparison: &Comparison,
    json: bool,
) -> Outcome {
    let rows = [
        Row { name: "BLEU", scores: evaluations.map(|each| each.bleu), test: comparison.bleu },
        Row { name: "chrF", scores: evaluations.map(|each| each.chrf), test: comparison.chrf },
    ];
    let changes = &comparison.changes;
    let extremes = |count| {
        let gains = changes.iter().take(count).filter(|each| each.chrf_change > 0.0);
        let losses = changes.iter().rev().take(count).filter(|each| each.chrf_change < 0.0);
        [Vec::from_iter(gains), Vec::from_iter(losses)]
    };
    if json {
        let mut record = record(evaluations.map(|each| json!(each)), &rows);
        let [gains, losses] = extremes(JSON_CHANGES);
        record["changed_outputs"] = changes.len().into();
        record["largest_gains"] = json!(gains);
        record["largest_losses"] = json!(losses);
        return Ok(print_json(&record)?);
    }
    print_table(evaluations[0].pairs, &rows, evaluations.map(|each| each.loss))?;
    print(format!("{} of the outputs differ.", changes.len()))?;
    for (heading, changes) in ["gains", "losses"].into_iter().zip(extremes(SHOWN_CHANGES)) {
        if !changes.is_empty() {
            print(format!("\nThe largest {heading}:"))?;
        }
        for ChangedOutput { index, source, target, output, baseline_output, chrf_change, .. } in
            changes
        {
            print(format!("pair {}, {chrf_change:+.1} chrF", index + 1))?;
            let texts = [
                ("source", source),
                ("target", target),
                ("baseline", baseline_output),
                ("model", output),
            ];
            texts
                .into_iter()
                .try_for_each(|(name, text)| print(format!("  {name:10}{}", one_line(text))))?;
        }
    }
    Ok(())
}

pub fn print_accuracies(
    evaluations: [&AccuracyEvaluation; 2],
    test: PairedTest,
    json: bool,
) -> Outcome {
    let rows = [Row { name: "accuracy", scores: evaluations.map(|each| each.accuracy), test }];
    if json {
        return Ok(print_json(&record(evaluations.map(|each| json!(each)), &rows))?);
    }
    print_table(evaluations[0].pairs, &rows, evaluations.map(|each| each.loss))
}

/// The model's scores, with the baseline's within them. `p_value` is that of the first row.
fn record([mut model, mut baseline]: [Value; 2], rows: &[Row]) -> Value {
    for Row { name, test, .. } in rows {
        let name = name.to_lowercase();
        baseline[format!("{name}_interval")] = json!(test.baseline_interval);
        model[format!("{name}_interval")] = json!(test.interval);
        model[format!("{name}_difference_interval")] = json!(test.difference_interval);
        model[format!("{name}_p_value")] = json!(test.p_value);
    }
    model["p_value"] = json!(rows[0].test.p_value);
    model["baseline"] = baseline;
    model
}

fn print_table(pairs: usize, rows: &[Row], [loss, baseline_loss]: [f64; 2]) -> Outcome {
    let line = |[name, model, baseline, difference, p_value]: [&str; 5]| {
        print(format!("{name:10}{model:26}{baseline:26}{difference:28}{p_value}").trim_end())
    };
    line(["", "model", "baseline", "difference", "p"])?;
    for &Row { name, scores: [score, baseline], test } in rows {
        let with_interval =
            |score: f64, [low, high]: [f64; 2]| format!("{score:.2} ({low:.2} to {high:.2})");
        let [low, high] = test.difference_interval;
        line([
            name,
            &with_interval(score, test.interval),
            &with_interval(baseline, test.baseline_interval),
            &format!("{:+.2} ({low:+.2} to {high:+.2})", score - baseline),
            &format!("{:.3}", test.p_value),
        ])?;
    }
    line(["loss", &format!("{loss:.4}"), &format!("{baseline_loss:.4}"), "", ""])?;
    print(format!(
        "\nThe 95% intervals and p come from a paired bootstrap test on {pairs} pairs."
    ))?;
    for &Row { name, scores: [score, baseline], test } in rows {
        print(match (test.p_value < SIGNIFICANCE, score > baseline) {
            (true, true) => format!("By {name}, the model is better than the baseline."),
            (true, false) => format!("By {name}, the model is worse than the baseline."),
            (false, _) => format!("By {name}, this test set cannot tell them apart."),
        })?;
    }
    Ok(())
}
