//! The files of the [`DriverCache`](super::DriverCache). Each starts with a stamp, and is ignored
//! once the stamp no longer matches this machine.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use platform_info::{PlatformInfo, PlatformInfoAPI, UNameAPI};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::gpu::Adapter;
use crate::kernels::OPERATIONS;
use crate::kernels::launching::FRAGMENTS;

pub(super) struct CacheFolder {
    pub path: PathBuf,
    stamp: Stamp,
}

/// What a file's contents are valid for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stamp {
    adapter: String,
    driver: String,
    shaders: String,
    /// On macOS the driver has no version of its own, and changes with the system.
    system: String,
    compiler: String,
    wgformer: String,
}

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    #[serde(flatten)]
    stamp: Stamp,
    entries: T,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CacheFile {
    /// The results of self-checks.
    Checked,
    /// The results of tuning. A tuned variant is still self-checked, so this file stays valid when
    /// only the system, the compiler or wgformer's version changes.
    Tuned,
}

/// A file that cannot be used.
pub(super) struct Ignored<T> {
    /// Names the file, and what is wrong with it.
    pub problem: String,
    /// What it holds, unless it is corrupt.
    pub stale: Option<T>,
}

impl CacheFolder {
    /// By default the folder that `WGFORMER_CACHE` names, or else one in the user's cache folder.
    pub fn find(path: Option<PathBuf>, adapter: &Adapter) -> Option<Self> {
        let named = || std::env::var_os("WGFORMER_CACHE").filter(|name| !name.is_empty());
        let path = path.or_else(|| named().map(PathBuf::from));
        let path = path.or_else(|| Some(dirs::cache_dir()?.join("wgformer")))?;
        let system = PlatformInfo::new().map(|system| {
            let parts = [system.sysname(), system.release(), system.version()];
            parts.map(|part| part.to_string_lossy()).join(" ")
        });
        let stamp = Stamp {
            adapter: format!("{} {}", adapter.name, adapter.backend),
            driver: adapter.driver.clone(),
            shaders: shader_fingerprint(),
            system: system.unwrap_or_default(),
            compiler: adapter.compiler.clone(),
            wgformer: env!("CARGO_PKG_VERSION").into(),
        };
        Some(Self { path, stamp })
    }

    /// How the name of each of this adapter's files starts.
    pub fn file_prefix(&self) -> String {
        let words = self.stamp.adapter.split(|each: char| !each.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        words.join("-").to_lowercase()
    }

    fn file_name(&self, file: CacheFile) -> String {
        let kind = if file == CacheFile::Checked { "checked" } else { "tuned" };
        format!("{}.{kind}.json", self.file_prefix())
    }

    /// A file that does not exist reads as empty.
    pub fn read<T: DeserializeOwned + Default>(
        &self,
        file: CacheFile,
    ) -> std::result::Result<T, Ignored<T>> {
        let path = self.path.join(self.file_name(file));
        if !path.exists() {
            return Ok(T::default());
        }
        self.parse(&path, &std::fs::read(&path).unwrap_or_default(), file)
    }

    pub fn parse<T: DeserializeOwned>(
        &self,
        path: &Path,
        bytes: &[u8],
        file: CacheFile,
    ) -> std::result::Result<T, Ignored<T>> {
        let ignored = |problem, stale| Ignored {
            problem: format!("{}, which {problem}", path.display()),
            stale,
        };
        let Ok(Stamped { stamp, entries }) = serde_json::from_slice(bytes) else {
            return Err(ignored("is corrupt", None));
        };
        let problem =
            if (&stamp.adapter, &stamp.driver) != (&self.stamp.adapter, &self.stamp.driver) {
                "is for another driver"
            } else if stamp.shaders != self.stamp.shaders {
                "is for another version's shaders"
            } else if stamp != self.stamp && file == CacheFile::Checked {
                "is for another version of the system, the shader compiler or wgformer"
            } else {
                return Ok(entries);
            };
        Err(ignored(problem, Some(entries)))
    }

    pub fn stamped(&self, entries: impl Serialize) -> Vec<u8> {
        let contents = Stamped { stamp: self.stamp.clone(), entries };
        serde_json::to_vec_pretty(&contents).expect("the entries are plain data")
    }

    /// Replaces a file, and returns its path.
    pub fn write(&self, file: CacheFile, entries: impl Serialize) -> Result<PathBuf> {
        let name = self.file_name(file);
        std::fs::create_dir_all(&self.path).map_err(Error::writing(&self.path))?;
        StagedFile::with_bytes(&self.path, &name, self.stamped(entries))?.commit()?;
        Ok(self.path.join(name))
    }
}

/// Changes whenever a shader or one of its constants does.
fn shader_fingerprint() -> String {
    let mut hasher = DefaultHasher::new();
    FRAGMENTS.hash(&mut hasher);
    for operation in OPERATIONS {
        for variant in operation.variants {
            (operation.constants, variant.name, variant.shaders, variant.constants)
                .hash(&mut hasher);
        }
    }
    format!("{:016x}", hasher.finish())
}
