//! A result file, which takes its name only once it is whole.

use std::fs::File;
use std::io::{self, BufWriter};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Failure, Outcome};

pub struct OutputFile {
    writer: BufWriter<NamedTempFile>,
    path: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path) -> Outcome<Self> {
        if path.exists() && !path.is_file() {
            return Err(Failure::BadInput(format!(
                "{} is not a regular file; name one",
                path.display()
            )));
        }
        // A link is followed, and not replaced.
        let path = &path.canonicalize().unwrap_or(path.into());
        let folder = path.parent().unwrap_or(Path::new(""));
        // Made like any other file, where `tempfile` would keep it private to its owner.
        let file = tempfile::Builder::new()
            .prefix(".partial-")
            .make_in(folder, |path| File::create_new(path));
        let file = file.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::BadInput(format!(
                "cannot write {}: name a folder that exists",
                path.display()
            )),
            kind => io::Error::new(kind, format!("{}: {kind}", path.display())).into(),
        })?;
        Ok(Self { writer: BufWriter::new(file), path: path.into() })
    }

    pub fn finish(self) -> Outcome {
        let file = self.writer.into_inner().map_err(io::Error::from)?;
        file.as_file().sync_all()?;
        Ok(file.persist(&self.path).map(drop).map_err(io::Error::from)?)
    }
}

impl Deref for OutputFile {
    type Target = BufWriter<NamedTempFile>;

    fn deref(&self) -> &Self::Target {
        &self.writer
    }
}

impl DerefMut for OutputFile {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.writer
    }
}
