//! The file that `embed --out` writes, in the format that its name says.

use std::io::{self, Seek, Write};
use std::path::Path;

use crate::Outcome;
use crate::output_file::{Format, OutputFile};

const NUMPY_MAGIC: &[u8] = b"\x93NUMPY\x01\x00\x76\x00";
const NUMPY_TYPE: &str = "'descr': '<f4', 'fortran_order': False";

const NUMPY: Format = Format {
    name: "NumPy (.npy), JSON (.json) or JSON Lines (.jsonl)",
    // All but the first say nothing about a format.
    extensions: &["npy", "", "bin", "dat", "out", "tmp"],
    is_ours: |start| start.contains("NUMPY") && start.contains(NUMPY_TYPE),
};
const JSON: Format = Format { extensions: &["json"], is_ours: is_json_of_numbers, ..NUMPY };
const JSON_LINES: Format = Format { extensions: &["jsonl", "ndjson"], ..JSON };

/// Release 0.1.0 wrote NumPy under any name, so such a file is ours too.
fn is_json_of_numbers(start: &str) -> bool {
    let has_only_numbers = start.chars().all(|each| "[],\n 0123456789.e+-".contains(each));
    (start.starts_with('[') && has_only_numbers) || (NUMPY.is_ours)(start)
}

enum Layout {
    Numpy,
    Json,
    JsonLines,
}

pub struct VectorFile {
    file: OutputFile,
    layout: Layout,
    rows: usize,
}

impl VectorFile {
    pub fn create(path: &Path, input: &Path) -> Outcome<Self> {
        let (layout, format) = if JSON.fits(path) {
            (Layout::Json, &JSON)
        } else if JSON_LINES.fits(path) {
            (Layout::JsonLines, &JSON_LINES)
        } else {
            (Layout::Numpy, &NUMPY)
        };
        let mut file = OutputFile::create(path, format, &[input])?;
        match layout {
            Layout::Numpy => write_numpy_header(&mut file, 0, 0)?,
            Layout::Json => write!(file, "[")?,
            Layout::JsonLines => {}
        }
        Ok(Self { file, layout, rows: 0 })
    }

    pub fn push(&mut self, vector: &[f32]) -> io::Result<()> {
        self.rows += 1;
        let file = &mut self.file;
        match self.layout {
            Layout::Numpy => {
                vector.iter().try_for_each(|number| file.write_all(&number.to_le_bytes()))
            }
            Layout::Json => {
                let comma = if self.rows > 1 { "," } else { "" };
                write!(file, "{comma}\n  {}", serde_json::to_string(vector)?)
            }
            Layout::JsonLines => writeln!(file, "{}", serde_json::to_string(vector)?),
        }
    }

    pub fn finish(mut self, dimensions: usize) -> Outcome {
        match self.layout {
            Layout::Numpy => write_numpy_header(&mut self.file, self.rows, dimensions)?,
            Layout::Json => writeln!(self.file, "\n]")?,
            Layout::JsonLines => {}
        }
        self.file.finish()
    }
}

/// The `.npy` header, version 1.0. It is always 128 bytes, so it can be rewritten at the end.
fn write_numpy_header(file: &mut OutputFile, rows: usize, columns: usize) -> io::Result<()> {
    let description = format!("{{{NUMPY_TYPE}, 'shape': ({rows}, {columns}), }}");
    file.rewind()?;
    file.write_all(NUMPY_MAGIC)?;
    writeln!(file, "{description:117}")
}
