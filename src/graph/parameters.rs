//! The names, shapes, roles and initial values of a model's parameters.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// An index into a [`Parameters`] list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Parameter(pub(super) usize);

/// What a parameter is for. The role alone decides how LoRA and the optimizers treat it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A lookup table of tokens, positions, segments or relative distances.
    Embedding,
    /// The weight matrix of a linear layer inside a stack, or a LoRA factor of such a matrix. These
    /// are the only parameters that get LoRA adapters, Muon's update and weight decay.
    Projection,
    /// A matrix that turns hidden states into logits, or into a sentence's vector.
    Head,
    Bias,
    NormGain,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Init {
    Zeros,
    Ones,
    /// Uniform within ±√(6 / fans), where `fans` is the fan-in plus the fan-out.
    Xavier {
        fans: usize,
    },
    /// Normal, with a variance of 1 / columns.
    Normal,
}

#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub name: String,
    /// `[columns]` for a vector, `[rows, columns]` for a matrix.
    pub shape: Vec<usize>,
    pub role: Role,
    init: Init,
}

impl Description {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn columns(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    pub fn rows(&self) -> usize {
        self.len() / self.columns()
    }

    pub fn is_projection(&self) -> bool {
        self.role == Role::Projection
    }

    pub fn starting_values(&self, random: &mut ChaCha8Rng) -> Vec<f32> {
        let deviation = (self.columns() as f32).sqrt().recip();
        let draw = |_| match self.init {
            Init::Zeros => 0.0,
            Init::Ones => 1.0,
            Init::Xavier { fans } => random.random_range(-1.0..1.0) * (6.0 / fans as f32).sqrt(),
            Init::Normal => deviation * random.sample::<f32, _>(StandardNormal),
        };
        (0..self.len()).map(draw).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Parameters(Vec<Description>);

impl Parameters {
    pub fn root(&mut self) -> Scope<'_> {
        Scope { list: self, prefix: String::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Parameter, &Description)> {
        self.0.iter().enumerate().map(|(index, description)| (Parameter(index), description))
    }

    /// The total number of elements, which is the size that models are quoted by.
    pub fn count(&self) -> usize {
        self.0.iter().map(Description::len).sum()
    }
}

/// Declares parameters whose names mirror the nesting of the model.
pub(crate) struct Scope<'a> {
    list: &'a mut Parameters,
    prefix: String,
}

impl Scope<'_> {
    pub fn within(&mut self, name: impl std::fmt::Display) -> Scope<'_> {
        Scope { list: self.list, prefix: format!("{}{name}.", self.prefix) }
    }

    pub fn declare(&mut self, name: &str, shape: &[usize], role: Role, init: Init) -> Parameter {
        let name = format!("{}{name}", self.prefix);
        self.list.0.push(Description { name, shape: shape.into(), role, init });
        Parameter(self.list.0.len() - 1)
    }
}
