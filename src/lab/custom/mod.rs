//! Variants that are made at run time, from a user's shaders and from sweeps of constants.
//!
//! Variants are static data, so the few kilobytes of each are leaked.

mod place;
mod source;
mod sweep;
mod variant;

use std::collections::HashMap;
use std::path::Path;

pub(super) use place::Place;
pub use source::ShaderSource;
use sweep::Combination;
pub use sweep::Sweep;
pub(super) use variant::CustomVariant;

use super::template_text::{inlined, mentions};
use super::{LeftOut, Status};
use crate::error::{Error, Result};
use crate::kernels::tuning::Workload;
use crate::kernels::{Device, Operation, ShaderFile};

/// The sizes that decide the grid, whether or not a shader names them.
const GRID_SIZES: [&str; 3] = ["THREADS", "TILE_ROWS", "TILE_COLUMNS"];

/// The custom variants of one ranking.
pub(super) struct CustomVariants {
    combinations: Vec<Combination>,
    /// For each file, or for the one variant of ours that is swept, a variant for each combination.
    pub unchecked: Vec<Vec<CustomVariant>>,
    names: Vec<String>,
    pub passed: Vec<CustomVariant>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
}

impl CustomVariants {
    pub fn new(sweep: &[Sweep]) -> Result<Self> {
        Ok(Self {
            combinations: sweep::combinations(sweep)?,
            unchecked: Vec::new(),
            names: Vec::new(),
            passed: Vec::new(),
            left_out: Vec::new(),
            notes: Vec::new(),
        })
    }

    pub fn serves(&self, operation: &Operation) -> bool {
        self.unchecked.iter().flatten().any(|each| each.is_ranked_as(operation))
    }

