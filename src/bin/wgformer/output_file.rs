//! A result file. It appears under its name only once it is complete, and it replaces nothing but
//! an earlier result of the same kind.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Failure, Outcome, terminal};

/// A kind of file that a command writes.
pub struct Format {
    /// What messages call it.
    pub name: &'static str,
    /// The extensions that a file of this kind may have, the usual one first. If there is none, it
    /// may have any.
    pub extensions: &'static [&'static str],
    /// Whether a file that starts with this text is one that the command wrote.
    pub is_ours: fn(&str) -> bool,
}

impl Format {
    /// Whether the path's extension, or its lack of one, fits this format.
    pub fn fits(&self, path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        self.extensions.is_empty()
            || self.extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
    }

    /// Refuses a path that names another format, an input, or a file that the command did not write.
    /// From then on, a closed standard output no longer ends the command before the file is written.
    pub fn claim(&self, path: &Path, inputs: &[&Path]) -> Outcome {
        let refuse =
            |problem: &str| Err(Failure::BadInput(format!("{}: {problem}", path.display())));
        if let Ok(real_path) = path.canonicalize() {
            if !path.is_file() {
                return refuse("it is not a regular file; name one");
            }
            if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real_path))
            {
                return refuse("it is also an input, which would be lost; name another file");
            }
            let mut start = Vec::new();
            let read = File::open(path).and_then(|file| file.take(1_024).read_to_end(&mut start));
            if !read.is_ok_and(|size| size == 0 || (self.is_ours)(&String::from_utf8_lossy(&start)))
            {
                return refuse(
                    "it exists, and this command did not write it; name another file, or delete it",
                );
            }
        }
        if !self.fits(path) {
            return refuse(&format!(
                "this command writes {}; end the name in .{}",
                self.name, self.extensions[0]
            ));
        }
        terminal::ignore_closed_stdout();
        Ok(())
    }
}

pub struct OutputFile {
    writer: BufWriter<NamedTempFile>,
    path: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path, format: &Format, inputs: &[&Path]) -> Outcome<Self> {
        format.claim(path, inputs)?;
        // A link is followed, not replaced.
        let path = &path.canonicalize().unwrap_or(path.into());
        let folder = path.parent().unwrap_or(Path::new(""));
        // `File::create_new` gives the usual permissions. `tempfile`'s own are for the owner alone.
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
