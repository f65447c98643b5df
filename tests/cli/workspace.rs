//! A temporary folder in which to run the command, and a small model for the tests to share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

/// Trains a very small model on `pairs.tsv`.
pub const TRAIN: &str = "train --train pairs.tsv --preset nano --tokenizer chars --layers 1 \
    --width 32 --feed-forward 32 --heads 2 --batch-tokens 128 --warmup 20";

pub struct Workspace {
    folder: tempfile::TempDir,
    /// By default one for all tests, so that each variant's self-check runs once.
    pub cache: PathBuf,
    pub environment: Vec<(&'static str, &'static str)>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command that is under way. Dropping it kills it.
pub struct Running(Option<Child>);

impl Running {
    pub fn start(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(Some(command.spawn().unwrap()))
    }

    /// The command must still be running when the condition comes to hold.
    #[track_caller]
    pub fn until(mut self, condition: impl Fn() -> bool) -> Self {
        let started = Instant::now();
        while !condition() {
            if self.0.as_mut().unwrap().try_wait().unwrap().is_some() {
                panic!("it ended first: {:?}", self.wait());
            }
            assert!(started.elapsed() < Duration::from_secs(600), "it hangs");
            std::thread::sleep(Duration::from_micros(200));
        }
        self
    }

    #[cfg(unix)]
    pub fn id(&self) -> String {
        self.0.as_ref().unwrap().id().to_string()
    }

    #[cfg(unix)]
    pub fn close_output(&mut self) {
        self.0.as_mut().unwrap().stdout = None;
    }

    pub fn wait(mut self) -> Outcome {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[cfg(unix)]
pub fn send_signal(signal: &str, process: &str) {
    let script = format!("kill -s {signal} {process}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// Three-digit numbers, and each backwards.
fn reversals(numbers: impl Iterator<Item = u32>) -> String {
    let line = |digits: String| format!("{digits}\t{}\n", digits.chars().rev().collect::<String>());
    numbers.map(|number| line(number.to_string())).collect()
}

impl Workspace {
    /// Holds `pairs.tsv` and `test.tsv`, which share no pair.
    pub fn new() -> Self {
        let workspace = Self {
            folder: tempfile::tempdir().unwrap(),
            cache: PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("driver-cache"),
            environment: Vec::new(),
        };
        workspace.write("pairs.tsv", reversals((100..1000).filter(|number| number % 17 != 0)));
        workspace.write("test.tsv", reversals((100..1000).filter(|number| number % 17 == 0)));
        workspace
    }

    /// Also holds a copy of one trained model, in `model`.
    pub fn with_model() -> Self {
        static FILES: LazyLock<[(&str, Vec<u8>); 3]> = LazyLock::new(|| {
            let workspace = Workspace::new();
            workspace.succeed(&format!("{TRAIN} --max-steps 300 --lr 0.01 --out model"));
            ["model/config.json", "model/model.safetensors", "model/tokenizer.json"]
                .map(|name| (name, workspace.read(name)))
        });
        let workspace = Self::new();
        fs::create_dir(workspace.path("model")).unwrap();
        FILES.iter().for_each(|(name, bytes)| workspace.write(name, bytes));
        workspace
    }

    /// Also holds a copy of one of the small models that `transformers` saved, in `model`.
    pub fn with_fixture(name: &str) -> Self {
        Self::new().with_copy(&format!("transformers/{name}"), "model")
    }

    /// Also holds a copy of a folder in `tests/fixtures`.
    pub fn with_copy(self, fixture: &str, name: &str) -> Self {
        fn copy(from: &Path, to: &Path) {
            fs::create_dir(to).unwrap();
            for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
                let (from, to) = (entry.path(), to.join(entry.file_name()));
                if from.is_dir() {
                    copy(&from, &to)
                } else {
                    fs::write(to, fs::read(from).unwrap()).unwrap()
                }
            }
        }
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        copy(&fixtures.join(fixture), &self.path(name));
        self
    }

    /// For a test that changes the cache, or needs it empty.
    pub fn with_own_cache(self) -> Self {
        Self { cache: self.path("cache"), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_under(&[], line)
    }

    /// `launcher` is a program and its arguments, which are followed by the command's.
    pub fn command_under(&self, launcher: &[&str], line: &str) -> Command {
        let words = [launcher, &[env!("CARGO_BIN_EXE_wgformer")]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        command.args(line.split_whitespace()).current_dir(&self.folder).env_remove("RUST_LOG");
        command.env("WGFORMER_CACHE", &self.cache).envs(self.environment.iter().copied());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Running::start(self.command(line)).wait()
    }

    /// The names of the files in a run's `checkpoints` folder.
    pub fn checkpoints(&self, run: &str) -> Vec<String> {
        let entries =
            fs::read_dir(self.path(run).join("checkpoints")).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
    }

    /// Zero where there is no checkpoint.
    pub fn saved_step(&self, run: &str) -> usize {
        let step =
            |name: &String| name.strip_prefix("step-")?.strip_suffix(".safetensors")?.parse().ok();
        self.checkpoints(run).iter().filter_map(step).max().unwrap_or(0)
    }

    #[track_caller]
    pub fn succeed(&self, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.code, Some(0), "{line}: {}", outcome.stderr);
        outcome
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{line} --json")).stdout).unwrap()
    }

    /// The command must refuse a line with exit code 2, after the results of the lines before it.
    #[track_caller]
    pub fn fail_after_lines(&self, count: usize, line: &str, words: &[&str]) {
        let outcome = self.run(line);
        assert_eq!((outcome.code, outcome.stdout.lines().count()), (Some(2), count), "{outcome:?}");
        assert!(words.iter().all(|word| outcome.stderr.contains(word)), "{outcome:?}");
    }

    /// The command must end with this code and no result, and its message hold each of `words`.
    #[track_caller]
    pub fn fail(&self, code: i32, line: &str, words: &[&str]) {
        let outcome = self.run(line);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(code), ""), "{line}: {outcome:?}");
        for word in words {
            assert!(outcome.stderr.contains(word), "{line}: no `{word}` in {}", outcome.stderr);
        }
    }
}
