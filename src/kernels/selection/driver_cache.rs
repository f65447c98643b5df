//! What has been learned about one adapter and driver: which shaders it computes correctly, which
//! crash it, and which variants tuning found fastest.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::gpu::lock;
use crate::kernels::{Operation, Shape, Variant, WeightFormat};

/// A tuned choice serves shapes whose every size is within this factor of its own.
const TUNED_SIZE_FACTOR: f64 = 2.0;

/// Whether each check passed. The keys are from [`variant_key`] and `Launch::shader_key`.
type Verdicts = BTreeMap<String, bool>;

/// The default keeps nothing on disk.
#[derive(Default)]
pub(crate) struct DriverCache {
    verdicts: Mutex<Verdicts>,
    /// The driver's message for each variant that it refused to compile. The cause may pass, so
    /// this lasts only as long as the process.
    refusals: Mutex<BTreeMap<String, String>>,
    tunings: Mutex<Vec<Tuning>>,
    #[cfg(not(target_family = "wasm"))]
    folder: Option<super::cache_folder::CacheFolder>,
    #[cfg(not(target_family = "wasm"))]
    crashes: Mutex<Vec<super::crash_marks::Crash>>,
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
    /// The `tune` command, which the user must run again when the result goes stale.
    #[default]
    Command,
    /// A training run. The next long one tunes again by itself.
    Run,
}

impl DriverCache {
    /// Whether the variant has computed a wrong result on operands in this format.
    pub fn is_wrong(&self, operation: &Operation, variant: &Variant, format: WeightFormat) -> bool {
        lock(&self.verdicts).get(&variant_key(operation, variant, format)) == Some(&false)
    }

    pub fn set_verdict(
        &self,
        operation: &Operation,
        variant: &Variant,
        format: WeightFormat,
        passed: bool,
    ) {
        self.insert_verdicts(&[variant_key(operation, variant, format)], passed);
    }

    pub fn has_passed(&self, shader_key: &str) -> bool {
        lock(&self.verdicts).get(shader_key) == Some(&true)
    }

    pub fn set_passed(&self, shader_keys: &[String]) {
        self.insert_verdicts(shader_keys, true);
        #[cfg(not(target_family = "wasm"))]
        self.forget_crashes(|trial| shader_keys.iter().any(|key| key == trial));
    }

    fn insert_verdicts(&self, keys: &[String], passed: bool) {
        let new = keys.iter().map(|key| (key.clone(), passed));
        let mut verdicts = lock(&self.verdicts);
        verdicts.extend(new.clone());
        #[cfg(not(target_family = "wasm"))]
        self.save_verdicts(new);
    }

    pub fn refusal(
        &self,
        operation: &Operation,
        variant: &Variant,
        format: WeightFormat,
    ) -> Option<String> {
        lock(&self.refusals).get(&variant_key(operation, variant, format)).cloned()
    }

    pub fn set_refusal(
        &self,
        operation: &Operation,
        variant: &Variant,
        format: WeightFormat,
        message: String,
    ) {
        lock(&self.refusals).insert(variant_key(operation, variant, format), message);
    }

    /// The web keeps no record of crashes.
    #[cfg(target_family = "wasm")]
    pub fn has_crashed(&self, _: &Operation, _: &Variant) -> bool {
        false
    }

    /// The variant that was fastest at the nearest tuned shape.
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

    /// The distance and the winner of each entry that serves `shape`.
    fn near(&self, operation: &Operation, shape: &Shape, half: bool) -> Vec<(f64, Option<String>)> {
        let tunings = lock(&self.tunings);
        let alike =
            tunings.iter().filter(|each| each.operation == operation.name && each.half == half);
        let near = alike.filter_map(|each| {
            let distance = operation.shape(&each.shape).ok()?.distance(shape);
            (distance <= TUNED_SIZE_FACTOR).then(|| (distance, each.variant.clone()))
        });
        near.collect()
    }
}

/// `operation=variant`, and after it the format of operands that are not f32.
fn variant_key(operation: &Operation, variant: &Variant, format: WeightFormat) -> String {
    let suffix = if format == WeightFormat::F32 { "" } else { " on f16" };
    format!("{}={}{suffix}", operation.name, variant.name)
}

#[cfg(not(target_family = "wasm"))]
mod on_disk {
    use std::path::{Path, PathBuf};

    use super::{DriverCache, TunedBy, Tuning, Verdicts, variant_key};
    use crate::error::{Error, Result};
    use crate::gpu::{Adapter, lock};
    use crate::kernels::selection::cache_folder::{CacheFile, CacheFolder, Ignored};
    use crate::kernels::selection::crash_marks::{Crash, CrashMark, find_crashes};
    use crate::kernels::{Choice, Operation, Variant, WeightFormat};

