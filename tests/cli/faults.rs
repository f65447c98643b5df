//! Training that is killed, interrupted, short of disk or memory, or resumed wrongly.

use std::sync::LazyLock;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::workspace::{Running, TRAIN, Workspace};

const WEIGHTS: &str = "run/model.safetensors";

fn train() -> String {
    format!("{TRAIN} --dropout 0.1 --max-steps 150 --save-every 2 --average 3 --out run --resume")
}

#[track_caller]
fn assert_ends_as_if_unbroken(workspace: &Workspace) {
    static UNBROKEN: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let workspace = Workspace::new();
        workspace.succeed(&train());
        workspace.read(WEIGHTS)
    });
    workspace.succeed(&train());
    assert!(workspace.read(WEIGHTS) == *UNBROKEN);
    assert_eq!(workspace.checkpoints("run").len(), 2);
}

fn start_until_it_saves(workspace: &Workspace) -> Running {
    let before = workspace.saved_step("run");
    Running::start(workspace.command(&train())).until(|| workspace.saved_step("run") > before)
}

#[test]
fn twenty_kills_change_no_byte_of_the_result() {
    let (workspace, mut random) = (Workspace::new(), ChaCha8Rng::seed_from_u64(1));
    let is_saving = || workspace.checkpoints("run").iter().any(|name| name.starts_with(".partial"));
    let mut saves_cut_short = 0;
    for kill in 0..20 {
        let running = start_until_it_saves(&workspace);
        if kill % 2 == 0 {
            drop(running.until(is_saving));
        } else {
            std::thread::sleep(Duration::from_micros(random.random_range(0..30_000)));
            drop(running);
        }
        saves_cut_short += usize::from(is_saving());
        let newest = format!("run/checkpoints/step-{}.safetensors", workspace.saved_step("run"));
        safetensors::SafeTensors::deserialize(&workspace.read(&newest)).unwrap();
    }
    println!("{saves_cut_short} of the kills fell within a save");
    assert!(saves_cut_short > 0);
    assert_ends_as_if_unbroken(&workspace);
}

#[cfg(unix)]
#[test]
fn ctrl_c_and_sigterm_save_a_checkpoint() {
    let workspace = Workspace::new();
    for signal in ["INT", "TERM"] {
        let running = start_until_it_saves(&workspace);
        crate::workspace::send_signal(signal, &running.id());
        let (outcome, step) = (running.wait(), workspace.saved_step("run"));
        assert_eq!(outcome.code, Some(130), "{outcome:?}");
        assert!(outcome.stderr.contains(&format!("interrupted at step {step};")), "{outcome:?}");
    }
    assert_ends_as_if_unbroken(&workspace);
}

/// Ctrl-C on `train | tee log` ends the reader too.
#[cfg(unix)]
#[test]
fn an_interruption_is_not_taken_for_a_closed_pipe() {
    let workspace = Workspace::new();
    let mut running = start_until_it_saves(&workspace);
    running.close_output();
    crate::workspace::send_signal("INT", &running.id());
    assert_eq!(running.wait().code, Some(130));
}

/// A test cannot fill a disk without privileges, so a folder takes the next checkpoint's name.
#[test]
fn a_failed_save_leaves_the_last_checkpoint() {
    let workspace = Workspace::new();
    drop(start_until_it_saves(&workspace));
    let step = workspace.saved_step("run");
    let obstacle = workspace.path(&format!("run/checkpoints/step-{}.safetensors", step + 2));
    std::fs::create_dir(&obstacle).unwrap();
    workspace.fail(1, &train(), &["cannot write", &format!("checkpoint of step {step} is intact")]);
    std::fs::remove_dir(obstacle).unwrap();
    assert_ends_as_if_unbroken(&workspace);
}

#[test]
fn a_report_that_cannot_be_replaced_does_not_end_the_run() {
    let workspace = Workspace::new();
    std::fs::create_dir_all(workspace.path("run/report.html")).unwrap();
    let outcome = workspace.succeed(&format!("{TRAIN} --max-steps 30 --out run"));
    assert!(outcome.stderr.contains("the report is out of date"), "{outcome:?}");
    assert_eq!(workspace.saved_step("run"), 30);
}

