use super::*;

const BARE: Report = Report {
    task: crate::TrainTask::Translate,
    title: "my-model",
    status: "running",
    max_steps: 20_000,
    seconds: 0.0,
    settings: &[],
    history: &[],
    change: None,
    samples: &[],
    attention: None,
};

fn trained(step: usize, loss: f64) -> Measurement {
    Measurement {
        step,
        seconds: step as f64,
        train_loss: Some(loss),
        learning_rate: Some(1e-3),
        target_tokens_per_second: Some(12_345.6),
        ..Default::default()
    }
}

fn validated(step: usize, loss: f64, bleu: f64) -> Measurement {
    Measurement { step, valid_loss: Some(loss), valid_bleu: Some(bleu), ..Default::default() }
}

/// The value and the note under a headline.
fn headline<'a>(page: &'a str, name: &str) -> [&'a str; 2] {
    let (_, rest) = page.split_once(&format!("<dt>{name}</dt>")).unwrap();
    let mut texts = rest.split("</dd>").map(|part| part.split_once('>').unwrap().1);
    [texts.next().unwrap(), texts.next().unwrap()]
}

#[test]
fn a_run_that_has_just_started_has_a_page() {
    let page = BARE.page();
    assert_eq!(headline(&page, "Step"), ["0", "of 20,000"]);
    assert_eq!(headline(&page, "Training loss")[0], "–");
    assert_eq!(page.matches("Not measured yet").count(), 4);
}

#[test]
fn only_a_running_page_refreshes_itself() {
    for status in ["running", "finished", "stopped early", "interrupted", "diverged"] {
        let page = Report { status, ..BARE }.page();
        assert_eq!(page.contains(r#"http-equiv="refresh""#), status == "running");
    }
}

#[test]
fn headlines_give_the_latest_training_metrics_and_the_best_validation() {
    let history = [
        validated(0, 3.0, 20.0),
        trained(1_000, 2.9),
        validated(1_000, 2.0, 24.0),
        trained(4_000, 2.5),
        validated(4_000, 2.2, 25.0),
        Measurement { averaged: true, seconds: 4_000.0, ..validated(4_000, 2.1, 26.0) },
    ];
    let page = Report { history: &history, seconds: 4_400.0, ..BARE }.page();
    assert_eq!(headline(&page, "Step")[0], "4,000");
    assert_eq!(headline(&page, "Training loss")[0], "2.500");
    assert_eq!(headline(&page, "Best validation loss"), ["2.000", "at step 1,000, from 3.000"]);
    assert_eq!(headline(&page, "Best BLEU"), ["26.0", "averaged model, from 20.0"]);
    assert_eq!(headline(&page, "Speed")[0], "12,346");
    assert_eq!(headline(&page, "Time")[0], "1.2 h");
    // The averaged model has its own marker in the loss plot and in the BLEU plot.
    assert_eq!(page.matches(r#"<g class="averaged">"#).count(), 2);
}

#[test]
fn metrics_that_are_not_finite_are_left_out() {
    let history = [
        trained(10, 5.0),
        validated(10, f64::NAN, f64::NAN),
        trained(20, 3e30),
        trained(30, f64::INFINITY),
        trained(40, f64::NAN),
    ];
    let weights = vec![vec![vec![vec![f32::NAN]]]];
    let map = AttentionMap { source: vec!["a".into()], target: vec!["b".into()], weights };
    let page = Report { history: &history, attention: Some(&map), ..BARE }.page();
    assert!(!page.contains("NaN") && !page.contains("inf"));
    assert!(page.contains(r#"<polyline points="100.0,170.0 200.0,0.0 "/>"#));
    assert_eq!(headline(&page, "Training loss")[0], "3.0e30");
    assert_eq!(headline(&page, "Best BLEU"), ["–", "not measured"]);
}

#[test]
fn a_long_run_makes_a_small_page() {
    let history: Vec<_> = (1..=10_000).map(|n| trained(100 * n, (n % 7) as f64)).collect();
    let page = Report { history: &history, ..BARE }.page();
    assert_eq!(headline(&page, "Step")[0], "1,000,000");
    assert!(page.len() < 60_000, "{} bytes", page.len());
}

#[test]
fn text_from_the_user_is_escaped() {
    let text = || "<script>&\"".to_owned();
    let weights = vec![vec![vec![vec![1.0]]]];
    let page = Report {
        title: &text(),
        settings: &[(text(), text())],
        samples: &[ValidationSample { source: text(), target: text(), output: text() }],
        attention: Some(&AttentionMap { source: vec![text()], target: vec![text()], weights }),
        ..BARE
    }
    .page();
    assert!(!page.contains("<script"));
    assert_eq!(page.matches("&lt;script&gt;&amp;&quot;").count(), 9);
}

#[test]
fn fine_tuning_shows_before_and_after_and_doubts_a_small_validation_set() {
    assert!(!BARE.page().contains("Before and after"));
    let [before, after] = [validated(0, 3.0, 20.0), validated(9, 2.5, 24.25)].map(|m| m.scores());
    for has_too_few_pairs in [false, true] {
        let change = Some(Change { before, after, pairs: 60, has_too_few_pairs });
        let page = Report { change, ..BARE }.page();
        assert!(page.contains("<td>3.000</td><td>2.500</td><td>−0.500</td>"), "{page}");
        assert!(page.contains("<td>20.00</td><td>24.25</td><td>+4.25</td>"), "{page}");
        assert_eq!(page.contains("too small to tell"), has_too_few_pairs);
    }
}