    impl DriverCache {
        pub fn open(folder: Option<PathBuf>, adapter: &Adapter) -> Self {
            let Some(folder) = CacheFolder::find(folder, adapter) else { return Self::default() };
            let verdicts = folder.read(CacheFile::Checked).unwrap_or_else(|ignored| {
                log::info!("ignoring {}", ignored.problem);
                Verdicts::new()
            });
            let tunings = folder.read::<Vec<Tuning>>(CacheFile::Tuned);
            let tunings = tunings.unwrap_or_else(|Ignored { problem, stale }| {
                if stale.is_some_and(|stale| stale.iter().all(|each| each.by == TunedBy::Run)) {
                    log::info!("ignoring {problem}");
                } else {
                    log::warn!("ignoring {problem}; tune again, or delete it");
                }
                Vec::new()
            });
            let crashes = find_crashes(&folder);
            for Crash { trial, path } in &crashes {
                log::warn!(
                    "{} crashed or hung this driver in an earlier run, so it is avoided where \
                     another variant can replace it; update the driver, or delete {} to try it again",
                    variant_of(trial),
                    path.display()
                );
            }
            Self {
                verdicts: verdicts.into(),
                refusals: Default::default(),
                tunings: tunings.into(),
                folder: Some(folder),
                crashes: crashes.into(),
            }
        }

        /// Where anything that can be computed again is kept.
        pub fn folder(&self) -> Option<&Path> {
            self.folder.as_ref().map(|folder| &*folder.path)
        }

        /// Adds to the file as it is now, since other processes add to it too.
        pub(super) fn save_verdicts(&self, new: impl Iterator<Item = (String, bool)>) {
            let Some(folder) = &self.folder else { return };
            let mut verdicts: Verdicts = folder.read(CacheFile::Checked).unwrap_or_default();
            verdicts.extend(new);
            // Without the file, the next process only checks again.
            if let Err(error) = folder.write(CacheFile::Checked, verdicts) {
                log::info!("{error}");
            }
        }

        /// Marks a trial as running, until the result is dropped. `trial` is a variant's name, or a
        /// key that starts with it.
        pub fn mark_trial(&self, trial: &str) -> Option<CrashMark> {
            let mark = CrashMark::write(self.folder.as_ref()?, trial);
            mark.inspect_err(|error| log::info!("a crash would not be remembered: {error}")).ok()
        }

        pub fn has_crashed(&self, operation: &Operation, variant: &Variant) -> bool {
            let name = variant_key(operation, variant, WeightFormat::F32);
            lock(&self.crashes).iter().any(|crash| variant_of(&crash.trial) == name)
        }

        pub fn forget_crashes_of(&self, operation: &Operation, variant: &Variant) {
            let name = variant_key(operation, variant, WeightFormat::F32);
            self.forget_crashes(|trial| variant_of(trial) == name);
        }

        pub(super) fn forget_crashes(&self, is_forgotten: impl Fn(&str) -> bool) {
            for crash in lock(&self.crashes).extract_if(.., |crash| is_forgotten(&crash.trial)) {
                let _ = std::fs::remove_file(crash.path);
            }
        }

        /// Whether this shape, or one near it, has been through tuning, even if it was not timed.
        pub fn was_tuned(&self, choice: &Choice, half: bool) -> bool {
            !self.near(choice.operation, &choice.shape, half).is_empty()
        }

        /// Keeps a winner, and returns the file that holds it. The winner is used even if the file
        /// cannot be written.
        pub fn set_tuned(&self, winner: Choice, half: bool, by: TunedBy) -> Result<PathBuf> {
            let new =
                Tuning { variant: Some(winner.variant.name.into()), by, ..untimed(&winner, half) };
            let mut tunings = lock(&self.tunings);
            tunings.retain(|each| {
                (&each.operation, &each.shape, each.half) != (&new.operation, &new.shape, half)
            });
            tunings.push(new);
            self.save_tunings(&tunings)
        }

        /// Records that tuning reached these shapes, but did not time them.
        pub fn set_untimed(&self, choices: &[Choice], half: bool) -> Result<PathBuf> {
            let mut tunings = lock(&self.tunings);
            tunings.extend(choices.iter().map(|choice| untimed(choice, half)));
            self.save_tunings(&tunings)
        }

        fn save_tunings(&self, tunings: &[Tuning]) -> Result<PathBuf> {
            let no_folder =
                || Error::Setting("there is no cache folder; set WGFORMER_CACHE".into());
            self.folder.as_ref().ok_or_else(no_folder)?.write(CacheFile::Tuned, tunings)
        }
    }

    fn variant_of(trial: &str) -> &str {
        trial.split_once(' ').map_or(trial, |(variant, _)| variant)
    }

    fn untimed(choice: &Choice, half: bool) -> Tuning {
        Tuning {
            operation: choice.operation.name.into(),
            shape: choice.shape.to_string(),
            half,
            variant: None,
            by: TunedBy::Run,
        }
    }
}