#[test]
fn a_folder_takes_one_run_at_a_time() {
    let workspace = Workspace::new();
    let endless = format!("{TRAIN} --max-steps 1000000 --save-every 5 --out run --resume");
    let _running =
        Running::start(workspace.command(&endless)).until(|| workspace.saved_step("run") > 0);
    workspace.fail(2, &endless, &["another run is training here"]);
}

#[test]
fn resuming_names_what_has_changed() {
    let (workspace, short) = (Workspace::new(), format!("{TRAIN} --max-steps 2 --out run"));
    workspace.succeed(&short);
    let (weights, pairs, resume) =
        (workspace.read(WEIGHTS), workspace.text("pairs.tsv"), format!("{short} --resume"));
    workspace.fail(2, &short, &["already holds a run", "--resume"]);
    workspace.fail(2, &resume.replace("--width 32", "--width 64"), &["width was 32 and is now 64"]);
    workspace.fail(2, &format!("{resume} --seed 5"), &["seed was 0 and is now 5"]);
    workspace.fail(2, &format!("{resume} --valid test.tsv"), &["validation data"]);
    workspace.write("pairs.tsv", format!("{pairs}12\t21\n"));
    workspace.fail(2, &resume, &["had 847 pairs and now has 848"]);
    workspace.write("pairs.tsv", pairs.replacen("001", "002", 1));
    workspace.fail(2, &resume, &["the training data has changed"]);
    assert!(workspace.read(WEIGHTS) == weights);

    // The same pairs in another file are the same data, and a finished run can be lengthened.
    workspace.write("pairs.tsv", pairs.replace('\n', "\r\n"));
    assert_eq!(workspace.json(&resume.replace("--max-steps 2", "--max-steps 4"))["steps"], 4);
}

#[test]
fn a_batch_is_split_to_fit_the_memory_and_what_cannot_fit_is_refused() {
    let workspace = Workspace::new();
    let line =
        format!("{} --max-steps 2", TRAIN.replace("--batch-tokens 128", "--batch-tokens 3000"));
    let whole = workspace.json(&format!("{line} --out whole"));
    let budget = whole["device_bytes"].as_u64().unwrap() * 3 / 4;
    let split = workspace.json(&format!("{line} --out split --gentle --max-memory {budget}"));
    assert!(split["device_bytes"].as_u64().unwrap() <= budget);
    let [whole, split] = [whole, split].map(|run| run["valid"]["loss"].as_f64().unwrap());
    assert!((whole - split).abs() < 1e-4, "{whole} against {split}");
    workspace.fail(
        1,
        &format!("{line} --out none --max-memory 1MiB"),
        &["needs at least", "--max-memory"],
    );
    assert!(!workspace.path("none").exists());
}

#[test]
fn a_strangers_file_is_not_replaced_or_removed() {
    let workspace = Workspace::new();
    let line = format!("{TRAIN} --max-steps 1 --out run --resume");
    std::fs::create_dir(workspace.path("run")).unwrap();
    workspace.write("run/.partial-results.txt", "mine");
    for (name, text) in [
        ("run/report.html", "<!doctype html><p>Our wgformer results"),
        ("run/metrics.jsonl", r#"{"step": 1, "seconds": 2.0, "accuracy": 0.5}"#),
    ] {
        workspace.write(name, text);
        workspace.fail(2, &line, &[&name[4..], "did not write", "--overwrite"]);
        assert_eq!(workspace.text(name), text);
        std::fs::remove_file(workspace.path(name)).unwrap();
    }
    workspace.succeed(&line);
    workspace.succeed(&line);
    assert_eq!(workspace.text("run/.partial-results.txt"), "mine");

    let pairs = r#"{"source": "12", "target": "21"}"#;
    workspace.write("run/metrics.jsonl", pairs);
    let reading_it = format!("{TRAIN} --valid run/metrics.jsonl --out run --overwrite");
    workspace.fail(2, &reading_it, &["metrics.jsonl", "reads this file"]);
    assert_eq!(workspace.text("run/metrics.jsonl"), pairs);
}

#[test]
fn a_task_of_srun_that_cannot_find_the_others_does_not_train_alone() {
    let mut workspace = Workspace::new();
    workspace.environment.extend([("SLURM_STEP_NUM_TASKS", "2"), ("SLURM_PROCID", "0")]);
    workspace.fail(2, &format!("{TRAIN} --max-steps 1 --out run"), &["one of 2 ranks", "MPI"]);
    assert!(!workspace.path("run").exists());
}
