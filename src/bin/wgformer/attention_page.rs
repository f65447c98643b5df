//! Draws attention maps as a page that needs no script and no network.

use std::io::Write;
use std::path::Path;

use minijinja::{Environment, context};
use wgformer::AttentionMap;

use crate::Outcome;
use crate::output_file::{Format, OutputFile};

const MAX_MAPS: usize = 20;
/// A browser cannot draw many more. Twenty ordinary sentences have about a fifth of this.
const MAX_CELLS: usize = 5_000_000;

const PAGE: Format = Format {
    name: "an HTML page",
    extensions: &["html", "htm", ""],
    is_ours: |start| start.contains("<title>Cross-attention</title>"),
};

pub struct AttentionPage {
    file: OutputFile,
    maps: Vec<AttentionMap>,
    /// The number of calls to `add`.
    offered: usize,
    /// The number of cells in `maps`.
    cells: usize,
}

impl AttentionPage {
    pub fn create(path: &Path, input: &Path) -> Outcome<Self> {
        Ok(Self {
            file: OutputFile::create(path, &PAGE, &[input])?,
            maps: Vec::new(),
            offered: 0,
            cells: 0,
        })
    }

    pub fn wants_more(&self) -> bool {
        self.offered < MAX_MAPS
    }

    pub fn add(&mut self, map: AttentionMap, place: &str) {
        let cells: usize = map.weights.iter().flatten().flatten().map(Vec::len).sum();
        self.offered += 1;
        if self.cells + cells > MAX_CELLS {
            return log::warn!(
                "{place}: its attention is not drawn, since a page holds at most {MAX_CELLS} cells"
            );
        }
        self.cells += cells;
        self.maps.push(map);
    }

    pub fn finish(mut self) -> Outcome {
        let maps = context! { maps => minijinja::value::Serde(&self.maps) };
        // MiniJinja escapes every value, because the name ends in `.html`.
        let page = Environment::new().render_named_str(
            "attention.html",
            include_str!("attention.html"),
            maps,
        );
        self.file.write_all(page.expect("the template suits the maps").as_bytes())?;
        self.file.finish()
    }
}
