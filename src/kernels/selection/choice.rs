//! Chooses the variant that computes an operation at a shape.

use std::collections::BTreeMap;

use crate::kernels::{Device, Operation, Shape, Variant, WeightFormat};

#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub operation: &'static Operation,
    pub variant: &'static Variant,
    pub shape: Shape,
}

impl Choice {
    /// `operation=variant`
    pub fn name(&self) -> String {
        format!("{}={}", self.operation.name, self.variant.name)
    }
}

/// The variant chosen for each operation and shape. A checkpoint saves them, so that a resumed run
/// makes the same choices.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct PinnedVariants(BTreeMap<String, String>);

impl PinnedVariants {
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
    /// and it has neither failed a check nor crashed the driver.
    pub(crate) fn allows(&self, operation: &Operation, variant: &Variant) -> bool {
        self.can_run(operation, variant) && !self.cache.has_crashed(operation, variant)
    }

    fn can_run(&self, operation: &Operation, variant: &Variant) -> bool {
        variant.unmet_need(self.adapter()).is_none()
            && (self.traits.half || !variant.is_half())
            && self.known_failure(operation, variant).is_none()
    }

    /// Why the variant must not be used, as the rest of a sentence that starts with its name. One
    /// that fails only on f16 operands can still be used in f32.
    pub(in crate::kernels) fn known_failure(
        &self,
        operation: &Operation,
        variant: &Variant,
    ) -> Option<String> {
        [WeightFormat::F32, self.activation_format].into_iter().find_map(|format| {
            if self.cache.is_wrong(operation, variant, format) {
                return Some("computes wrong results with this driver; update the driver".into());
            }
            Some(format!("cannot be built: {}", self.cache.refusal(operation, variant, format)?))
        })
    }

    /// The variants to use without tuning, the best first. The baseline comes last, since it is
    /// the slowest and may need the most memory.
    pub(in crate::kernels) fn defaults(
        &self,
        operation: &'static Operation,
        shape: &Shape,
    ) -> impl Iterator<Item = &'static Variant> + Clone {
        let preferred = (operation.preferred)(shape, self.traits).iter();
        let preferred = preferred.filter_map(|name| operation.variant(name).ok());
        let all = preferred.chain(operation.variants.iter().rev());
        all.filter(|variant| self.traits.matrix_units || !variant.uses_matrix_units())
    }

    /// Takes the first that handles `shape` of the forced variant, the pinned one, the tuned one
    /// and the defaults.
    pub(crate) fn choose(&self, operation: &'static Operation, shape: Shape) -> Choice {
        let forced = self.forced.get(operation.name).copied();
        // A run has used its pinned variants before, and needs them to resume to the same bits. So
        // they stay after a crash mark, which a `kill -9` during a self-check leaves too.
        let pinned = self.pins.get(operation, &shape).filter(|each| self.can_run(operation, each));
        let tuned = self.cache.tuned(operation, &shape, self.traits.half);
        let others = tuned.into_iter().chain(self.defaults(operation, &shape));
        let mut candidates = (forced.into_iter().chain(pinned))
            .chain(others.clone().filter(|each| self.allows(operation, each)))
            // A variant that crashed is tried again if nothing can replace it.
            .chain(others.filter(|each| self.can_run(operation, each)))
            // If all have failed, `self_check` refuses whichever this is.
            .chain(operation.variants);
        let variant = candidates.find(|variant| (variant.takes)(&shape));
        Choice { operation, variant: variant.expect("some variant takes any shape"), shape }
    }
}
