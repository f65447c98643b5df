//! `wgformer bench --show`: saved results side by side, with no adapter.

use std::path::PathBuf;

use serde::Serialize;
use wgformer::lab::{
    ComparedTable, HtmlReport, SavedResults, SavedRow, SideBySide, operation_named,
};

use crate::Outcome;
use crate::bench_tables::{fixed, rank, ratio, title};
use crate::table::Table;
use crate::terminal::{one_line, print, print_json};

#[derive(Serialize)]
struct Entry<'a> {
    file: &'a str,
    #[serde(flatten)]
    row: &'a SavedRow,
}

pub fn show(
    paths: &[PathBuf],
    operation: Option<&str>,
    page: Option<HtmlReport>,
    json: bool,
) -> Outcome {
    let files: Vec<_> =
        paths.iter().map(|path| SavedResults::read(path)).collect::<Result<_, _>>()?;
    let results = SideBySide::new(&files, operation)?;
    if json {
        let wanted = operation.map(operation_named).transpose()?;
        let entries = files
            .iter()
            .flat_map(|file| file.rows.iter().map(|row| Entry { file: &file.name, row }));
        let entries = entries.filter(|each| wanted.is_none_or(|name| name == each.row.operation));
        print_json(&Vec::from_iter(entries))?;
    } else {
        for (source, number) in results.sources.iter().zip(1..) {
            print(format!("[{number}] {}", one_line(source)))?;
        }
        for table in &results.tables {
            print(format!("\n{}", describe(table, results.sources.len()).trim_end()))?;
        }
    }
    Ok(page.map_or(Ok(()), |page| page.write_side_by_side(&results))?)
}

fn describe(table: &ComparedTable, sources: usize) -> String {
    let mut titles = vec!["variant".into()];
    for number in 1..=sources {
        titles.extend(
            ["rank", "ms", table.unit, "speed vs [1]"].map(|each| format!("[{number}] {each}")),
        );
    }
    let rows = table.variants.iter().map(|variant| {
        let mut cells = vec![variant.variant.clone()];
        for (source, row) in variant.results.iter().enumerate() {
            let first = variant.results[0].as_ref().filter(|_| source > 0);
            cells.extend(row.as_ref().map_or_else(Default::default, |row| {
                [
                    rank(row.rank, row.tied),
                    fixed(Some(row.milliseconds), 3),
                    fixed(row.gflops.or(row.gbps), 2),
                    ratio(first.map(|first| first.milliseconds / row.milliseconds)),
                ]
            }));
        }
        cells
    });
    let title = title(&table.operation, &table.shape, table.includes_backward);
    format!("{title}\n{}", Table::of_lists(1, titles, rows))
}
