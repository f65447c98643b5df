//! Draws attention maps as a page that needs no script and no network.

use std::io::Write;
use std::path::Path;

use minijinja::{Environment, context};
use wgformer::AttentionMap;

use crate::Outcome;
use crate::output_file::OutputFile;

pub const MOST_MAPS: usize = 20;

pub fn write(path: &Path, maps: &[AttentionMap]) -> Outcome {
    // The name's ending turns on escaping.
    let page = Environment::new().render_named_str(
        "attention.html",
        include_str!("attention.html"),
        context! { maps => minijinja::value::Serde(maps) },
    );
    let mut file = OutputFile::create(path)?;
    file.write_all(page.expect("the template suits the maps").as_bytes())?;
    file.finish()
}
