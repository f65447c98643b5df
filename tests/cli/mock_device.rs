//! `WGFORMER_MOCK_DEVICE`, on a driver that does compute: what it turns off and leaves unwritten.

use crate::workspace::{TRAIN, Workspace};

fn with_mock_device(value: &'static str) -> Workspace {
    let mut workspace = Workspace::new().with_own_cache();
    workspace.environment = vec![("WGFORMER_MOCK_DEVICE", value), ("RUST_LOG", "wgformer=info")];
    workspace
}

#[test]
fn training_on_a_mock_device_checks_nothing_and_writes_nothing() {
    let workspace = with_mock_device("1");
    let outcome = workspace.succeed(&format!("{TRAIN} --max-steps 2 --save-every 1 --out model"));
    assert!(outcome.stdout.starts_with("nothing was saved: 2 steps"), "{outcome:?}");
    assert_eq!(outcome.stderr.matches("WGFORMER_MOCK_DEVICE").count(), 1, "{outcome:?}");
    assert!(outcome.stderr.contains("variants for training"), "{outcome:?}");
    assert!(!outcome.stderr.contains("once for this driver"), "{outcome:?}");
    assert!(!workspace.path("model").exists() && !workspace.cache.exists());
}

#[test]
fn a_mock_device_keeps_no_verdict_claims_no_accuracy_and_cannot_be_tuned() {
    let workspace = with_mock_device("1");
    assert_eq!(workspace.json("check blend")["passed"], 1);
    let rows = workspace.json("bench blend --shape 8");
    assert!(rows[0]["milliseconds"].is_f64() && rows[0]["error"].is_null(), "{rows}");
    workspace.fail(2, "tune --model nano", &["cannot be tuned", "WGFORMER_MOCK_DEVICE"]);
    assert!(!workspace.cache.exists());
}

#[test]
fn only_one_turns_the_mock_device_on() {
    for value in ["0", ""] {
        let workspace = with_mock_device(value);
        assert!(!workspace.succeed("check blend").stderr.contains("WGFORMER_MOCK_DEVICE"));
        assert!(workspace.cache.exists());
    }
    with_mock_device("yes").fail(2, "check blend", &["WGFORMER_MOCK_DEVICE must be 1, 0 or unset"]);
}
