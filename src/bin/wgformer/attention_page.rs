//! Draws attention maps as a page that needs no script and no network.

use std::io::Write;
use std::path::Path;

use minijinja::{Environment, context};
use wgformer::AttentionMap;

use crate::Outcome;
use crate::output_file::OutputFile;

const MOST_MAPS: usize = 20;
/// Twenty ordinary sentences have a fifth of this, and a browser draws little more.
const MOST_CELLS: usize = 5_000_000;

pub struct AttentionPage {
    file: OutputFile,
    maps: Vec<AttentionMap>,
    /// The maps that have been offered, and the cells of those that were kept.
    offered: usize,
    cells: usize,
}

impl AttentionPage {
    pub fn create(path: &Path) -> Outcome<Self> {
        Ok(Self { file: OutputFile::create(path)?, maps: Vec::new(), offered: 0, cells: 0 })
    }

    pub fn wants_more(&self) -> bool {
        self.offered < MOST_MAPS
    }

    pub fn add(&mut self, map: AttentionMap, place: &str) {
        let cells: usize = map.weights.iter().flatten().flatten().map(Vec::len).sum();
        self.offered += 1;
        if self.cells + cells > MOST_CELLS {
            return log::warn!(
                "{place}: its attention is not drawn, since a page holds at most {MOST_CELLS} cells"
            );
        }
        self.cells += cells;
        self.maps.push(map);
    }

    pub fn finish(mut self) -> Outcome {
        let maps = context! { maps => minijinja::value::Serde(&self.maps) };
        // The name's ending turns on escaping.
        let page = Environment::new().render_named_str(
            "attention.html",
            include_str!("attention.html"),
            maps,
        );
        self.file.write_all(page.expect("the template suits the maps").as_bytes())?;
        self.file.finish()
    }
}
