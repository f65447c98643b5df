//! Text in columns.

use std::fmt;

use crate::terminal::one_line;

/// Names come first and stand to the left, then numbers to the right, then an untitled remark.
/// Columns with nothing in them are left out.
pub struct Table {
    names: usize,
    /// The titles first.
    rows: Vec<Vec<String>>,
}

impl Table {
    /// The first `names` columns hold names.
    pub fn new<const N: usize>(
        names: usize,
        titles: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self::of_lists(names, titles.map(String::from).into(), rows.into_iter().map(Vec::from))
    }

    /// Each row has a cell for each title.
    pub fn of_lists(
        names: usize,
        titles: Vec<String>,
        rows: impl Iterator<Item = Vec<String>>,
    ) -> Self {
        let rows = rows.map(|row| row.iter().map(|cell| one_line(cell)).collect());
        Self { names, rows: std::iter::once(titles).chain(rows).collect() }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = vec![String::new(); self.rows.len()];
        for column in 0..self.rows[0].len() {
            let cells = || self.rows.iter().map(|row| &row[column]);
            if cells().skip(1).all(String::is_empty) {
                continue;
            }
            let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
            let is_text = column < self.names || self.rows[0][column].is_empty();
            for (line, cell) in lines.iter_mut().zip(cells()) {
                // A width in a format string may not pass 65,535.
                let padding = " ".repeat(width - cell.chars().count());
                line.extend(if is_text { [cell, &padding, "  "] } else { [&padding, cell, "  "] });
            }
        }
        lines.iter().try_for_each(|line| writeln!(formatter, "{}", line.trim_end()))
    }
}
