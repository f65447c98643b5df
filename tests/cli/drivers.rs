//! Faults of drivers, as the command meets them.

use std::fs;
use std::path::PathBuf;

use crate::workspace::Workspace;

#[test]
fn a_software_default_says_that_it_is_slow_and_how_to_get_the_gpu() {
    let workspace = Workspace::new();
    let is_software = workspace.json("devices")[0]["kind"] == "software";
    for line in ["devices", "check blend"] {
        let said = workspace.succeed(line).stderr;
        assert_eq!(said.contains("which is slow. To use a GPU, install"), is_software, "{said}");
        if is_software && cfg!(target_os = "linux") {
            assert!(said.contains("NVIDIA_DRIVER_CAPABILITIES=graphics"), "{said}");
        }
    }
    assert!(!workspace.succeed("check blend --device 0").stderr.contains("slow"));
}

/// The crash marks that have been written in full.
#[cfg(unix)]
fn crash_marks(workspace: &Workspace) -> Vec<PathBuf> {
    let paths =
        fs::read_dir(&workspace.cache).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_mark = |path: &PathBuf| {
        path.to_string_lossy().contains(".trial-")
            && fs::read(path).is_ok_and(|text| text.ends_with(b"}"))
    };
    paths.filter(is_mark).collect()
}

/// Starts checking one variant, and suspends the process in the middle of a trial.
#[cfg(unix)]
fn suspended_in_a_trial(workspace: &Workspace) -> crate::workspace::Running {
    use crate::workspace::{Running, send_signal};
    let mut command = workspace.command("check attention --variant attention=lockstep");
    // Compiling takes long enough to be caught only if the driver does not have it cached.
    command.env("MESA_SHADER_CACHE_DISABLE", "true");
    let is_in_trial = || {
        let names_variant =
            |path| fs::read_to_string(path).is_ok_and(|text| text.contains("=lockstep"));
        crash_marks(workspace).into_iter().any(names_variant)
    };
    let mut running = Running::start(command);
    loop {
        running = running.until(is_in_trial);
        send_signal("STOP", &running.id());
        std::thread::sleep(std::time::Duration::from_millis(50));
        if is_in_trial() {
            return running;
        }
        send_signal("CONT", &running.id());
    }
}

#[cfg(unix)]
#[test]
fn a_variant_that_crashed_is_named_and_avoided_until_it_is_checked_again() {
    const BENCH: &str = "bench attention --shape 1x4x1x4";
    let workspace = Workspace::new().with_own_cache();
    let running = suspended_in_a_trial(&workspace);
    // The process is still alive, so its mark is no crash.
    assert!(!workspace.succeed("check blend").stderr.contains("crashed"));
    drop(running);

    let outcome = workspace.succeed(BENCH);
    assert!(outcome.stderr.contains("attention=lockstep crashed or hung"), "{outcome:?}");
    assert!(
        outcome.stdout.contains("chosen") && !outcome.stdout.contains("lockstep"),
        "{outcome:?}"
    );
    workspace.succeed("check attention --variant attention=lockstep");
    assert_eq!(crash_marks(&workspace), [] as [PathBuf; 0]);
}

#[cfg(unix)]
#[test]
fn an_interrupted_self_check_is_no_crash() {
    for signal in ["INT", "TERM"] {
        let workspace = Workspace::new().with_own_cache();
        let running = suspended_in_a_trial(&workspace);
        crate::workspace::send_signal(signal, &running.id());
        crate::workspace::send_signal("CONT", &running.id());
        assert_eq!(running.wait().code, None, "it dies of the signal");
        assert_eq!(crash_marks(&workspace), [] as [PathBuf; 0]);
    }
}
