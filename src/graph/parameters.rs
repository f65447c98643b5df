//! The names, shapes and starting values of a model's parameters.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// Names one entry of a [`Parameters`] list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameter(pub(super) usize);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Init {
    Zeros,
    Ones,
    /// Uniform within ±√(6 / fans), where `fans` counts inputs and outputs.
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

    /// Whether it is a matrix inside a layer, as opposed to a table, a bias or a gain.
    pub fn is_projection(&self) -> bool {
        self.shape.len() == 2 && !matches!(self.init, Init::Normal)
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

    /// How many numbers there are in all.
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

    pub fn declare(&mut self, name: &str, shape: &[usize], init: Init) -> Parameter {
        self.list.0.push(Description {
            name: format!("{}{name}", self.prefix),
            shape: shape.into(),
            init,
        });
        Parameter(self.list.0.len() - 1)
    }
}
