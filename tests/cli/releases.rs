//! Everything that a released command accepted or printed, which every later one must too.
//! `scripts/fixtures/released_cli.py` records each release in `tests/fixtures/releases`.
//!
//! The tests try each name and do not read `--help`, so an old name may live on as a hidden alias.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::workspace::{Running, Workspace};

/// Throughout, `|` separates alternatives.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Release {
    /// Each command's flags and positional arguments, with values. The top level is named "".
    arguments: BTreeMap<String, Vec<String>>,
    /// The names that `--variant` takes for each operation.
    variants: BTreeMap<String, String>,
    /// Values in TOML for each key of `train --config`.
    config: BTreeMap<String, String>,
    /// The fixture folders that the command lines of `json` read, by the name of the copy.
    copies: BTreeMap<String, String>,
    /// The contents of the other files that they read.
    files: BTreeMap<String, String>,
    /// For each command line, the types at each path in its output.
    json: BTreeMap<String, BTreeMap<String, String>>,
}

/// `losses` describes each thing that a release had and this build lacks.
#[track_caller]
fn assert_nothing_lost(losses: impl Fn(&Release) -> Vec<String>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/releases");
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let lost = losses(&serde_json::from_slice(&fs::read(&path).unwrap()).unwrap());
        assert!(lost.is_empty(), "lost since {}:\n{}", path.display(), lost.join("\n"));
    }
}

/// Turns `--norm pre|post` into `--norm pre` and `--norm post`.
fn expand(argument: &str) -> Vec<String> {
    let separator = argument.find([' ', '=']).filter(|_| argument.starts_with('-'));
    let (flag, values) = argument.split_at(separator.map_or(0, |at| at + 1));
    values.split('|').map(|value| format!("{flag}{value}")).collect()
}

#[test]
fn commands_flags_and_values_are_still_accepted() {
    let workspace = Workspace::new();
    // The arguments before `--help` are parsed, and nothing is run.
    let accepts = |line: &str| {
        let suffix = if line == "help" { "" } else { "--help" };
        workspace.run(&format!("{line} {suffix}")).code == Some(0)
    };
    for line in ["wrong", "train --wrong", "train --preset wrong", "check wrong"] {
        assert!(!accepts(line), "`{line}` is accepted, so this test would miss a loss");
    }
    assert_nothing_lost(|release| {
        let mut lost = Vec::new();
        for (command, arguments) in &release.arguments {
            let lines = arguments.iter().flat_map(|argument| expand(argument));
            let lines = lines.map(|argument| format!("{command} {argument}"));
            lost.extend(lines.filter(|line| !accepts(line.trim())));
        }
        lost
    });
}

#[test]
fn variant_names_are_still_accepted() {
    let workspace = Workspace::new();
    // Names are looked up in order, before any is refused for a feature that the adapter lacks.
    let accepts = |flags: &str| {
        let outcome = workspace.run(&format!("check {flags} --variant sentinel=naive"));
        outcome.stderr.contains("sentinel")
    };
    assert!(!accepts("--variant matmul=wrong"), "this test would miss a loss");
    assert_nothing_lost(|release| {
        let mut flags = Vec::new();
        for (operation, names) in &release.variants {
            flags.extend(names.split('|').map(|name| format!("--variant {operation}={name}")));
        }
        // Each run opens the device, so the flags are tried singly only to find the lost ones.
        if accepts(&flags.join(" ")) {
            return Vec::new();
        }
        flags.into_iter().filter(|flag| !accepts(flag)).collect()
    });
}

#[test]
fn config_keys_and_values_are_still_accepted() {
    let workspace = Workspace::new();
    // The settings are read before the corpus.
    let accepts = |setting: &str| {
        workspace.write("settings.toml", setting);
        let outcome = workspace.run("train --config settings.toml --train missing.tsv --out new");
        outcome.stderr.contains("missing.tsv")
    };
    for setting in ["wrong = 1", "preset = 'wrong'"] {
        assert!(!accepts(setting), "`{setting}` is accepted, so this test would miss a loss");
    }
    assert_nothing_lost(|release| {
        let mut settings = Vec::new();
        for (key, values) in &release.config {
            settings.extend(values.split('|').map(|value| format!("{key} = {value}")));
        }
        settings.into_iter().filter(|setting| !accepts(setting)).collect()
    });
}

/// The type of each value at a path such as `$[].kernels[].share`, where `[]` is every item of a
/// list. An object that lacks the last field gives `absent`.
fn types_at(root: &Value, path: &str) -> Vec<&'static str> {
    let mut found = vec![Some(root)];
    for step in path.replace("[]", ".[]").split('.').skip(1) {
        let parents = found.into_iter().flatten();
        found = match step {
            "[]" => parents.filter_map(Value::as_array).flatten().map(Some).collect(),
            key => parents.filter_map(Value::as_object).map(|object| object.get(key)).collect(),
        };
    }
    let name = |value: Option<&Value>| match value {
        None => "absent",
        Some(Value::Null) => "null",
        Some(Value::Bool(_)) => "boolean",
        Some(Value::Number(number)) if number.is_f64() => "float",
        Some(Value::Number(_)) => "integer",
        Some(Value::String(_)) => "string",
        Some(Value::Array(_)) => "list",
        Some(Value::Object(_)) => "object",
    };
    found.into_iter().map(name).collect()
}

/// Runs a command line, which may start with `VARIABLE=value`.
fn json_output(workspace: &Workspace, line: &str) -> Result<Value, String> {
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let variable = first.split_once('=');
    let mut command = workspace.command(if variable.is_some() { rest } else { line });
    command.envs(variable).arg("--json");
    let outcome = Running::start(command).wait();
    match outcome.code {
        Some(0) => serde_json::from_str(&outcome.stdout).map_err(|error| error.to_string()),
        _ => Err(outcome.stderr),
    }
}

#[test]
fn json_fields_keep_their_names_and_types() {
    assert_nothing_lost(|release| {
        // `tune` and `check` write to the cache.
        let mut workspace = Workspace::new().with_own_cache();
        for (name, fixture) in &release.copies {
            workspace = workspace.with_copy(fixture, name);
        }
        for (name, contents) in &release.files {
            workspace.write(name, contents);
        }
        let mut lost = Vec::new();
        for (line, paths) in &release.json {
            let output = match json_output(&workspace, line) {
                Ok(output) => output,
                Err(problem) => {
                    lost.push(format!("{line}: {problem}"));
                    continue;
                }
            };
            for (path, released) in paths {
                let found = types_at(&output, path);
                let is_present = found.iter().any(|name| *name != "absent");
                let was_released = |name: &&str| released.split('|').any(|old| old == *name);
                if !is_present || !found.iter().all(was_released) {
                    lost.push(format!("{line}: {path} was {released}, and is {found:?}"));
                }
            }
        }
        lost
    });
}
