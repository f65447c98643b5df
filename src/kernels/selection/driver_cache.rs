//! What has been learned about one adapter and driver: which variants it gets right, and which
//! tuning found fastest. Each is a file of its own, so that a self-check cannot overwrite a tuning.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::atomic::StagedFile;
use crate::error::{Error, Result};
use crate::gpu::Adapter;
use crate::kernels::launching::FRAGMENTS;
use crate::kernels::{Choice, OPERATIONS, Operation, Shape, Variant, WeightFormat};

/// A tuned choice serves shapes whose every size is within this factor of its own.
const TUNED_REACH: f64 = 2.0;

/// The default keeps nothing on disk.
#[derive(Default)]
pub(crate) struct DriverCache {
    folder: Option<PathBuf>,
    stamp: Stamp,
    /// By [`verdict_key`].
    verdicts: Mutex<BTreeMap<String, bool>>,
    tunings: Mutex<Vec<Tuning>>,
}

/// What a file's contents hold for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stamp {
    adapter: String,
    driver: String,
    shaders: String,
}

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    #[serde(flatten)]
    stamp: Stamp,
    entries: T,
}

#[derive(Serialize, Deserialize)]
struct Tuning {
    operation: String,
    shape: String,
    half: bool,
    /// `None` for a shape that a run had no time or memory to tune, and must not try again.
    variant: Option<String>,
    #[serde(default)]
    by: TunedBy,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TunedBy {
    /// `wgformer tune`, which its user must run again when the result goes stale.
    #[default]
    Command,
    /// A training run, and the next long one tunes again by itself.
    Run,
}

/// A file that cannot be used.
struct Ignored<T> {
    /// Names the file, and what is wrong with it.
    problem: String,
    /// What it holds, unless it is corrupt.
    stale: Option<T>,
}

impl Tuning {
    fn untimed(choice: &Choice, half: bool) -> Self {
        Self {
            operation: choice.operation.name.into(),
            shape: choice.shape.to_string(),
            half,
            variant: None,
            by: TunedBy::Run,
        }
    }
}

impl DriverCache {
    pub fn open(folder: Option<PathBuf>, adapter: &Adapter) -> Self {
        let named = || std::env::var_os("WGFORMER_CACHE").filter(|name| !name.is_empty());
        let folder = folder.or_else(|| named().map(PathBuf::from));
        let stamp = Stamp {
            adapter: format!("{} {}", adapter.name, adapter.backend),
            driver: adapter.driver.clone(),
            shaders: fingerprint(),
        };
        let folder = folder.or_else(|| Some(dirs::cache_dir()?.join("wgformer")));
        let mut cache = Self { folder, stamp, ..Self::default() };
        cache.verdicts =
            Mutex::new(cache.read("checked").unwrap_or_else(|Ignored { problem, .. }| {
                log::info!("ignoring {problem}");
                BTreeMap::new()
            }));
        let tunings = cache.read::<Vec<Tuning>>("tuned");
        cache.tunings = Mutex::new(tunings.unwrap_or_else(|Ignored { problem, stale }| {
            if stale.is_some_and(|stale| stale.iter().all(|each| each.by == TunedBy::Run)) {
                log::info!("ignoring {problem}");
            } else {
                log::warn!("ignoring {problem}; run `wgformer tune` again, or delete it");
            }
            Vec::new()
        }));
        cache
    }

    /// Where anything that can be computed again is kept.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Whether the variant passed its last check, if it has had one on operands in this format.
    pub fn verdict(
        &self,
        operation: &Operation,
        variant: &Variant,
        format: WeightFormat,
    ) -> Option<bool> {
        lock(&self.verdicts).get(&verdict_key(operation, variant, format)).copied()
    }

    pub fn set_verdict(
        &self,
        operation: &Operation,
        variant: &Variant,
        format: WeightFormat,
        passed: bool,
    ) {
        let mut verdicts = lock(&self.verdicts);
        verdicts.insert(verdict_key(operation, variant, format), passed);
        // Without the file, the next start only checks again.
        if let Err(error) = self.write("checked", &*verdicts) {
            log::info!("{error}");
        }
    }

