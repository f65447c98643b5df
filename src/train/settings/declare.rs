//! The macro that turns the rows of the settings table into structs and into code.

use serde::Serialize;
use serde_json::Value;

use crate::error::{Result, require};

/// When a caller may give a setting.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// A resumed run must keep its value.
    Fixed,
    /// A resumed run may change it, since no tensor of a checkpoint depends on it.
    MayChange,
    /// Like `Fixed`, and fine-tuning refuses it, since the base model decides it.
    FromScratch,
}

/// One setting of a recipe `R`, as the options `O` give it.
pub(super) struct Setting<O, R> {
    /// The name of the options' field.
    pub name: &'static str,
    pub rule: Rule,
    pub is_given: fn(&O) -> bool,
    /// Copies the setting into the recipe, if the options give it.
    pub merge: fn(&mut R, &O),
    /// The recipe's value as text, if it has one. The recipe is not changed.
    pub show: fn(&mut R) -> Option<String>,
    /// Refuses a value that is out of range. The recipe is not changed.
    pub validate: fn(&mut R) -> Result<()>,
}

/// A field of the options, which the caller may have left unset.
pub(super) trait Given {
    type Value;
    fn given(&self) -> Option<Self::Value>;
}

impl<T: Clone> Given for Option<T> {
    type Value = T;

    fn given(&self) -> Option<T> {
        self.clone()
    }
}

/// A switch can only be turned on.
impl Given for bool {
    type Value = bool;

    fn given(&self) -> Option<bool> {
        self.then_some(true)
    }
}

pub(super) fn show(value: impl Serialize) -> Option<String> {
    // `to_value` would widen an f32, and print 0.1 as 0.10000000149011612.
    let json = serde_json::to_string(&value).ok()?;
    match serde_json::from_str(&json) {
        Ok(Value::String(text)) => Some(text),
        Ok(Value::Null) => None,
        _ => Some(json),
    }
}

/// Accepts a count from 1 to `limit`, or none.
pub(super) fn at_most<T: Into<Option<usize>>>(limit: usize) -> impl Fn(&str, T) -> Result<()> {
    move |name, count| {
        let count = count.into().unwrap_or(1);
        require!(
            (1..=limit).contains(&count),
            "`{name}` is {count}, but must be from 1 to {limit}"
        );
        Ok(())
    }
}

/// Like [`at_most`], where 0 turns the feature off.
pub(super) fn off_or_at_most(limit: usize) -> impl Fn(&str, usize) -> Result<()> {
    move |name, count| at_most(limit)(name, count.max(1))
}

pub(super) fn fraction(name: &str, value: f32) -> Result<()> {
    require!(
        (0.0..1.0).contains(&value),
        "`{name}` is {value}, but must be at least 0 and below 1"
    );
    Ok(())
}

pub(super) fn positive(name: &str, value: f32) -> Result<()> {
    require!(value > 0.0 && value.is_finite(), "`{name}` is {value}, but must be a number above 0");
    Ok(())
}

pub(super) fn off_or_positive(name: &str, value: f32) -> Result<()> {
    require!(
        value >= 0.0 && value.is_finite(),
        "`{name}` is {value}, but must be a number above 0, or 0 for no limit"
    );
    Ok(())
}

/// Declares `TrainOptions` with its builders, `Recipe`, and `SETTINGS`, which links the two.
///
/// Each row starts with the option's docs, its name, and its type as `builders!` writes it. A row
/// of the first two groups goes on with where the recipe holds the value, its [`Rule`], and an
/// optional check of its range.
macro_rules! settings {
    (
        recipe_fields { $(
            $(#[doc = $own_doc:literal])*
            $own:ident: [$($own_type:tt)+] =>
                $(#[$stored_attribute:meta])* $stored_type:ty, $own_rule:ident $(, $own_check:expr)?;
        )* }
        recipe_parts { $($(#[$part_attribute:meta])* $part:ident: $part_type:ty,)* }
        in_recipe_parts { $(
            $(#[doc = $nested_doc:literal])*
            $nested:ident: [$($nested_type:tt)+] =>
                |$recipe:ident| $places:expr, $nested_rule:ident $(, $nested_check:expr)?;
        )* }
        not_saved { $($(#[$other_attribute:meta])* $other:ident: [$($other_type:tt)+];)* }
    ) => {
        /// How to train. A field that is left `None` takes its value from the preset, from the
        /// defaults for fine-tuning, or from the run that is resumed.
        ///
        /// ```
        /// use wgformer::{Preset, TrainOptions};
        ///
        /// let options = TrainOptions::default().preset(Preset::Tiny).max_steps(2_000).resume(true);
        /// ```
        #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct TrainOptions {
            $($(#[doc = $own_doc])* pub $own: settings!(@type $($own_type)+),)*
            $($(#[doc = $nested_doc])* pub $nested: settings!(@type $($nested_type)+),)*
            $($(#[$other_attribute])* pub $other: settings!(@type $($other_type)+),)*
        }

        $crate::builders::builders!(TrainOptions {
            $($own: $($own_type)+,)*
            $($nested: $($nested_type)+,)*
            $($other: $($other_type)+,)*
        });

        /// Every setting of a run, with the defaults filled in. Checkpoints store it under these
        /// names, so they may not change, and a new field needs `#[serde(default)]`.
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub(crate) struct Recipe {
            $($(#[$stored_attribute])* pub $own: $stored_type,)*
            $($(#[$part_attribute])* pub $part: $part_type,)*
        }

        pub(super) const SETTINGS: &[Setting<TrainOptions, Recipe>] = &[
            $(settings!(@setting $own, $own_rule, |recipe| [&mut recipe.$own] $(, $own_check)?),)*
            $(settings!(@setting $nested, $nested_rule, |$recipe| $places $(, $nested_check)?),)*
        ];
    };
    (@type some into $type:ty) => { Option<$type> };
    (@type some $type:ty) => { Option<$type> };
    (@type $type:ty) => { $type };
    (@setting $name:ident, $rule:ident, |$recipe:ident| $places:expr $(, $check:expr)?) => {
        Setting {
            name: stringify!($name),
            rule: Rule::$rule,
            is_given: |options| options.$name.given().is_some(),
            merge: |$recipe, options| {
                if let Some(value) = options.$name.given() {
                    $places.into_iter().for_each(|place| *place = value.clone().into());
                }
            },
            show: |$recipe| $places.into_iter().next().and_then(show),
            validate: settings!(@validate $name, |$recipe| $places $(, $check)?),
        }
    };
    (@validate $name:ident, |$recipe:ident| $places:expr) => { |_| Ok(()) };
    (@validate $name:ident, |$recipe:ident| $places:expr, $check:expr) => {
        |$recipe| $places.into_iter().try_for_each(|value| $check(stringify!($name), *value))
    };
}
pub(super) use settings;
