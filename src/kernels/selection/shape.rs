//! The sizes of one use of an operation, by which a variant is chosen, timed and tuned.

use std::fmt;

/// Written `1024x256x128:nt`. Each operation names its own dimensions and forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Shape {
    /// Dimensions that the operation does not have are zero.
    pub sizes: [usize; 4],
    pub form: Form,
}

/// A property of a [`Shape`] besides its sizes, such as a transpose or a causal mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Form {
    Plain,
    /// Attention with a relative bias.
    Biased,
    /// Attention in a decoding step: one query for each sentence, and no backward pass.
    Cached,
    /// Attention with a causal mask.
    Causal,
    /// Matmul with B transposed, as in a layer's forward pass.
    TransposedB,
    /// Matmul with A transposed, as for a weight's gradient.
    TransposedA,
}

impl Form {
    /// What follows the colon in `--shape`, the tuning cache and checkpoints.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Biased => "biased",
            Self::Cached => "cached",
            Self::Causal => "causal",
            Self::TransposedB => "nt",
            Self::TransposedA => "tn",
        }
    }
}

impl Shape {
    pub fn new(given: &[usize], form: Form) -> Self {
        Self { sizes: std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)), form }
    }

    /// The largest factor by which a size differs, or infinity for another form.
    pub fn distance(&self, other: &Self) -> f64 {
        let ratio = |(&a, &b): (&usize, &usize)| a.max(b).max(1) as f64 / a.min(b).max(1) as f64;
        let least = if self.form == other.form { 1.0 } else { f64::INFINITY };
        self.sizes.iter().zip(&other.sizes).map(ratio).fold(least, f64::max)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let sizes = self.sizes.iter().filter(|&&size| size > 0).map(usize::to_string);
        let colon = if self.form == Form::Plain { "" } else { ":" };
        write!(formatter, "{}{colon}{}", sizes.collect::<Vec<_>>().join("x"), self.form.suffix())
    }
}
