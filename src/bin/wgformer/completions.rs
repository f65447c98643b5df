//! `wgformer completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Outcome;
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  wgformer completions bash > ~/.local/share/bash-completion/completions/wgformer
  wgformer completions fish > ~/.config/fish/completions/wgformer.fish
  wgformer completions zsh > ~/.zfunc/_wgformer
  wgformer completions powershell | Out-String | Invoke-Expression")]
pub struct Arguments {
    /// The shell to write the script for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    // `generate` panics if a write fails, as it does on a closed pipe.
    let (mut command, mut script) = (crate::Arguments::command(), Vec::new());
    clap_complete::generate(arguments.shell, &mut command, "wgformer", &mut script);
    let script = String::from_utf8_lossy(&script);
    Ok(if json { print_json(&script) } else { print(script.trim_end()) }?)
}
