//! Text in columns.

use std::fmt;

use crate::terminal::one_line;

/// Names come first and stand to the left, then numbers to the right, then an untitled remark.
/// Columns with nothing in them are left out.
pub struct Table<const N: usize> {
    names: usize,
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    /// The first `names` columns hold names.
    pub fn new(
        names: usize,
        titles: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
        Self { names, rows: std::iter::once(titles.map(String::from)).chain(rows).collect() }
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = vec![String::new(); self.rows.len()];
        for column in 0..N {
            let cells = || self.rows.iter().map(|row| &row[column]);
            if cells().skip(1).all(String::is_empty) {
                continue;
            }
            let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
            let is_text = column < self.names || self.rows[0][column].is_empty();
            for (line, cell) in lines.iter_mut().zip(cells()) {
                *line +=
                    &if is_text { format!("{cell:width$}  ") } else { format!("{cell:>width$}  ") };
            }
        }
        lines.iter().try_for_each(|line| writeln!(formatter, "{}", line.trim_end()))
    }
}
