//! The folder that `wgformer shaders --out` writes into.

use std::path::Path;
use std::{fs, io};

use crate::{Failure, Outcome};

#[derive(Clone, Copy)]
pub struct Folder<'a> {
    pub path: &'a Path,
    /// Whether files that differ from ours may be replaced.
    pub overwrite: bool,
}

impl Folder<'_> {
    /// Writes each name and contents, and makes the folder if need be. Other files in it stay.
    pub fn write(self, files: &[(&str, &[u8])]) -> Outcome {
        let refuse =
            |path: &Path, problem| Err(Failure::BadInput(format!("{}: {problem}", path.display())));
        if self.path.exists() && !self.path.is_dir() {
            return refuse(self.path, "it is a file, and the shaders need a folder");
        }
        for (name, contents) in files.iter().filter(|_| !self.overwrite) {
            let path = self.path.join(name);
            if fs::read(&path).is_ok_and(|old| old != *contents) {
                return refuse(
                    &path,
                    "it exists and differs; choose another folder, or pass --overwrite",
                );
            }
        }
        let failure = |path: &Path, error: io::Error| {
            Failure::Output(io::Error::new(error.kind(), format!("{}: {error}", path.display())))
        };
        fs::create_dir_all(self.path).map_err(|error| failure(self.path, error))?;
        files.iter().try_for_each(|(name, contents)| {
            let path = self.path.join(name);
            fs::write(&path, contents).map_err(|error| failure(&path, error))
        })
    }
}
