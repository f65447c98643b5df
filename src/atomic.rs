//! Writes files so that a reader, or a crash, finds the old one or the whole new one.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// How a temporary name starts. A process that is killed leaves such files behind.
pub(crate) const PARTIAL: &str = ".partial-";

/// The file in a run's folder that is locked while the run trains.
pub(crate) const LOCK: &str = ".lock";

/// A file that is complete on disk under a temporary name. Dropping it removes it.
pub(crate) struct StagedFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl StagedFile {
    pub fn with_bytes(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::new(folder, name, |file| file.write_all(bytes.as_ref()))
    }

    pub fn new(
        folder: &Path,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self> {
        let path = folder.join(name);
        let stage = || {
            // Made like any other file, where `tempfile` would keep it private to its owner.
            let create = |path: &Path| std::fs::File::create_new(path);
            let temporary = tempfile::Builder::new().prefix(PARTIAL).make_in(folder, create)?;
            let mut writer = BufWriter::new(temporary.as_file());
            fill(&mut writer)?;
            writer.into_inner()?.sync_all()?;
            Ok(temporary)
        };
        Ok(Self { temporary: stage().map_err(Error::writing(&path))?, path })
    }

    /// Gives the file its name, in place of any that had it.
    pub fn commit(self) -> Result<()> {
        self.temporary
            .persist(&self.path)
            .map_err(|error| Error::writing(&self.path)(error.error))?;
        // On Unix the new name outlasts a power cut only once its folder is synced, which some
        // network file systems refuse to do. Windows journals the rename.
        if let Some(folder) = self.path.parent().filter(|_| cfg!(unix)) {
            let _ = std::fs::File::open(folder.join(".")).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_that_fills_halfway_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        StagedFile::with_bytes(folder.path(), "weights", "old").unwrap().commit().unwrap();
        let staged = StagedFile::new(folder.path(), "weights", |file| {
            file.write_all(&[0; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(staged.err().unwrap().to_string().contains("weights"));
        assert_eq!(std::fs::read(folder.path().join("weights")).unwrap(), b"old");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
