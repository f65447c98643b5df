//! Two processes under Open MPI's `mpirun`.

use crate::workspace::{Running, TRAIN, Workspace, send_signal};

/// Each rank notes its process id in a file.
const MPIRUN: [&str; 11] = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--bind-to",
    "none",
    "-n",
    "2",
    "sh",
    "-c",
    "echo $$ > rank-$OMPI_COMM_WORLD_RANK; exec \"$@\"",
    "sh",
];

fn train(folder: &str) -> String {
    format!("{TRAIN} --dropout 0.1 --max-steps 60 --save-every 2 --resume --out {folder}")
}

#[test]
fn two_ranks_learn_what_one_does_and_outlive_a_kill() {
    let workspace = Workspace::new();
    let start = |folder| {
        Running::start(workspace.command_under(&MPIRUN, &format!("{} --json", train(folder))))
    };
    let outcome = start("two").wait();
    assert!(outcome.stderr.contains("each of 2 ranks"), "{outcome:?}");
    let (one, two) =
        (workspace.json(&train("one")), serde_json::from_str(&outcome.stdout).unwrap());
    for figure in ["/train_loss", "/valid/loss"] {
        let [one, two] = [&one, &two].map(|run| run.pointer(figure).unwrap().as_f64().unwrap());
        assert!((one - two).abs() < 1e-3 * one, "{figure}: {one} against {two}");
    }

    for (rank, signal) in [("rank-1", "KILL"), ("rank-0", "KILL"), ("rank-1", "TERM")] {
        let before = workspace.saved_step("broken");
        let running = start("broken").until(|| workspace.saved_step("broken") > before);
        send_signal(signal, workspace.text(rank).trim());
        assert_ne!(running.wait().code, Some(0));
        // On a busy machine `mpirun` can return while rank 0 is still ending, and holds the folder.
        std::fs::File::open(workspace.path("broken/.lock")).unwrap().lock().unwrap();
    }
    assert_eq!(start("broken").wait().code, Some(0));
    assert!(workspace.read("broken/model.safetensors") == workspace.read("two/model.safetensors"));
}

#[test]
fn an_error_in_the_leader_ends_every_rank() {
    let workspace = Workspace::new();
    let line = train("run").replace("pairs.tsv", "missing.tsv");
    let outcome = Running::start(workspace.command_under(&MPIRUN, &line)).wait();
    assert!(outcome.code != Some(0) && outcome.stderr.contains("missing.tsv"), "{outcome:?}");
}