    /// The variant that won at the nearest shape.
    pub fn tuned(
        &self,
        operation: &Operation,
        shape: &Shape,
        half: bool,
    ) -> Option<&'static Variant> {
        let near = self.near(operation, shape, half).into_iter();
        let winners =
            near.filter_map(|(distance, name)| Some((distance, operation.variant(&name?).ok()?)));
        winners.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, variant)| variant)
    }

    /// Whether this shape, or one near it, has had its turn at tuning, whatever came of that.
    pub fn was_tuned(&self, choice: &Choice, half: bool) -> bool {
        !self.near(choice.operation, &choice.shape, half).is_empty()
    }

    /// The distance and the winner of each entry that serves `shape`.
    fn near(&self, operation: &Operation, shape: &Shape, half: bool) -> Vec<(f64, Option<String>)> {
        let tunings = lock(&self.tunings);
        let alike =
            tunings.iter().filter(|each| each.operation == operation.name && each.half == half);
        let near = alike.filter_map(|each| {
            let distance = operation.shape(&each.shape).ok()?.distance(shape);
            (distance <= TUNED_REACH).then(|| (distance, each.variant.clone()))
        });
        near.collect()
    }

    /// Keeps a winner, and returns the file that holds it. It is used even if that cannot be written.
    pub fn set_tuned(&self, winner: Choice, half: bool, by: TunedBy) -> Result<PathBuf> {
        let new = Tuning {
            variant: Some(winner.variant.name.into()),
            by,
            ..Tuning::untimed(&winner, half)
        };
        let mut tunings = lock(&self.tunings);
        tunings.retain(|each| {
            (&each.operation, &each.shape, each.half) != (&new.operation, &new.shape, half)
        });
        tunings.push(new);
        self.write("tuned", &*tunings)
    }

    /// Notes that these shapes had their turn at tuning, but were not timed.
    pub fn set_untimed(&self, choices: &[Choice], half: bool) -> Result<PathBuf> {
        let mut tunings = lock(&self.tunings);
        tunings.extend(choices.iter().map(|choice| Tuning::untimed(choice, half)));
        self.write("tuned", &*tunings)
    }

    fn file_name(&self, kind: &str) -> String {
        let words = self.stamp.adapter.split(|each: char| !each.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        format!("{}.{kind}.json", words.join("-").to_lowercase())
    }

    fn read<T: DeserializeOwned + Default>(
        &self,
        kind: &str,
    ) -> std::result::Result<T, Ignored<T>> {
        let path = self.folder.as_ref().map(|folder| folder.join(self.file_name(kind)));
        let Some(path) = path.filter(|path| path.exists()) else { return Ok(T::default()) };
        let parsed = std::fs::read(&path)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Stamped<T>>(&bytes).ok());
        let problem = match parsed {
            Some(file) if file.stamp == self.stamp => return Ok(file.entries),
            Some(ref file) if file.stamp.driver != self.stamp.driver => "is for another driver",
            Some(_) => "is for another version's shaders",
            None => "is corrupt",
        };
        Err(Ignored {
            problem: format!("{}, which {problem}", path.display()),
            stale: parsed.map(|file| file.entries),
        })
    }

    fn write(&self, kind: &str, entries: &impl Serialize) -> Result<PathBuf> {
        let no_folder = || Error::Setting("there is no cache folder; set WGFORMER_CACHE".into());
        let (folder, name) = (self.folder.as_ref().ok_or_else(no_folder)?, self.file_name(kind));
        std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
        let contents = Stamped { stamp: self.stamp.clone(), entries };
        StagedFile::new(folder, &name, |file| Ok(serde_json::to_writer_pretty(file, &contents)?))?
            .commit()?;
        Ok(folder.join(name))
    }
}

/// `operation=variant`, and after it the format of operands that are not f32.
fn verdict_key(operation: &Operation, variant: &Variant, format: WeightFormat) -> String {
    let suffix = if format == WeightFormat::F32 { "" } else { " on f16" };
    format!("{}={}{suffix}", operation.name, variant.name)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Changes whenever a shader or one of its constants does.
fn fingerprint() -> String {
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
