//! Which variant computes an operation at a shape.

use std::collections::BTreeMap;

use crate::kernels::{Device, Operation, Shape, Variant, WeightFormat};

#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub operation: &'static Operation,
    pub variant: &'static Variant,
    pub shape: Shape,
}

impl Choice {
    /// As `--variant` writes it.
    pub fn name(&self) -> String {
        format!("{}={}", self.operation.name, self.variant.name)
    }
}

/// Variants' names by operation and shape, which let a later program choose as an earlier one did.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Pins(BTreeMap<String, String>);

impl Pins {
    fn key(operation: &Operation, shape: &Shape) -> String {
        format!("{} {shape}", operation.name)
    }

    pub fn of<'a>(choices: impl Iterator<Item = &'a Choice>) -> Self {
        let pin =
            |each: &Choice| (Self::key(each.operation, &each.shape), each.variant.name.into());
        Self(choices.map(pin).collect())
    }

    fn get(&self, operation: &Operation, shape: &Shape) -> Option<&'static Variant> {
        operation.variant(self.0.get(&Self::key(operation, shape))?).ok()
    }
}

impl Device {
    /// Whether a model may use this variant here: the adapter runs it, the precision allows it,
    /// and it has not failed a check.
    pub(crate) fn allows(&self, operation: &Operation, variant: &Variant) -> bool {
        variant.unmet_need(self.adapter()).is_none()
            && (self.target.half || !variant.is_half())
            && self
                .operand_formats()
                .all(|format| self.cache.verdict(operation, variant, format) != Some(false))
    }

    /// A variant is checked apart for each of these, since each compiles to other code.
    pub(in crate::kernels) fn operand_formats(&self) -> impl Iterator<Item = WeightFormat> {
        let narrower = Some(self.activation_format).filter(|&format| format != WeightFormat::F32);
        std::iter::once(WeightFormat::F32).chain(narrower)
    }

    /// The first that takes `shape` of the forced variant, the pinned one, the tuned one and the defaults.
    pub(crate) fn choose(&self, operation: &'static Operation, shape: Shape) -> Choice {
        let takes = |variant: &&Variant| (variant.takes)(&shape);
        let tuned = self.cache.tuned(operation, &shape, self.target.half);
        let preferred = (operation.preferred)(&shape, self.target).iter();
        let preferred = preferred.filter_map(|name| operation.variant(name).ok());
        // The baseline comes last, since it is the slowest and may need the most memory.
        let pinned = self.pins.get(operation, &shape);
        let candidates =
            pinned.into_iter().chain(tuned).chain(preferred).chain(operation.variants.iter().rev());
        let allowed = candidates.filter(|variant| self.allows(operation, variant));
        let forced = self.forced.get(operation.name).copied();
        // Where all have failed, `self_check` refuses whichever this is.
        let variant = forced.into_iter().chain(allowed).chain(operation.variants).find(takes);
        Choice { operation, variant: variant.expect("some variant takes any shape"), shape }
    }
}
