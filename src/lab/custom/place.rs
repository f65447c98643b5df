//! Finds which of our shaders a user's file stands for, and which constants it may set there.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use crate::error::{Error, Result};
use crate::kernels::tuning::Workload;
use crate::kernels::{Device, Operation, ShaderFile, Variant, feed_forward, matmul};

/// Starts the line by which a file names its place.
const DIRECTIVE: &str = "// @replaces ";
const MAX_CONSTANT: usize = 1 << 16;
/// Constants that are never zero, and yet choose a way of launching.
const METHODS: [&str; 5] = ["FUSED", "LOCKSTEP", "SIDE", "SPLITS_KEYS", "UNFUSED"];

/// One of the shaders of one of our variants.
#[derive(Clone, Copy)]
pub(in crate::lab) struct Place {
    pub operation: &'static Operation,
    pub variant: &'static Variant,
    pub shader: usize,
    /// The operation in whose tables it is ranked. It is another only if that has no shader of its own.
    pub ranked_as: &'static Operation,
}

/// The operation whose shaders do this one's work.
fn shader_owner(operation: &'static Operation) -> &'static Operation {
    if operation.name == feed_forward::OPERATION.name { &matmul::OPERATION } else { operation }
}

impl Place {
    /// Every shader of every variant that computes `ranked_as`.
    pub fn all(ranked_as: &'static Operation) -> impl Iterator<Item = Self> {
        let operation = shader_owner(ranked_as);
        operation.variants.iter().flat_map(move |variant| {
            (0..variant.shaders.len()).map(move |shader| Self {
                operation,
                variant,
                shader,
                ranked_as,
            })
        })
    }

    pub fn file(&self) -> ShaderFile {
        self.variant.shaders[self.shader]
    }

    /// The line that names this place in a file.
    pub fn directive(&self) -> String {
        format!("{DIRECTIVE}{self}")
    }

    /// The place that `file` names, if it does. `like` replaces the variant that it names.
    pub(super) fn named_by(
        file: ShaderFile,
        operations: &[&'static Operation],
        like: Option<&str>,
    ) -> Result<Option<Self>> {
        let mut lines = file.text.lines().zip(1..);
        let directive = lines
            .find_map(|(line, number)| Some((line.trim_start().strip_prefix(DIRECTIVE)?, number)));
        let Some((text, number)) = directive else { return Ok(None) };
        let place = Self::parse(text, operations, like);
        place.map(Some).map_err(|error| Error::at_line(Path::new(file.path), number, error))
    }

    fn parse(text: &str, operations: &[&'static Operation], like: Option<&str>) -> Result<Self> {
        let words: Vec<_> = text.split([' ', '\t', '=']).filter(|word| !word.is_empty()).collect();
        let (path, owner, variant, table) = match words[..] {
            [path, "in", owner, variant] => (path, owner, variant, owner),
            [path, "in", owner, variant, "for", table] => (path, owner, variant, table),
            _ => {
                return Err(Error::Setting(format!(
                    "write this line as in \"{DIRECTIVE}softmax/forward.wgsl in softmax=workgroup\""
                )));
            }
        };
        let operation = Operation::named(owner)?;
        let ranked_as = if let [only] = operations { only } else { Operation::named(table)? };
        if shader_owner(ranked_as).name != operation.name {
            let (own, wanted) = (operation.name, ranked_as.name);
            return Err(Error::Setting(format!("this is a shader of {own}, and not of {wanted}")));
        }
        let named = operation.variant(variant)?;
        let variant = like.map_or(Ok(named), |name| operation.variant(name))?;
        let position =
            |variant: &Variant| variant.shaders.iter().position(|each| each.path == path);
        // An operation's variants list their shaders in the same order.
        let shader = position(variant).or_else(|| position(named));
        let Some(shader) = shader.filter(|&shader| shader < variant.shaders.len()) else {
            let paths = Vec::from_iter(variant.shaders.iter().map(|each| each.path));
            return Err(Error::Setting(format!(
                "{}={} has no shader {path:?}; it has {paths:?}",
                operation.name, variant.name
            )));
        };
        Ok(Self { operation, variant, shader, ranked_as })
    }

    /// The shader that shares most lines with `file`, in the variant that suits this adapter best.
    /// A file that shares under a third of its lines is not a copy, so it is matched with a
    /// general-purpose variant.
    pub(super) fn most_like(
        device: &Device,
        file: ShaderFile,
        operations: &[&'static Operation],
        like: Option<&str>,
    ) -> Result<Self> {
        let own = significant_lines(file);
        let mut places = Vec::new();
        for &ranked_as in operations {
            let operation = shader_owner(ranked_as);
            let usual_shape = operation.shape(Workload::default_shapes(device, operation)[0])?;
            let usual = device.choose(operation, usual_shape).variant.name;
            let is_wanted = |place: &Self| like.is_none_or(|name| name == place.variant.name);
            for place in Self::all(ranked_as).filter(is_wanted) {
                let variant = place.variant;
                let is_usable = variant.unmet_need(device.adapter()).is_none();
                let is_general = variant.needs.is_empty() && (variant.takes)(&usual_shape);
                let shared = significant_lines(place.file()).intersection(&own).count();
                let score = if 3 * shared > own.len() {
                    (shared, is_usable, usize::from(variant.name == usual))
                } else {
                    (0, is_general, shared)
                };
                places.push((score, place));
            }
        }
        if let Some((_, place)) = places.into_iter().min_by_key(|(score, _)| Reverse(*score)) {
            return Ok(place);
        }
        let name = like.unwrap_or("naive");
        if let [operation] = operations {
            shader_owner(operation).variant(name)?;
        }
        Err(Error::Setting(match operations.iter().find(|each| each.variant(name).is_ok()) {
            Some(each) => format!("{}={name} has no shader of its own to replace", each.name),
            None => format!("no operation has a variant {name:?}"),
        }))
    }

    /// The value that the variant gives a constant.
    pub fn inherited(&self, name: &str) -> Option<usize> {
        let default = self.operation.constants.iter().find(|(each, _)| *each == name);
        self.variant.constant(name).or(default.map(|&(_, value)| value))
    }

    /// A constant that is zero anywhere switches between ways of launching. The rest are sizes.
    fn is_switch(&self, name: &str) -> bool {
        let lists = self.operation.variants.iter().map(|each| each.constants);
        let mut lists = lists.chain([self.operation.constants]);
        METHODS.contains(&name) || lists.any(|list| list.contains(&(name, 0)))
    }

    /// The constants that a file or a sweep may give other values.
    pub fn sizes(&self) -> Vec<&'static str> {
        let inherited = self.operation.constants.iter().chain(self.variant.constants);
        let mut names: Vec<_> = inherited.map(|&(name, _)| name).collect();
        // `Launch::lanes_per_row` computes these two, unless the variant sets them.
        if self.inherited("SUBGROUPS").is_some() {
            names.extend(["THREADS", "LANES"]);
        }
        let mut seen = HashSet::new();
        names.retain(|name| !self.is_switch(name) && seen.insert(*name));
        names
    }

    /// The variant's sizes to which `file` gives other values.
    pub(super) fn overrides(&self, file: ShaderFile) -> Result<Vec<(&'static str, usize)>> {
        let sizes = self.sizes();
        let mut own = Vec::new();
        for (line, number) in file.text.lines().zip(1..) {
            let Some((name, value)) = ShaderFile::declaration(line) else { continue };
            let is_size = sizes.contains(&name);
            let problem = match value {
                Some(_) if value == self.inherited(name) => continue,
                _ if !is_size && self.inherited(name).is_none() => continue,
                _ if !is_size => format!(
                    "{name} changes how a shader is launched; leave it out, and name a variant that \
                     has it in `like`"
                ),
                Some(size @ 1..=MAX_CONSTANT) => {
                    own.push((name, size));
                    continue;
                }
                _ => format!("{name} must be a plain number from 1 to {MAX_CONSTANT}, such as 32u"),
            };
            return Err(Error::at_line(Path::new(file.path), number, problem));
        }
        Ok(own)
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { operation, variant, ranked_as, .. } = self;
        write!(formatter, "{} in {}={}", self.file().path, operation.name, variant.name)?;
        if ranked_as.name != operation.name {
            write!(formatter, " for {}", ranked_as.name)?;
        }
        Ok(())
    }
}

/// The file's lines, without trivial ones such as a bracket or an `#endfor`.
fn significant_lines(file: ShaderFile) -> HashSet<&'static str> {
    file.text.lines().map(str::trim).filter(|line| line.len() > "#endfor".len()).collect()
}