    /// Adds a user's file, in the place of a shader of one of `operations`.
    pub fn add_shader(
        &mut self,
        device: &Device,
        source: &ShaderSource,
        operations: &[&'static Operation],
        like: Option<&str>,
    ) -> Result<()> {
        let file = source.leak()?;
        let path = Path::new(file.path);
        let (place, remark) = match Place::named_by(file, operations, like)? {
            Some(place) => (place, ""),
            None => (
                Place::most_like(device, file, operations, like)?,
                "; that is a guess, since it has no @replaces line",
            ),
        };
        if let Some(problem) = self.unknown_constant(&sweepable(place, Some(file))) {
            return Err(Error::in_file(path, problem));
        }
        let own = place.overrides(file)?;
        let name = self.unused_name(path, place);
        let sizes: String = own.iter().map(|(name, value)| format!(", {name} = {value}")).collect();
        self.notes.push(format!("{name} takes the place of {place}{sizes}{remark}"));
        self.add(&name, place, Some(file), &own)
    }

    /// Sweeps `like`, or else the first that has the constants of the variant that models use at this
    /// shape and the others.
    pub fn add_ours(
        &mut self,
        device: &Device,
        workload: &Workload,
        like: Option<&str>,
    ) -> Result<()> {
        let Workload { operation, shape, .. } = *workload;
        let variants = match like {
            Some(name) => vec![operation.variant(name)?],
            None => std::iter::once(device.choose(operation, shape).variant)
                .chain(operation.variants.iter().filter(|each| (each.takes)(&shape)))
                .filter(|each| each.unmet_need(device.adapter()).is_none())
                .collect(),
        };
        let places = variants.into_iter();
        let places =
            places.map(|variant| Place { operation, variant, shader: 0, ranked_as: operation });
        let mut problems = Vec::new();
        for place in places {
            let name = format!("{}={}", operation.name, place.variant.name);
            let Some(problem) = self.unknown_constant(&sweepable(place, None)) else {
                let remark = if like.is_none() { "; name another variant in `like`" } else { "" };
                self.notes.push(format!("sweeping {name}{remark}"));
                return self.add(place.variant.name, place, None, &[]);
            };
            let problem = format!("{name}: {problem}");
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        }
        Err(Error::Setting(format!("no variant has these constants\n  {}", problems.join("\n  "))))
    }

    /// Says which swept constant is not among `known`, if one is not.
    fn unknown_constant(&self, known: &[&str]) -> Option<String> {
        let (name, _) = self.combinations[0].iter().find(|(name, _)| !known.contains(name))?;
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        Some(format!("{name:?} is not among the sizes that can be swept ({known})"))
    }

    fn add(
        &mut self,
        name: &str,
        place: Place,
        file: Option<ShaderFile>,
        own: &[(&'static str, usize)],
    ) -> Result<()> {
        if !self.combinations[0].is_empty() {
            sweep::require_within_limit((self.unchecked.len() + 1) * self.combinations.len())?;
        }
        let sizes = place.sizes();
        let variant = |swept: &Combination| {
            let values: String =
                swept.iter().map(|(name, value)| format!(" {name}={value}")).collect();
            let file = file.map(|file| source::with_values(file, swept));
            // The file's other constants are its own affair, and the launch does not see them.
            let swept_sizes = swept.iter().filter(|(name, _)| sizes.contains(name));
            let sizes: Vec<_> = own.iter().chain(swept_sizes).copied().collect();
            CustomVariant::new(format!("{name}{values}"), place, file, &sizes, swept.clone())
        };
        self.unchecked.push(self.combinations.iter().map(variant).collect());
        Ok(())
    }

    /// The file's name, with a number after it if another variant has that name.
    fn unused_name(&mut self, path: &Path, place: Place) -> String {
        let name = path.file_name().map_or("shader".into(), |name| name.to_string_lossy());
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        let is_taken = |name: &String| {
            self.names.contains(name)
                || [place.operation, place.ranked_as].iter().any(|each| each.variant(name).is_ok())
        };
        let unused = std::iter::once(name.to_string()).chain(numbered).find(|name| !is_taken(name));
        let unused = unused.expect("the numbers do not end");
        self.names.push(unused.clone());
        unused
    }

    /// Checks those that have not been checked. A combination that fails is left out, and a user's
    /// file is an error only if it fails in every combination.
    pub async fn check(&mut self, device: &Device, status: Status<'_>) -> Result<()> {
        let mut cases = HashMap::new();
        while let Some(variants) = self.unchecked.first() {
            let operation = variants[0].place.operation;
            let cases = cases.entry(operation.name).or_insert_with(operation.cases);
            let mut faults = Vec::new();
            for variant in variants {
                status(&format!("checking {}", variant.name()));
                faults.push(variant.check(device, cases).await?);
            }
            if variants[0].file.is_some() && faults.iter().all(Option::is_some) {
                return Err(variants[0].as_error(faults.swap_remove(0).expect("all have failed")));
            }
            for (variant, fault) in self.unchecked.remove(0).into_iter().zip(faults) {
                let Some(fault) = fault else {
                    self.passed.push(variant);
                    continue;
                };
                let line = fault.line.map(|line| format!("line {line}: ")).unwrap_or_default();
                let table = variant.place.ranked_as.name;
                self.left_out.push(LeftOut::new(table, variant.name(), &(line + &fault.message)));
            }
        }
        Ok(())
    }
}

/// The variant's sizes that make a difference to it, and the plain numbers that a user's file declares.
fn sweepable(place: Place, file: Option<ShaderFile>) -> Vec<&'static str> {
    let mut shaders = place.variant.shaders.to_vec();
    if let Some(file) = file {
        shaders[place.shader] = file;
    }
    let code: String = shaders.into_iter().map(inlined).collect();
    let mut names = place.sizes();
    names.retain(|name| GRID_SIZES.contains(name) || mentions(&code, name));
    for (name, value) in file.iter().flat_map(ShaderFile::declared) {
        if value.is_some() && place.inherited(name).is_none() && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}
