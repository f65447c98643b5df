//! `wgformer shaders --starter`

use std::collections::BTreeSet;

use wgformer::lab::{Starter, operation_named, operations, starters};

use crate::shader_folder::Folder;
use crate::terminal::{note, print, print_json};
use crate::{Failure, Outcome};

/// Prints the first starter that `name` selects, or else writes or lists all that it does. An empty
/// name selects all.
pub fn run(operation: Option<&str>, name: &str, folder: Option<Folder>, json: bool) -> Outcome {
    // In `--starter softmax`, the flag has taken the operation for its value.
    let (operation, name) = match operation {
        None if operation_named(name).is_ok() => (Some(name), ""),
        _ => (operation, name),
    };
    if operation.is_none() && folder.is_none() && !json {
        let problem =
            "name an operation, as in `wgformer shaders softmax --starter`, or pass --out";
        return Err(Failure::BadInput(problem.into()));
    }
    let mut all = Vec::new();
    for operation in operation.map_or(operations(), |operation| vec![operation]) {
        all.extend(starters(operation)?);
    }
    let choices = choices(&all);
    let is_selected = |starter: &&Starter| {
        let [variant, shader] = names(starter);
        ["", variant, shader, &format!("{variant}-{shader}")].contains(&name)
    };
    let selected: Vec<_> = all.iter().filter(is_selected).collect();
    let Some(first) = selected.first() else {
        return Err(Failure::BadInput(format!("there is no starter {name:?}; {choices}")));
    };

    if let Some(folder) = folder {
        folder.write(&Vec::from_iter(
            selected.iter().map(|each| (&*each.name, each.text.as_bytes())),
        ))?;
    }
    match folder {
        _ if json => print_json(&selected)?,
        Some(folder) => {
            let plural = if selected.len() == 1 { "" } else { "s" };
            print(format!(
                "wrote {} starter{plural} to {}",
                selected.len(),
                folder.path.display()
            ))?;
        }
        None => {
            print(first.text.trim_end())?;
            note(format!(
                "This is {} as the variant {} runs it. Rank it with `wgformer bench --shader FILE`.",
                first.shader, first.variant
            ));
            if all.len() > 1 {
                note(format!("For another, {choices}."));
            }
        }
    }
    Ok(())
}

/// The names of its variant and its shader, such as `workgroup` and `forward`.
fn names(starter: &Starter) -> [&'static str; 2] {
    let file = starter.shader.rsplit('/').next().unwrap_or_default();
    [starter.variant, file.trim_end_matches(".wgsl")]
}

fn choices(starters: &[Starter]) -> String {
    let [variants, shaders] = [0, 1].map(|part| {
        let distinct = BTreeSet::from_iter(starters.iter().map(|each| names(each)[part]));
        Vec::from_iter(distinct).join(", ")
    });
    format!("--starter takes a variant ({variants}), a shader ({shaders}), or VARIANT-SHADER")
}
