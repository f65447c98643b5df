//! `--help` and `completions`.

use crate::workspace::Workspace;

/// The commands that `--help` lists.
fn commands(workspace: &Workspace) -> Vec<String> {
    let help = workspace.succeed("--help").stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    // A description that wraps is indented further, so its first word here is empty.
    let names = lines.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).map(Into::into).collect();
    assert!(names.len() >= 10, "{help}");
    names
}

#[test]
fn every_command_shows_an_example() {
    let workspace = Workspace::new();
    for command in commands(&workspace) {
        let help = workspace.succeed(&format!("{command} --help")).stdout;
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("wgformer {command}")), "no example in {help}");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let workspace = Workspace::new();
    let commands = commands(&workspace);
    for shell in ["bash", "elvish", "fish", "PowerShell", "zsh"] {
        let script = workspace.succeed(&format!("completions {shell}")).stdout;
        for word in commands.iter().map(String::as_str).chain(["max-memory", "batch-tokens"]) {
            assert!(script.contains(word), "no `{word}` for {shell}");
        }
    }
    assert!(workspace.json("completions bash").as_str().unwrap().contains("complete -F"));
    workspace.fail(2, "completions cmd", &["bash", "powershell"]);
}
