//! A user's WGSL file, as a variant: one of ours, with that file in place of one of its shaders.
//!
//! Variants are static data, so the few kilobytes of each file are leaked.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use super::check::check_variant;
use crate::error::{Error, Result};
use crate::kernels::tuning::Workload;
use crate::kernels::{Case, CaseRun, Device, Need, Operation, ShaderFile, Variant};

const MAX_CONSTANT: usize = 1 << 16;

pub(super) struct UserShader {
    operation: &'static Operation,
    file: ShaderFile,
    pub variant: &'static Variant,
    /// Says which of our shaders it replaces.
    pub note: String,
}

/// One of the shaders of one of our variants.
#[derive(Clone, Copy)]
struct Place {
    operation: &'static Operation,
    variant: &'static Variant,
    shader: usize,
}

impl UserShader {
    pub fn read(
        device: &Device,
        path: &Path,
        operations: &[&'static Operation],
        like: Option<&str>,
        earlier: &[Self],
    ) -> Result<Self> {
        let text = crate::Lines::open(path)?.into_string(1)?.leak();
        let file = ShaderFile { path: path.display().to_string().leak(), text };
        let place = Place::most_like(device, file, operations, like)?;
        let Place { operation, variant: original, shader } = place;

        let mut shaders = original.shaders.to_vec();
        let replaced = std::mem::replace(&mut shaders[shader], file);
        let own = place.overrides(file).map_err(|problem| Error::in_file(path, problem))?;
        let mut needs = original.needs.to_vec();
        needs.extend(enables_f16(text).then_some(Need::F16));
        let theirs = earlier.iter().map(|each| each.variant);
        let taken: Vec<_> = operation.variants.iter().chain(theirs).map(|each| each.name).collect();
        let variant = Box::leak(Box::new(Variant {
            name: unused_name(path, &taken).leak(),
            shaders: shaders.leak(),
            constants: [original.constants, &own].concat().leak(),
            needs: needs.leak(),
            ..*original
        }));
        if let Some(need) = variant.unmet_need(device.adapter()) {
            return Err(Error::in_file(path, format!("it needs {need}, which this adapter lacks")));
        }

        let own: String = own.iter().map(|(name, value)| format!(", {name} = {value}")).collect();
        let note = format!(
            "{} takes the place of {} in {}={}{own}",
            variant.name, replaced.path, operation.name, original.name
        );
        Ok(Self { operation, file, variant, note })
    }

    pub fn serves(&self, operation: &Operation) -> bool {
        self.operation.name == operation.name
    }

    /// Runs its operation's cases, with bounds checks on.
    pub async fn check(&self, device: &Device) -> Result<()> {
        let mut cases = (self.operation.cases)();
        cases.retain(|case| case.is_for_user_shaders);
        let mut device = with_bounds_checks(device);
        // No crash mark is written for a shader that only its author runs.
        device.cache = Default::default();
        let (checked, _) = check_variant(&device, self.operation, self.variant, &cases).await?;
        checked.failure.map_or(Ok(()), |problem| Err(self.as_file_error(problem)))
    }

    /// Builds it to be timed as our variants are: without bounds checks, once it has passed with
    /// them.
    pub async fn prepare(&self, device: &Device, case: &Case) -> Result<Option<CaseRun>> {
        let verify =
            async |device: &Device| match case.verify(device, self.operation, self.variant).await {
                Err(Error::Device(problem)) => Err(self.as_file_error(problem)),
                other => other,
            };
        if verify(&with_bounds_checks(device)).await?.is_none() {
            let name = self.variant.name;
            log::warn!(
                "{name} does not take {}, since the variant that it is like does not",
                case.shape
            );
            return Ok(None);
        }
        verify(device).await
    }

    /// Reports a problem as an error in the user's file, and not as a failure of the device.
    fn as_file_error(&self, problem: String) -> Error {
        let path = self.file.path;
        let is_named =
            [":", ", line"].iter().any(|next| problem.starts_with(&format!("{path}{next}")));
        Error::Setting(if is_named { problem } else { format!("{path}: {problem}") })
    }
}

impl Place {
    /// The shader that shares most lines with `file`, in the variant that suits this adapter best.
    /// A file that shares under a third of its lines is not a copy, so it is matched with a
    /// general-purpose variant.
    fn most_like(
        device: &Device,
        file: ShaderFile,
        operations: &[&'static Operation],
        like: Option<&str>,
    ) -> Result<Self> {
        let own = significant_lines(file);
        let mut places = Vec::new();
        for &operation in operations {
            let usual_shape = operation.shape(Workload::default_shapes(device, operation)[0])?;
            let usual = device.choose(operation, usual_shape).variant.name;
            let variants = operation.variants.iter();
            for variant in variants.filter(|each| like.is_none_or(|name| name == each.name)) {
                let is_usable = variant.unmet_need(device.adapter()).is_none();
                let is_general = variant.needs.is_empty() && (variant.takes)(&usual_shape);
                for (shader, &ours) in variant.shaders.iter().enumerate() {
                    let shared = significant_lines(ours).intersection(&own).count();
                    let score = if 3 * shared > own.len() {
                        (shared, is_usable, usize::from(variant.name == usual))
                    } else {
                        (0, is_general, shared)
                    };
                    places.push((score, Self { operation, variant, shader }));
                }
            }
        }
        if let Some((_, place)) = places.into_iter().min_by_key(|(score, _)| Reverse(*score)) {
            return Ok(place);
        }
        let name = like.unwrap_or("naive");
        if let [operation] = operations {
            operation.variant(name)?;
        }
        Err(Error::Setting(match operations.iter().find(|each| each.variant(name).is_ok()) {
            Some(operation) => format!("{} has no shader of its own to replace", operation.name),
            None => format!("no operation has a variant {name:?}"),
        }))
    }

    /// The variant's constants that `file` declares itself.
    fn overrides(
        &self,
        file: ShaderFile,
    ) -> std::result::Result<Vec<(&'static str, usize)>, String> {
        let Self { operation, variant, .. } = self;
        let inherited = |name: &str| {
            let default = operation.constants.iter().find(|(each, _)| *each == name);
            variant.constant(name).or(default.map(|&(_, value)| value))
        };
        // A constant that is zero anywhere switches between ways of launching. The rest are sizes.
        let is_switch = |name| {
            let lists = operation.variants.iter().map(|each| each.constants);
            lists.chain([operation.constants]).any(|list| list.contains(&(name, 0)))
        };
        // `Launch::lanes_per_row` computes these two, unless the variant sets them.
        let is_by_row = inherited("SUBGROUPS").is_some();
        let is_known =
            |name| inherited(name).is_some() || is_by_row && ["THREADS", "LANES"].contains(&name);

        let mut own = Vec::new();
        for (name, value) in file.declared().filter(|&(name, _)| is_known(name)) {
            match value {
                Some(_) if value == inherited(name) => {}
                _ if is_switch(name) => {
                    return Err(format!(
                        "{name} changes how a shader is launched; leave it out, and name a variant that has it in `like`"
                    ));
                }
                Some(size @ 1..=MAX_CONSTANT) => own.push((name, size)),
                _ => {
                    return Err(format!(
                        "{name} must be a plain number from 1 to {MAX_CONSTANT}, such as 32u"
                    ));
                }
            }
        }
        let value =
            |name| own.iter().find(|each| each.0 == name).map(|each| each.1).or(inherited(name));
        match (value("THREADS"), value("LANES")) {
            (Some(threads), Some(lanes)) if !threads.is_multiple_of(lanes) => Err(format!(
                "THREADS is {threads}, but must be a multiple of LANES, which is {lanes}"
            )),
            _ => Ok(own),
        }
    }
}

fn with_bounds_checks(device: &Device) -> Device {
    let mut device = device.clone();
    device.bounds_checks = true;
    device
}

/// The file's lines, without trivial ones such as a bracket or an `#endfor`.
fn significant_lines(file: ShaderFile) -> HashSet<&'static str> {
    file.text.lines().map(str::trim).filter(|line| line.len() > "#endfor".len()).collect()
}

fn enables_f16(text: &str) -> bool {
    let lists = text
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix("enable ")?.split(';').next());
    lists.flat_map(|list| list.split(',')).any(|name| name.trim() == "f16")
}

/// The file's name, with a number after it if another variant has that name.
fn unused_name(path: &Path, taken: &[&str]) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let numbered = (2..).map(|number| format!("{name} ({number})"));
    let mut names = std::iter::once(name.to_string()).chain(numbered);
    names.find(|name| !taken.contains(&name.as_str())).expect("the numbers do not end")
}
