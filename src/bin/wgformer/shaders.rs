//! `wgformer shaders`

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::Serialize;
use wgformer::lab::{ExpandedShader, ShaderFormat, shaders};

use crate::arguments::{choice, operation};
use crate::shader_folder::Folder;
use crate::terminal::{note, print, print_json};
use crate::{Failure, Outcome, starters};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  wgformer shaders softmax --starter > my.wgsl
  wgformer shaders softmax --format msl
  wgformer shaders --format hlsl --out shaders-hlsl

It needs no GPU. A shader appears once for each set of constants that its test cases give it.
WGSL is as a browser gets it. HLSL files end in .5_1.hlsl, or in .6_2.hlsl where they need DXC.")]
pub struct Arguments {
    /// The operation whose shaders to show [default: all]
    #[arg(value_parser = operation())]
    operation: Option<String>,
    /// The shading language
    #[arg(long, value_name = "wgsl|hlsl|msl|spirv", default_value = "wgsl", value_parser = choice::<ShaderFormat>)]
    format: ShaderFormat,
    /// Give a file to start your own shader from, which `bench --shader` takes as it is. NAME is a
    /// variant, a shader or both, such as naive, backward or naive-backward
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "", conflicts_with = "format")]
    starter: Option<String>,
    /// Write a file for each shader into this folder; SPIR-V needs it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace files in that folder that differ from ours, such as shaders that you edited
    #[arg(long, requires = "out")]
    overwrite: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    shader: &'a ExpandedShader,
    #[serde(flatten)]
    code: Code<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Code<'a> {
    Text(Cow<'a, str>),
    Path(String),
}

impl<'a> Entry<'a> {
    fn new(shader: &'a ExpandedShader, folder: Option<&Path>) -> Self {
        let code = match folder {
            Some(folder) => Code::Path(folder.join(&shader.name).display().to_string()),
            None => Code::Text(String::from_utf8_lossy(&shader.code)),
        };
        Self { shader, code }
    }
}

pub fn run(arguments: &Arguments, json: bool) -> Outcome {
    let folder = arguments.out.as_deref();
    if let Some(name) = &arguments.starter {
        let folder = folder.map(|path| Folder { path, overwrite: arguments.overwrite });
        return starters::run(arguments.operation.as_deref(), name, folder, json);
    }
    if arguments.format == ShaderFormat::Spirv && folder.is_none() {
        return Err(Failure::BadInput("SPIR-V is not text; name a folder with --out".into()));
    }
    let listing = shaders(arguments.operation.as_deref(), arguments.format)?;
    if !listing.left_out.is_empty() {
        let names = Vec::from_iter(listing.left_out.iter().map(String::as_str)).join(", ");
        note(format!("left out, since this format has no cooperative matrices: {names}"));
    }
    if let Some(path) = folder {
        let files = Vec::from_iter(listing.shaders.iter().map(|each| (&*each.name, &*each.code)));
        Folder { path, overwrite: arguments.overwrite }.write(&files)?;
    }
    if json {
        let entries = listing.shaders.iter().map(|shader| Entry::new(shader, folder));
        return Ok(print_json(&Vec::from_iter(entries))?);
    }
    if let Some(folder) = folder {
        let count = listing.shaders.len();
        let plural = if count == 1 { "" } else { "s" };
        return Ok(print(format!("wrote {count} shader{plural} to {}", folder.display()))?);
    }
    for ExpandedShader { name, code, .. } in &listing.shaders {
        print(format!("// ==> {name} <==\n{}\n", String::from_utf8_lossy(code).trim_end()))?;
    }
    Ok(())
}
